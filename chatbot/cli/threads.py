"""`chatbot threads`."""

import io
import os
import sys
from functools import partial
from pathlib import Path
from typing import IO

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.cli.library import queries, query_options, show_hits
from chatbot.errors import UsageError

LISTED = ("name", "title", "stage", "model", "created", "updated")
# Piped queries are a batch job, which gains more from whole results than from a quick start.
BATCH_PATIENCE_SECONDS = 60
INDEXED_AT_ONCE = 4_000  # messages; each commit makes the keyword index write


@click.group()
def threads() -> None:
    """List, search, export and manage saved conversations."""


@threads.command("list")
@shared.count(
    "-n", "--limit", least=0, default=50, show_default=True, help="How many; 0 means all."
)
@shared.as_json
@click.pass_obj
def list_threads(context: Context, limit: int, as_json: bool) -> None:
    """List threads, the latest first."""
    from chatbot.terminal import listings

    found = context.threads().recent(limit + 1 if limit else sys.maxsize)
    shown = found[: limit or None]
    if as_json:
        rows = [
            {key: getattr(t, key) for key in LISTED}
            | {"messages": t.length, "imported": bool(t.imported)}
            for t in shown
        ]
        context.screen.json(rows)
    else:
        listings.threads(context.screen, shown)
    if len(found) > len(shown):
        context.screen.note("There are older threads too: -n 0 lists all.")


@threads.command()
@shared.thread_name
@click.pass_obj
def show(context: Context, name: str) -> None:
    """Show a thread's whole transcript."""
    from chatbot.storage import exchange

    store = context.threads()
    context.screen.markdown(exchange.export(store, store.get(name), as_json=False))


@threads.command()
@query_options
@shared.flag("--wait", help="First index every message by its meaning, however long that takes.")
@click.pass_obj
def search(context: Context, query: tuple[str, ...], k: int, as_json: bool, wait: bool) -> None:
    """Find messages by their words and their meaning."""
    from chatbot.storage.recall import PATIENCE_SECONDS, Recall

    recall = Recall(context.index)
    patience = float("inf") if wait else PATIENCE_SECONDS if query else BATCH_PATIENCE_SECONDS
    for text in queries(query):
        recall.catch_up(text, context.screen.progress, patience)
        hits = recall.search(text, k)
        show_hits(context, text, recall.whole(hits) if as_json else hits, as_json, in_threads=True)


@threads.command()
@shared.thread_name
@shared.as_json
@shared.output("Write to a file.")
@shared.force
@click.pass_obj
def export(context: Context, name: str, as_json: bool, output: str | None, force: bool) -> None:
    """Print a thread as Markdown, or as JSON for `import`."""
    from chatbot.storage import exchange
    from chatbot.terminal import listings

    shared.refuse_to_overwrite(output, force)
    store = context.threads()
    as_json = as_json or (output or "").lower().endswith(".json")
    text = exchange.export(store, store.get(name), as_json)
    if output:
        listings.save(context.screen, Path(output), text, force)
    else:
        context.screen.out(text)


@threads.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--name", help="Another name than the file gives.")
@click.pass_obj
def import_threads(context: Context, files: tuple[Path, ...], name: str | None) -> int:
    """Add threads from `export --json`, ChatGPT, Claude or llm.

    Give an export's zip or its conversations.json, or llm's logs.db; - reads standard input.
    Importing those again adds only what is new.
    """
    from chatbot.storage.importers.files import conversations
    from chatbot.storage.importers.merge import Merger

    merger = Merger(context.threads(), context.screen.note)
    counts, outcomes = merger.counts, ("added", "updated", "unchanged", "skipped")
    try:
        for path in files:
            with _open(path) as file:
                if (found := conversations(file, path)) is None:
                    _import_own(context, file, str(path), name)
                elif name:
                    raise UsageError(f"--name is for one thread, and {path} may hold many.")
                else:
                    merger.add(found, context.screen.step)
    finally:
        if counts:
            context.screen.out(", ".join(f"{counts[outcome]} {outcome}" for outcome in outcomes))
    return int(0 < counts["skipped"] == counts.total())


def _open(path: Path) -> IO[bytes]:
    """Telling the format needs seeking, so what comes from a pipe is held in memory."""
    from chatbot.limits import IMPORT_BYTES
    from chatbot.readers.formats import read_bytes
    from chatbot.terminal.keyboard import read_piped_bytes

    if str(path) == "-":
        return io.BytesIO(read_piped_bytes())
    is_plain_file = path.is_file() and os.access(path, os.R_OK)
    return path.open("rb") if is_plain_file else io.BytesIO(read_bytes(path, IMPORT_BYTES))


def _import_own(context: Context, file: IO[bytes], source: str, name: str | None) -> None:
    from chatbot.decoding import decode
    from chatbot.limits import IMPORT_BYTES, check_size
    from chatbot.models.choice import may_keep
    from chatbot.storage.database import LARGE_CACHE
    from chatbot.storage.exchange import import_thread
    from chatbot.storage.recall import index_words

    check_size(source, file.seek(0, io.SEEK_END), IMPORT_BYTES)
    file.seek(0)
    allowed = partial(may_keep, context.settings)
    thread = import_thread(context.threads(), decode(file.read(), source), source, name, allowed)
    context.screen.out(thread.name)
    context.home.execute(LARGE_CACHE)
    while index_words(context.home, thread.id, most=INDEXED_AT_ONCE):
        context.screen.step("indexing")


@threads.command()
@shared.thread_name
@click.argument("new_name")
@click.pass_obj
def rename(context: Context, name: str, new_name: str) -> None:
    """Give a thread another name."""
    store = context.threads()
    store.rename(store.get(name), new_name)


@threads.command()
@shared.thread_name
@click.argument("new_name", required=False)
@click.pass_obj
def fork(context: Context, name: str, new_name: str | None) -> None:
    """Copy a thread, and print the copy's name."""
    store = context.threads()
    context.screen.out(store.fork(store.get(name), new_name).name)


@threads.command()
@shared.thread_name
@shared.flag("-y", "--yes", help="Do not ask.")
@click.pass_obj
def delete(context: Context, name: str, yes: bool) -> int:
    """Delete a thread for good."""
    store = context.threads()
    thread = store.get(name)
    if not (yes or sys.stdin.isatty()):
        raise UsageError("Nobody can be asked whether to delete it. Add --yes.")
    if not (yes or click.confirm(f"Delete {name} with its {thread.length} messages?", err=True)):
        return 1
    with store.claim(thread):
        store.delete(thread)
    store.database.scrub()
    context.screen.note(f"Deleted {name}.")
    return 0
