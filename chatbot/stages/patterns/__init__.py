"""Seven small graphs that need no key and no network.

Each file has `build()`, which returns the graph, and `demo(run)`, which yields the lines to print.
`run(graph, input, config)` is `graph.ainvoke` with `--trace` added.
"""

from collections.abc import Awaitable, Callable
from typing import Any

Graph = Any  # a compiled graph; naming its class would import LangGraph for the list below
Runner = Callable[..., Awaitable[dict[str, Any]]]

PATTERNS = {
    "routing": "a conditional edge chooses the next node",
    "loop": "a counter with a reducer, and the recursion limit",
    "fanout": "Send starts a task for each item, and a reducer joins them",
    "approval": "interrupt pauses a graph, and Command(resume=...) goes on",
    "tools": "an agent and a ToolNode take turns (-m uses a real model)",
    "subgraph": "a graph as a node, and what is streamed from inside it",
    "command": "a node that updates and routes at once; threads with their own memory",
}
