"""`chatbot docs` and `chatbot facts`."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.errors import UsageError

if TYPE_CHECKING:
    from chatbot.storage.facts import Facts
    from chatbot.storage.index import Hit
    from chatbot.storage.library import Library

query_options = shared.together(
    click.argument("query", nargs=-1),
    shared.count("-k", default=10, show_default=True, help="How many hits."),
    shared.as_json,
)


def queries(words: tuple[str, ...]) -> Iterable[str]:
    """The query given, or else each piped line."""
    from chatbot.terminal.keyboard import read_line
    from chatbot.text import storable

    if not words and sys.stdin.isatty():
        raise UsageError("Give a query, or pipe in one a line.")
    return [storable(" ".join(words))] if words else iter(read_line, None)


def show_hits(
    context: Context, query: str, hits: list[Hit], as_json: bool, in_threads: bool = False
) -> None:
    from chatbot.text import one_line

    if as_json:
        rows = [{"source": hit.source, "text": hit.text, "score": hit.score} for hit in hits]
        for row, hit in zip(rows, hits, strict=True):
            if in_threads:
                row |= {"index": hit.position, "role": hit.place}
                row |= {"title": hit.title, "date": hit.updated}
            else:
                row["place"] = hit.place
        context.screen.json({"query": query, "hits": rows})
    elif hits:
        lines = []
        for hit in hits:
            about = [one_line(hit.title, 60), hit.updated] if in_threads else []
            lines.append(" · ".join(filter(None, [*about, f"{hit.citation} ({hit.score:.2f})"])))
            lines.append(f"  {one_line(hit.text, 240)}")
        context.screen.out("\n".join(lines))
    else:
        context.screen.note(f"Nothing was found for {query!r}.")


def _library(context: Context) -> Library:
    from chatbot.storage.library import Library

    return Library(context.index, context.settings)


def _facts(context: Context) -> Facts:
    from chatbot.storage.facts import Facts

    return Facts(context.home)


@click.group()
def docs() -> None:
    """The document library that `rag` and `chat` answer from."""


@docs.command("add")
@click.argument("sources", nargs=-1, required=True, type=click.Path())
@click.pass_obj
def add_documents(context: Context, sources: tuple[str, ...]) -> int:
    """Add or update files, folders and URLs."""
    counts = _library(context).add(sources, context.screen.progress)
    outcomes = ("added", "updated", "unchanged", "removed", "skipped")
    context.screen.out(", ".join(f"{counts[outcome]} {outcome}" for outcome in outcomes))
    return int(0 < counts["skipped"] == counts.total())


@docs.command("list")
@shared.as_json
@click.pass_obj
def list_documents(context: Context, as_json: bool) -> None:
    """List the documents, each with its number of passages."""
    from chatbot.terminal import listings

    found = _library(context).documents()
    if as_json:
        context.screen.json([{"source": source, "passages": count} for source, count in found])
    else:
        empty = "The library is empty. Fill it with `chatbot docs add`."
        listings.table(context.screen, found, empty)


@docs.command()
@query_options
@click.pass_obj
def search(context: Context, query: tuple[str, ...], k: int, as_json: bool) -> None:
    """Find passages by their words and their meaning."""
    library = _library(context)
    for text in queries(query):
        show_hits(context, text, library.search(text, k, context.screen.progress), as_json)


@docs.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path())
@click.pass_obj
def remove(context: Context, sources: tuple[str, ...]) -> None:
    """Take files, folders or URLs out of the library."""
    context.screen.out(f"{sum(map(_library(context).remove, sources))} removed")


@click.group()
def facts() -> None:
    """What is remembered about you."""


@facts.command("list")
@shared.flag("--all", "set_aside", help="Also those that newer facts replaced, and the dates.")
@shared.as_json
@click.pass_obj
def list_facts(context: Context, set_aside: bool, as_json: bool) -> None:
    """List the facts."""
    from chatbot.terminal import listings

    found = _facts(context).all(set_aside=set_aside)
    if as_json:
        context.screen.json([vars(fact) for fact in found])
    else:
        listings.facts(context.screen, found, dated=set_aside)


@facts.command("add")
@click.argument("fact", nargs=-1, required=True)
@click.pass_obj
def add_fact(context: Context, fact: tuple[str, ...]) -> None:
    """Remember a fact, such as "I am vegetarian"."""
    context.screen.out(_facts(context).add(" ".join(fact)))


@facts.command()
@click.argument("fact", nargs=-1, required=True)
@click.pass_obj
def forget(context: Context, fact: tuple[str, ...]) -> None:
    """Forget a fact, given by its number or its words."""
    known = _facts(context)
    context.screen.out(known.forget(known.match(" ".join(fact))))


@facts.command()
@click.argument("number", type=int)
@click.pass_obj
def restore(context: Context, number: int) -> None:
    """Bring back a fact that a newer one replaced; see `list --all`."""
    known = _facts(context)
    context.screen.out(known.restore(known.match(str(number))))
