"""The terminal's input side: its modes, Ctrl-C, and piped text."""

import asyncio
import signal
import sys
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from chatbot import limits
from chatbot.background import in_thread
from chatbot.decoding import decode
from chatbot.errors import Interrupted, stop_requested


async def interruptible[T](work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the work, which can then save what it has."""
    stop_requested.clear()
    task = asyncio.ensure_future(work)
    try:
        with cancelled_by([signal.SIGINT], task):
            return await task
    except asyncio.CancelledError:
        if (outer := asyncio.current_task()) and outer.cancelling():
            raise  # the whole program is ending
        raise Interrupted from None


@contextmanager
def cancelled_by(signals: Sequence[int], task: asyncio.Future[Any]) -> Iterator[list[int]]:
    """Yields the list of the signals that have arrived."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        stop_requested.set()
        if not received:  # a second one must not cut the saving short
            task.get_loop().call_soon_threadsafe(task.cancel)
        received.append(number)

    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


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
        with suppress(termios.error):  # the window has been closed
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def read_piped_bytes() -> bytes:
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    limits.check_size("The piped input", len(data), limits.FILE_BYTES)
    return data


def read_piped() -> str:
    return decode(read_piped_bytes(), "The piped input")


def read_line() -> str | None:
    """The next piped line that is not blank, or None at the end."""
    while data := sys.stdin.buffer.readline(limits.MESSAGE_BYTES + 1):
        limits.check_size("A piped line", len(data), limits.MESSAGE_BYTES)
        if line := data.decode("utf-8-sig", "replace").strip():
            return line
    return None


async def next_line() -> str | None:
    return await interruptible(in_thread(read_line))
