"""How a running graph tells its driver what is going on: LangGraph's custom stream."""

from contextlib import suppress
from typing import Literal

from langgraph.config import get_stream_writer

# text, reasoning: a piece of the reply. status: a line that stays. waiting: the spinner's label.
Kind = Literal["text", "reasoning", "status", "waiting"]


def report(kind: Kind, text: str) -> None:
    with suppress(RuntimeError, KeyError):  # outside a graph nobody is listening
        get_stream_writer()({"kind": kind, "text": text})
