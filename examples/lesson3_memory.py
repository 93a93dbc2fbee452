"""Lesson 3: a checkpointer keeps each thread, and a store keeps facts for all threads."""

import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.sqlite import SqliteStore

from chatbot import load_model

DATABASE = str(Path(__file__).with_suffix(".db"))
FACTS = ("facts",)
model = load_model()


def ask_llm(state: MessagesState, runtime: Runtime) -> dict[str, Any]:
    assert runtime.store is not None
    facts = runtime.store.search(FACTS, limit=100)
    lines = [f"The user has told you: {fact.value['text']}" for fact in facts]
    system = SystemMessage("\n".join(["Answer briefly.", *lines]))
    return {"messages": [model.invoke([system, *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node(ask_llm)
builder.add_edge(START, "ask_llm")

thread_id = sys.argv[1] if len(sys.argv) > 1 else "default"
config: RunnableConfig = {"configurable": {"thread_id": thread_id}}

with (
    SqliteSaver.from_conn_string(DATABASE) as checkpointer,
    SqliteStore.from_conn_string(DATABASE) as store,
    suppress(EOFError, KeyboardInterrupt),
):
    store.setup()
    graph = builder.compile(checkpointer=checkpointer, store=store)
    while query := input("query: ").strip():
        if query.startswith("/remember "):
            store.put(FACTS, uuid.uuid4().hex, {"text": query.removeprefix("/remember ")})
            print("remembered")
        else:
            state = graph.invoke({"messages": [HumanMessage(query)]}, config)
            print("answer:", state["messages"][-1].text)
