"""Everything that is printed. Answers and data go to stdout, all else to stderr."""

import json
import math
import os
import re
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

from chatbot.text import one_line, printable

if TYPE_CHECKING:
    from rich.console import Console

    from chatbot.terminal.markdown.stream import Line, MarkdownStream

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME_SECONDS = 0.08
# A pipe cannot take words back, and a reply's first ones may turn out to be thinking.
HOLD_SECONDS = 0.4
DIM, RED, GREEN, BOLD = "2", "31", "32", "1"


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def size(stream: TextIO) -> tuple[int, int]:
    columns, rows = os.get_terminal_size(stream.fileno()) if stream.isatty() else (0, 0)
    return columns or 80, rows or 24


class Screen:
    """In a terminal, the bottom lines are live: the open block of a reply, or a spinner."""

    def __init__(self) -> None:
        self.redact: Callable[[str], str] = lambda text: text
        self.lead = ""  # what the next reply starts with
        self.muted = False  # the answer will be printed as JSON instead
        self.raw = False  # answers are written as they come, even to a terminal
        if sys.platform == "win32":
            os.system("")  # switches the classic console to escape codes
        self._rich = is_terminal(sys.stdout)
        self._live = sys.stdout if self._rich else sys.stderr if is_terminal(sys.stderr) else None
        self._live_widths: list[int] = []
        self._stream: MarkdownStream | None = None
        self._kind = ""
        self._changed = False
        self._open_line = False
        self._held, self._began, self._first_lead = "", 0.0, ""
        self._label = ""
        self._next_frame = 0.0
        self._redraw_soon: Callable[[], object] = lambda: None
        self._said: set[str] = set()

    @cached_property
    def _console(self) -> Console:
        from rich.console import Console

        return Console(force_terminal=True)

    def out(self, text: str) -> None:
        self._write(sys.stdout, f"{self._clean(text)}\n")

    def json(self, value: Any) -> None:
        self.out(json.dumps(value))

    def note(self, text: str, style: str = DIM) -> None:
        text = self._clean(text)
        if is_terminal(sys.stderr) and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{style}m{text}\x1b[0m"
        self._write(sys.stderr, f"{text}\n")

    def once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.prose(text)

    def close(self) -> None:
        with suppress(OSError):  # a closed pipe
            self.end_reply()

    def prose(self, text: str, style: str = DIM) -> None:
        """A note that is broken between words, but not within a command in backticks."""
        if is_terminal(sys.stderr):
            text, width = self._clean(text), size(sys.stderr)[0]
            text = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text)
            text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
            text = text.replace("\0", " ")
        self.note(text, style)

    def error(self, text: str) -> None:
        self.prose(f"error: {text}", RED)

    def waiting(self, label: str) -> None:
        self._label = one_line(self._clean(label), 200)

    def progress(self, what: str, done: int, total: int) -> None:
        filled = 20 * min(done, total) // total
        self.step(f"{what} {'█' * filled}{'░' * (20 - filled)} {done}/{total}")

    def step(self, label: str) -> None:
        """Like `waiting`, for work that runs without an event loop."""
        self.waiting(label)
        self.frame()

    def reply(self, kind: str, text: str) -> None:
        """A piece of an answer (`text`) or of the model's `reasoning`."""
        text, rendered = printable(text), self._rich and not self.raw
        if self.muted or not text or (kind != "text" and not rendered):
            return
        if kind != self._kind:
            self.end_reply()
            self._kind, self._label, self._next_frame = kind, "", 0
            self._began, self._first_lead = time.monotonic(), self.lead
        lead = self.lead if kind == "text" else ""
        self.lead = "" if lead else self.lead
        if not rendered:
            self._held += lead + text
            return self._release(HOLD_SECONDS)
        if not self._stream:
            from chatbot.terminal.markdown.stream import MarkdownStream

            self._stream = MarkdownStream(self._console, lead, "" if kind == "text" else "dim")
            self._redraw_soon()
        self._stream.feed(text)
        self._changed = True

    def verbatim(self, text: str) -> None:
        """A piece of a command's output."""
        self._held += self._clean(text)
        self._release(0)

    def retract(self) -> None:
        """What can still be taken back of the answer goes, and the next words begin it anew."""
        if self._kind == "text":
            self._stream, self._held, self.lead = None, "", self._first_lead
            self.end_reply()

    def end_reply(self) -> None:
        self._release(0)
        stream, self._stream, self._kind = self._stream, None, ""
        if stream:
            self._console.size = size(sys.stdout)
        self._draw(stream.finished(last=True) if stream else "", [])
        if self._open_line:
            self._open_line = False
            print(flush=True)

    def markdown(self, text: str, lead: str = "") -> None:
        self.lead = lead
        self.reply("text", self.redact(text))
        self.end_reply()

    def frame(self) -> None:
        """Redraw the live lines, if it is time."""
        self._release(HOLD_SECONDS)
        started = time.monotonic()
        if not self._live or started < self._next_frame:
            return
        columns, rows = size(self._live)
        if self._stream and self._changed:
            self._console.size, self._changed = (columns, rows), False
            self._draw(self._stream.finished(), self._stream.preview(max(1, rows - 2)))
        elif self._label and not self._kind:
            from wcwidth import wcswidth

            line = f"{SPINNER[int(started / FRAME_SECONDS) % len(SPINNER)]} {self._label}"
            while wcswidth(line) >= columns:
                line = line[:-1]
            self._draw("", [(line, wcswidth(line))])
        # A costly frame earns a longer pause, which keeps drawing to a fixed share of the time.
        self._next_frame = started + max(FRAME_SECONDS / 2, 12 * (time.monotonic() - started))

    @contextmanager
    def busy(self, label: str = "") -> Iterator[None]:
        """Keep the live lines moving while the event loop runs, and clear them afterwards."""
        import asyncio

        timer: asyncio.TimerHandle

        def tick() -> None:
            nonlocal timer
            self.frame()
            timer = loop.call_later(FRAME_SECONDS, tick)

        loop = asyncio.get_running_loop()
        timer = loop.call_later(FRAME_SECONDS, tick)
        # The first words need not wait for the next tick; a reply that ends at once is drawn once.
        self._redraw_soon = lambda: loop.call_later(0.01, self.frame)
        self.waiting(label)
        try:
            yield
        finally:
            timer.cancel()
            self._redraw_soon = lambda: None
            self._label = ""
            self.end_reply()

    def _release(self, after: float) -> None:
        if self._held and time.monotonic() >= self._began + after:
            text, self._held = self._held, ""
            self._draw("", [])
            self._open_line = not text.endswith("\n")
            print(text, end="", flush=True)

    def _clean(self, text: str) -> str:
        return printable(self.redact(text))

    def _write(self, stream: TextIO, text: str) -> None:
        self.end_reply()
        stream.write(text)
        stream.flush()

    def _draw(self, finished: str, lines: list[Line]) -> None:
        if not self._live or not (finished or lines or self._live_widths):
            return
        # If the window has become narrower, the terminal has wrapped the lines that were drawn.
        columns = size(self._live)[0]
        rows = sum(max(1, math.ceil(width / columns)) for width in self._live_widths)
        erase = "\x1b[A".join(["\r\x1b[2K"] * rows)
        self._live_widths = [width for _, width in lines]
        self._live.write(erase + finished + "\n".join(text for text, _ in lines))
        self._live.flush()
