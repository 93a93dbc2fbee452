"""Part 1: message history and an iteration cap.

`AgentState` brings `messages`, whose reducer appends what a node returns. So the conversation
grows by itself, and `ask_llm` sends all of it. `iteration` has no reducer, and is replaced.
"""

from typing import Any, Literal

from langchain.agents import AgentState
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Checkpointer, interrupt

ITERATION_LIMIT = 5


class State(AgentState[None]):
    iteration: int


async def listen(state: State) -> dict[str, Any]:
    if state["messages"] and isinstance(state["messages"][-1], HumanMessage):
        return {}
    return {"messages": [HumanMessage(interrupt({"kind": "message"}))]}


def build(
    model: BaseChatModel, checkpointer: Checkpointer, system: str, limit: int = ITERATION_LIMIT
) -> Any:
    async def ask_llm(state: State) -> dict[str, Any]:
        reply = await model.ainvoke([SystemMessage(system), *state["messages"]])
        return {"messages": [reply], "iteration": state.get("iteration", 0) + 1}

    async def next_turn(state: State) -> Literal["listen", "__end__"]:
        return "__end__" if limit and state["iteration"] >= limit else "listen"

    graph = StateGraph(State)
    graph.add_node(listen)
    graph.add_node(ask_llm)
    graph.add_edge(START, "listen")
    graph.add_edge("listen", "ask_llm")
    graph.add_conditional_edges("ask_llm", next_turn)
    return graph.compile(checkpointer)
