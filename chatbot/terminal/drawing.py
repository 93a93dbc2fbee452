"""What the engine reports, on the screen."""

from collections.abc import Coroutine
from contextlib import aclosing
from typing import Any

from chatbot.engine.event_stream import EventStream
from chatbot.events import (
    Event,
    NodeEnded,
    NodeStarted,
    Notice,
    Progress,
    Reasoning,
    Retracted,
    Status,
    Text,
)
from chatbot.terminal.screen import Screen
from chatbot.text import one_line


async def show[T](screen: Screen, work: Coroutine[Any, Any, T], label: str = "") -> T:
    stream = EventStream(work)
    with screen.busy(label):
        async with aclosing(stream.events()) as events:
            async for event in events:
                _draw(screen, event)
    return stream.result


def _draw(screen: Screen, event: Event) -> None:
    match event:
        case Text(text):
            screen.reply("text", text)
        case Reasoning(text):
            screen.reply("reasoning", text)
        case Retracted():
            screen.retract()
        case Notice(text):
            screen.once(f"· {text}")
        case Status(text):
            screen.note(f"· {text}")
        case Progress(text):
            screen.end_reply()
            screen.waiting(text)
        case NodeStarted(node):
            screen.note(f"→ {node}")
        case NodeEnded(node, outcome, seconds, tokens, changes):
            cost = f"{seconds * 1000:.0f} ms" + (f", {tokens} tokens" if tokens else "")
            screen.note(f"  {node} {outcome} ({cost})")
            for key, value in changes.items():
                screen.note(f"    {key}: {one_line(screen.redact(_describe(value)), 200)}")


def _describe(value: Any) -> str:
    from langchain_core.messages import BaseMessage, RemoveMessage

    if isinstance(value, list):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, RemoveMessage):
        return "removed"
    if isinstance(value, BaseMessage):
        calls = [f" {call['name']}({call['args']})" for call in getattr(value, "tool_calls", [])]
        return f"{value.type} {str(value.text)!r}{''.join(calls)}"
    return repr(value)
