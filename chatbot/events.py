"""What a running turn tells whoever listens: the terminal, or a program that uses the API."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Text:
    """A piece of the answer."""

    text: str


@dataclass(frozen=True)
class Reasoning:
    """A piece of the model's thinking, which is no part of the answer."""

    text: str


@dataclass(frozen=True)
class Retracted:
    """The answer so far has turned out to be thinking. The real one follows."""


@dataclass(frozen=True)
class Status:
    """Something that has happened, such as a search."""

    text: str


class Notice(Status):
    """A status that is worth showing once in a run."""


@dataclass(frozen=True)
class Progress:
    """What is being waited for. It holds until the next event."""

    text: str


@dataclass(frozen=True)
class NodeStarted:
    node: str


@dataclass(frozen=True)
class NodeEnded:
    node: str
    outcome: str  # done, paused or failed
    seconds: float
    tokens: int
    changes: Mapping[str, Any]


Event = Text | Reasoning | Retracted | Status | Progress | NodeStarted | NodeEnded
Listener = Callable[[Event], object]
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def report(event: Event) -> None:
    for listener in _listeners.get():
        listener(event)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hear what is reported here, and in the tasks and threads that are started here."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)
