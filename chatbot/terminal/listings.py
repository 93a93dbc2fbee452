"""Output that a slash command and a subcommand share."""

import os
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from chatbot.errors import ChatbotError
from chatbot.storage.facts import Fact
from chatbot.storage.threads import Record, Thread, typed
from chatbot.terminal.screen import Screen, size
from chatbot.text import one_line, printable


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
        lines.append("  ".join([*padded, one_line(str(last), room)]))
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


def usage(screen: Screen, spent: dict[str, int]) -> None:
    screen.note(f"tokens: {spent['input_tokens']} in, {spent['output_tokens']} out")
