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
    room = (
        max(20, size(sys.stdout)[0] - sum(widths) - 2 * len(widths))
        if sys.stdout.isatty()
        else 1000
    )
    lines = [
        "  ".join(
            [
                *(str(c).ljust(w) for c, w in zip(row, widths, strict=False)),
                one_line(str(row[-1]), room),
            ]
        )
        for row in rows
    ]
    screen.out("\n".join(lines))


def threads(screen: Screen, found: Sequence[Thread]) -> None:
    rows = [
        (
            t.name,
            f"{datetime.fromisoformat(t.updated).astimezone():%Y-%m-%d %H:%M}",
            t.stage,
            t.title,
        )
        for t in found
    ]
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
