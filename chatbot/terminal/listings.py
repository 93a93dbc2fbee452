"""Output that a slash command and a subcommand share."""

import os
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chatbot.errors import ChatbotError
from chatbot.models import prices
from chatbot.storage.threads import Record, Thread, typed
from chatbot.terminal.screen import Screen, size
from chatbot.text import one_line, printable

if TYPE_CHECKING:
    from chatbot.engine.run import Turn
    from chatbot.storage.facts import Fact


def table(screen: Screen, rows: Sequence[Sequence[object]], empty: str) -> None:
    """Aligned columns. In a terminal, the last is cut to fit."""
    if not rows:
        screen.note(empty)
        return
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)][:-1]
    spare = size(sys.stdout)[0] - sum(widths) - 2 * len(widths)
    room = max(20, spare) if sys.stdout.isatty() else 1000
    lines = []
    for *cells, last in rows:
        padded = [str(cell).ljust(width) for cell, width in zip(cells, widths, strict=True)]
        lines.append("  ".join([*padded, one_line(str(last), room)]).rstrip())
    screen.out("\n".join(lines))


def threads(screen: Screen, found: Sequence[Thread]) -> None:
    rows = []
    for thread in found:
        updated = datetime.fromisoformat(thread.updated).astimezone()
        rows.append((thread.name, f"{updated:%Y-%m-%d %H:%M}", thread.stage, thread.title))
    table(screen, rows, "There are no threads yet.")


def facts(screen: Screen, found: Sequence[Fact], dated: bool = False) -> None:
    for fact in found:
        replaced = f", replaced by {fact.replaced_by}" if fact.replaced_by else ""
        screen.out(f"{fact.id}. {fact.text}" + (f" ({fact.day}{replaced})" if dated else ""))
    if not found:
        screen.note("Nothing is remembered about you.")


def gist(record: Record) -> str:
    return one_line(typed(record) or record["content"])


def save(screen: Screen, path: Path, text: str, overwrite: bool = False) -> None:
    """The file is for its owner alone, and as safe to print as the screen's text."""
    data = f"{printable(screen.redact(text))}\n".encode()
    try:
        if not overwrite and path.is_file() and path.stat().st_size:
            raise ChatbotError(f"Cannot write {path}: File exists.")
        with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.write(data)
    except OSError as error:
        raise ChatbotError(f"Cannot write {path}: {error.strerror}.") from error
    screen.note(f"Saved {path}.")


def sources(screen: Screen, found: Sequence[str]) -> None:
    if found:
        apart = "\n" if sys.stderr.isatty() else ""
        screen.note("\n  ".join([f"{apart}sources:", *found]))


def usage(screen: Screen, turn: Turn) -> None:
    counts = f"{turn.usage['input_tokens']} in, {turn.usage['output_tokens']} out"
    screen.note(f"tokens: {counts} · {prices.written(turn.cost)}")


def records(screen: Screen, rows: Sequence[dict[str, Any]], as_json: bool, empty: str) -> None:
    if as_json:
        screen.json(rows)
    else:
        table(screen, [list(row.values()) for row in rows], empty)


def models(screen: Screen, rows: Sequence[dict[str, Any]]) -> None:
    lines = [("model", "context", "$ per million in, out")]
    for row in rows:
        name = row["name"] + "".join(f" ({short})" for short in row["aliases"])
        both = row["input_price"], row["output_price"]
        price = "" if None in both else "{:g}, {:g}".format(*both) if any(both) else "free"
        lines.append((name, f"{row['context']:,}" if row["context"] else "", price))
    table(screen, lines if rows else [], "There are no models.")
