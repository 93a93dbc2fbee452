"""`interrupt` pauses a graph. On resuming, the node runs again from its first line."""

from collections.abc import AsyncIterator, Callable
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from chatbot.stages.patterns import Graph, Runner


class State(TypedDict):
    amount: int
    paid: bool


def build(saver: InMemorySaver | None = None, started: Callable[[], None] = lambda: None) -> Graph:
    def pay(state: State) -> dict[str, bool]:
        started()  # whatever stands before `interrupt` happens twice
        decision = interrupt(f"Pay {state['amount']}?")
        return {"paid": decision["approved"]}

    graph = StateGraph(State)
    graph.add_node(pay)
    graph.add_edge(START, "pay")
    return graph.compile(saver)


async def demo(run: Runner) -> AsyncIterator[str]:
    starts: list[str] = []
    graph = build(InMemorySaver(), lambda: starts.append("pay"))
    thread, yes = {"configurable": {"thread_id": "1"}}, {"approved": True}
    state = await run(graph, {"amount": 40}, thread)
    yield f"paused at the interrupt: {state['__interrupt__'][0].value}"
    state = await run(graph, Command(resume=yes), thread)
    yield f"resumed: paid = {state['paid']}, and the node started {len(starts)} times"
    try:
        await run(build(), Command(resume=yes))
    except RuntimeError as error:
        yield f"with no checkpointer: {error}"
