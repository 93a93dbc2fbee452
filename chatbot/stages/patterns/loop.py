"""A reducer says how an update joins the state. The recursion limit caps a run's steps."""

import operator
from collections.abc import AsyncIterator
from typing import Annotated, Literal, TypedDict

from langgraph.errors import GraphRecursionError
from langgraph.graph import START, StateGraph

from chatbot.stages.patterns import Graph, Runner


class State(TypedDict):
    count: Annotated[int, operator.add]


def increment(state: State) -> State:
    return {"count": 1}  # the reducer adds it to the count


def again(state: State) -> Literal["increment", "__end__"]:
    return "increment" if state["count"] < 3 else "__end__"


def build() -> Graph:
    graph = StateGraph(State)
    graph.add_node(increment)
    graph.add_edge(START, "increment")
    graph.add_conditional_edges("increment", again)
    return graph.compile()


async def demo(run: Runner) -> AsyncIterator[str]:
    # Three passes need a limit of four: the step that finds nothing left to do counts too.
    for limit in (2, 3, 4):
        try:
            state = await run(build(), {"count": 0}, {"recursion_limit": limit})
            yield f"recursion_limit={limit}: count = {state['count']}"
        except GraphRecursionError as error:
            yield f"recursion_limit={limit}: {type(error).__name__}"
