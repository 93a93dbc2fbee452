"""`Send` starts one task for each item. They write to the same key, so it needs a reducer."""

import operator
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypedDict

from langgraph.errors import InvalidUpdateError
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from chatbot.stages.patterns import Graph, Runner


class WithReducer(TypedDict):
    topics: list[str]
    notes: Annotated[list[str], operator.add]


class WithoutReducer(TypedDict):
    topics: list[str]
    notes: list[str]


def each_topic(state: Any) -> list[Send]:
    return [Send("write_note", {"topic": topic}) for topic in state["topics"]]


def write_note(state: Any) -> dict[str, list[str]]:
    return {"notes": [f"a note on {state['topic']}"]}


def build(schema: Any = WithReducer) -> Graph:
    graph = StateGraph(schema)
    graph.add_node(write_note)
    graph.add_conditional_edges(START, each_topic, ["write_note"])
    return graph.compile()


async def demo(run: Runner) -> AsyncIterator[str]:
    inputs = {"topics": ["tides", "bees", "glass"]}
    yield f"with a reducer: {(await run(build(), inputs))['notes']}"
    try:
        await run(build(WithoutReducer), inputs)
    except InvalidUpdateError as error:
        yield f"without one: {type(error).__name__}: {str(error).splitlines()[0]}"
