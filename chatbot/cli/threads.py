"""`chatbot threads`."""

import sys
from functools import partial
from pathlib import Path

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.cli.library import queries, query_options, show_hits
from chatbot.errors import UsageError

LISTED = ("name", "title", "stage", "model", "created", "updated")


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
        rows = [{key: getattr(t, key) for key in LISTED} | {"messages": t.length} for t in shown]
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
@click.pass_obj
def search(context: Context, query: tuple[str, ...], k: int, as_json: bool) -> None:
    """Find messages by their words and their meaning."""
    from chatbot.storage.recall import Recall

    recall = Recall(context.index)
    recall.catch_up(context.screen.progress)
    for text in queries(query):
        hits = recall.whole(recall.search(text, k))
        show_hits(context, text, hits, as_json, in_threads=True)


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
def import_threads(context: Context, files: tuple[Path, ...], name: str | None) -> None:
    """Add threads that `export --json` wrote; - reads standard input."""
    from chatbot.limits import IMPORT_BYTES
    from chatbot.models.choice import may_keep
    from chatbot.readers.formats import read_text
    from chatbot.storage import exchange
    from chatbot.terminal.keyboard import read_piped

    for file in files:
        text = read_piped(IMPORT_BYTES) if str(file) == "-" else read_text(file, IMPORT_BYTES)
        allowed = partial(may_keep, context.settings)
        thread = exchange.import_thread(context.threads(), text, str(file), name, allowed)
        context.screen.out(thread.name)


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
