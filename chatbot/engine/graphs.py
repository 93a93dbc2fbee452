"""Running a graph until it ends or pauses."""

import time
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from langgraph.types import Interrupt

from chatbot.events import NodeEnded, NodeStarted, Text, report


async def run_graph(
    graph: Any,
    inputs: Any,
    config: Any,
    *,
    durable: bool = False,
    trace: bool = False,
    tokens_spent: Callable[[], int] = int,
    on_update: Callable[[dict[str, Any]], object] | None = None,
    on_state: Callable[[dict[str, Any]], object] | None = None,
) -> list[Interrupt]:
    """Returns what the graph waits for: nothing, if it has ended."""
    modes = ["custom", "updates", *["tasks"] * trace, *["values"] * bool(on_state)]
    durability = "sync" if durable else "exit" if graph.checkpointer else None
    stream = graph.astream(inputs, config, stream_mode=modes, durability=durability, subgraphs=True)
    pauses: dict[str, Interrupt] = {}
    started: dict[str, tuple[float, int]] = {}
    async with aclosing(stream):
        async for inner, mode, data in stream:
            if mode == "custom":
                report(Text(str(data)))
            elif mode == "tasks" and "input" in data:
                started[data["id"]] = time.perf_counter(), tokens_spent()
                report(NodeStarted(data["name"]))
            elif mode == "tasks":
                began, spent = started.pop(data["id"], (time.perf_counter(), tokens_spent()))
                outcome = "paused" if data["interrupts"] else "failed" if data["error"] else "done"
                cost = time.perf_counter() - began, tokens_spent() - spent
                report(NodeEnded(data["name"], outcome, *cost, dict(data["result"] or {})))
            elif mode == "values" and on_state and not inner:
                on_state(data)
            elif mode == "updates" and not inner:
                pauses |= {pause.id: pause for pause in data.pop("__interrupt__", ())}
                for node, update in data.items():
                    if on_update and isinstance(update, dict) and not node.startswith("__"):
                        on_update(update)
    return list(pauses.values())
