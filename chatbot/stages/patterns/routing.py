"""A conditional edge is a function from the state to the name of the next node."""

from collections.abc import AsyncIterator
from typing import Literal, TypedDict

from langgraph.graph import START, StateGraph

from chatbot.stages.patterns import Graph, Runner


class State(TypedDict):
    message: str
    desk: str


def route(state: State) -> Literal["refunds", "general"]:
    return "refunds" if "refund" in state["message"].lower() else "general"


def build() -> Graph:
    graph = StateGraph(State)
    graph.add_node("refunds", lambda state: {"desk": "refunds"})
    graph.add_node("general", lambda state: {"desk": "general"})
    graph.add_conditional_edges(START, route)
    return graph.compile()


async def demo(run: Runner) -> AsyncIterator[str]:
    for message in ("I want a refund", "When do you open?"):
        state = await run(build(), {"message": message})
        yield f"{message!r} goes to {state['desk']}"
