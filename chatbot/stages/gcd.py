"""Part 1: a graph is a state, nodes that change it, and edges that say which node is next.

Euclid's algorithm needs no model, so these three are all there is to see. While b is not zero,
(a, b) becomes (b, a mod b); then a is the greatest common divisor.
"""

from typing import Annotated, Any, Literal, TypedDict

from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    # Untracked values stay out of checkpoints, which cannot hold an integer past 64 bits.
    a: Annotated[int, UntrackedValue]
    b: Annotated[int, UntrackedValue]


async def modify(state: State) -> State:
    """A node returns the keys that it changes."""
    return {"a": state["b"], "b": state["a"] % state["b"]}


async def next_step(state: State) -> Literal["modify", "write"]:
    """A conditional edge returns the name of the next node. This one makes the loop."""
    return "modify" if state["b"] != 0 else "write"


async def loop_condition(state: State) -> None:
    """Changes nothing: it is the place where the conditional edge starts."""


async def get_user_data(state: State) -> State:
    """`interrupt` pauses the graph, and returns what it is resumed with."""
    return {"a": abs(int(interrupt("a"))), "b": abs(int(interrupt("b")))}


async def write(state: State) -> None:
    get_stream_writer()(f"GCD = {state['a']}")


def build() -> Any:
    graph = StateGraph(State)
    graph.add_node(get_user_data)
    graph.add_node(loop_condition)
    graph.add_node(modify)
    graph.add_node(write)
    graph.add_edge(START, "get_user_data")
    graph.add_edge("get_user_data", "loop_condition")
    graph.add_conditional_edges("loop_condition", next_step)
    graph.add_edge("modify", "loop_condition")
    graph.add_edge("write", END)
    return graph.compile(InMemorySaver())  # a paused graph waits in its checkpointer
