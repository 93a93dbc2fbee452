"""Part 1: a model in a loop. Every query is sent alone, so the model remembers nothing."""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Checkpointer, interrupt


class State(MessagesState):  # MessagesState brings `messages`
    iteration: int  # how many queries have been answered


async def listen(state: State) -> dict[str, Any]:
    """Pause the graph until the user has a query, unless one is waiting already."""
    if state["messages"] and isinstance(state["messages"][-1], HumanMessage):
        return {}
    return {"messages": [HumanMessage(interrupt({"kind": "message"}))]}


def build(model: BaseChatModel, checkpointer: Checkpointer, system: str, limit: int = 0) -> Any:
    async def ask_llm(state: State) -> dict[str, Any]:
        query = state["messages"][-1]
        reply = await model.ainvoke([SystemMessage(system), query])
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
