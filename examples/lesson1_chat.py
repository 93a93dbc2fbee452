"""Lesson 1: a chat loop made of a state, two nodes and a conditional edge."""

from contextlib import suppress
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage
from langgraph.graph import START, StateGraph, add_messages

from chatbot import load_model

ITERATION_LIMIT = 5
model = load_model()


class State(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    iteration: int


def listen(state: State) -> dict[str, Any]:
    query = ""
    while not query:
        query = input("query: ").strip()
    return {"messages": [HumanMessage(query)]}


def ask_llm(state: State) -> dict[str, Any]:
    reply = model.invoke([SystemMessage("Answer briefly."), *state["messages"]])
    print("answer:", reply.text)
    return {"messages": [reply], "iteration": state["iteration"] + 1}


def next_turn(state: State) -> Literal["listen", "__end__"]:
    return "listen" if state["iteration"] < ITERATION_LIMIT else "__end__"


builder = StateGraph(State)
builder.add_node(listen)
builder.add_node(ask_llm)
builder.add_edge(START, "listen")
builder.add_edge("listen", "ask_llm")
builder.add_conditional_edges("ask_llm", next_turn)
graph = builder.compile()

with suppress(EOFError, KeyboardInterrupt):
    graph.invoke({"messages": [], "iteration": 0})
