"""The terminal's input side: its modes, Ctrl-C, and piped text."""

import asyncio
import signal
import sys
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from chatbot import limits
from chatbot.background import in_thread
from chatbot.decoding import decode

T = TypeVar("T")


class Interrupted(Exception):
    """Ctrl-C. Unlike `KeyboardInterrupt`, it may pass through asyncio's tasks."""


async def interruptible(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the work, which can then save what it has."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

    def cancel() -> None:
        if not task.cancelling():  # a second Ctrl-C must not cut the saving short
            task.cancel()

    previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(cancel))
    try:
        return await task
    except asyncio.CancelledError:
        raise Interrupted from None
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def held_back() -> Iterator[None]:
    """Keys typed or pasted during a reply wait, unseen and unchanged, for the next prompt."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios

    before, mode = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    mode[0] &= ~termios.ICRNL
    mode[3] &= ~(termios.ECHO | termios.ICANON)
    mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
    termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def read_piped(limit: int = limits.MESSAGE_BYTES) -> str:
    data = sys.stdin.buffer.read(limit + 1)
    limits.check_size("The piped text", len(data), limit)
    return decode(data, "The piped input")


def read_line() -> str | None:
    """The next piped line that is not blank, or None at the end."""
    while data := sys.stdin.buffer.readline(limits.MESSAGE_BYTES + 1):
        limits.check_size("A piped line", len(data), limits.MESSAGE_BYTES)
        if line := data.decode("utf-8-sig", "replace").strip():
            return line
    return None


async def next_line() -> str | None:
    return await interruptible(in_thread(read_line))
