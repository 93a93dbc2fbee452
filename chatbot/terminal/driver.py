"""Runs any graph until it ends or pauses, and shows what it reports."""

import time
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.types import Interrupt

from chatbot.stages import Graph
from chatbot.terminal.screen import Screen
from chatbot.text import one_line


class Driver:
    def __init__(self, screen: Screen, trace: bool = False) -> None:
        self.screen = screen
        self.trace = trace
        self.on_update: Callable[[dict[str, Any]], None] = lambda update: None
        self.tokens_spent: Callable[[], int] = lambda: 0
        self.partial: list[str] = []  # text that was shown but is not yet in a message
        self._started: dict[str, tuple[float, int]] = {}

    async def run(
        self,
        graph: Graph,
        given: Any,
        config: Any,
        *,
        durable: bool = False,
        state: dict[str, Any] | None = None,
    ) -> list[Interrupt]:
        """Returns what the graph waits for: nothing, if it has ended. Fills `state`, if given."""
        modes: Any = ["custom", "updates", *(["tasks"] if self.trace else [])]
        modes += [] if state is None else ["values"]
        durability: Any = "sync" if durable else "exit" if graph.checkpointer else None
        stream: Any = graph.astream(
            given, config, stream_mode=modes, durability=durability, subgraphs=True
        )
        pauses: dict[str, Interrupt] = {}
        self.partial.clear()
        with self.screen.busy():
            async with aclosing(stream):
                async for inner, mode, data in stream:
                    if mode == "custom":
                        self._show(data["kind"], data["text"])
                    elif mode == "tasks":
                        self._trace(data)
                    elif mode == "values":
                        if state is not None and not inner:
                            state.update(data)
                    elif not inner:
                        pauses |= {pause.id: pause for pause in data.pop("__interrupt__", ())}
                        for node, update in data.items():
                            if isinstance(update, dict) and not node.startswith("__"):
                                self.on_update(update)
        return list(pauses.values())

    def _show(self, kind: str, text: str) -> None:
        if kind == "status":
            self.screen.note(f"· {text}")
        elif kind == "waiting":
            self.screen.end_reply()
            self.screen.waiting(text)
        else:
            self.partial += [text] if kind == "text" else []
            self.screen.reply(kind, text)

    def _trace(self, task: dict[str, Any]) -> None:
        if "input" in task:
            self._started[task["id"]] = time.perf_counter(), self.tokens_spent()
            self.screen.note(f"→ {task['name']}")
            return
        began, spent = self._started.pop(task["id"], (time.perf_counter(), self.tokens_spent()))
        cost = f"{(time.perf_counter() - began) * 1000:.0f} ms"
        cost += f", {tokens} tokens" if (tokens := self.tokens_spent() - spent) else ""
        how = "paused" if task["interrupts"] else "failed" if task["error"] else "done"
        self.screen.note(f"  {task['name']} {how} ({cost})")
        for key, value in dict(task["result"] or {}).items():
            self.screen.note(f"    {key}: {one_line(self.screen.redact(_describe(value)), 200)}")


def _describe(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, RemoveMessage):
        return "removed"
    if isinstance(value, BaseMessage):
        calls = [f" {call['name']}({call['args']})" for call in getattr(value, "tool_calls", [])]
        return f"{value.type} {str(value.text)!r}{''.join(calls)}"
    return repr(value)
