"""`Command` updates the state and names the next node. Only its type tells a drawing where to."""

import operator
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from chatbot.stages.patterns import Graph, Runner


class State(TypedDict):
    number: int
    seen: Annotated[list[int], operator.add]
    kind: str


def sort(state: State) -> Command[Literal["even", "odd"]]:
    return Command(
        update={"seen": [state["number"]]}, goto="odd" if state["number"] % 2 else "even"
    )


def sort_untyped(state: State) -> Any:
    return sort(state)


def build(node: Any = sort) -> Graph:
    graph = StateGraph(State)
    graph.add_node("sort", node)
    graph.add_node("even", lambda state: {"kind": "even"})
    graph.add_node("odd", lambda state: {"kind": "odd"})
    graph.add_edge(START, "sort")
    return graph.compile(InMemorySaver())


async def demo(run: Runner) -> AsyncIterator[str]:
    for name, node in (("with Command[Literal[...]]", sort), ("without it", sort_untyped)):
        targets = [edge.target for edge in build(node).get_graph().edges if edge.source == "sort"]
        yield f"edges drawn from sort {name}: {targets}"
    graph = build()
    for thread, number in (("a", 1), ("b", 2), ("a", 4)):
        state = await run(graph, {"number": number}, {"configurable": {"thread_id": thread}})
        yield f"thread {thread}: {number} is {state['kind']}; seen so far {state['seen']}"
