"""Part 1: state, nodes and a conditional edge, with no model. Euclid's algorithm as a graph."""

import re
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

from chatbot.events import report
from chatbot.stages import Graph

if TYPE_CHECKING:
    from chatbot.nodes.services import Services

MOST_DIGITS = 4_000


class State(TypedDict):
    # Untracked values stay out of checkpoints, which cannot hold an integer past 64 bits.
    a: Annotated[int, UntrackedValue]
    b: Annotated[int, UntrackedValue]


def ask_number(name: str) -> int:
    problem = None
    while True:
        text = interrupt({"kind": "input", "prompt": f"{name} = ", "problem": problem}).strip()
        if re.fullmatch(rf"[+-]?\d{{1,{MOST_DIGITS}}}", text):
            return int(text)
        problem = f"{name} must be a whole number of up to {MOST_DIGITS} digits, not {text[:20]!r}."


async def get_user_data(state: State) -> State:
    return {"a": abs(ask_number("a")), "b": abs(ask_number("b"))}


async def loop_condition(state: State) -> None:
    """Changes nothing: it is the place where the conditional edge starts."""


async def next_step(state: State) -> Literal["modify", "write"]:
    return "modify" if state["b"] != 0 else "write"


async def modify(state: State) -> State:
    return {"a": state["b"], "b": state["a"] % state["b"]}


async def write(state: State) -> None:
    report("text", f"GCD = {state['a']}")


def step_limit(digits: int) -> int:
    """Lamé's theorem: at most five divisions a digit. Each is two steps of the graph."""
    return 2 * 5 * digits + 10


def build(services: "Services | None" = None) -> Graph:
    graph = StateGraph(State)
    graph.add_sequence([get_user_data, loop_condition])
    graph.add_node(modify)
    graph.add_node(write)
    graph.add_edge(START, "get_user_data")
    graph.add_conditional_edges("loop_condition", next_step)
    graph.add_edge("modify", "loop_condition")
    graph.add_edge("write", END)
    return graph.compile(InMemorySaver())
