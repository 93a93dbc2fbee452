"""A compiled graph can be a node. Its inner steps are streamed only when they are asked for."""

from collections.abc import AsyncIterator
from typing import TypedDict

from langgraph.graph import START, StateGraph

from chatbot.stages.patterns import Graph, Runner


class State(TypedDict):
    text: str


def strip(state: State) -> State:
    return {"text": state["text"].strip()}


def capitalise(state: State) -> State:
    return {"text": state["text"].capitalize()}


def sign(state: State) -> State:
    return {"text": f"{state['text']}!"}


def build() -> Graph:
    tidy = StateGraph(State).add_sequence([strip, capitalise]).add_edge(START, "strip").compile()
    graph = StateGraph(State)
    graph.add_node("tidy", tidy)
    graph.add_node(sign)
    graph.add_edge(START, "tidy")
    graph.add_edge("tidy", "sign")
    return graph.compile()


async def demo(run: Runner) -> AsyncIterator[str]:
    inputs = {"text": "  hello "}
    yield f"result: {await run(build(), inputs)}"
    yield "updates:"
    async for update in build().astream(inputs, stream_mode="updates"):
        yield f"  {update}"
    yield "updates with subgraphs=True:"
    async for path, inner in build().astream(inputs, stream_mode="updates", subgraphs=True):
        yield f"  {path[0].partition(':')[0] if path else 'top'}: {inner}"
