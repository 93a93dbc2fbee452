"""Lesson 2: a model calls a tool, a callback shows the call, and the answer fits a schema."""

from contextlib import suppress
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel, Field

from chatbot import load_model


@tool
def count_letter(word: str, letter: str) -> int:
    """Count how often a letter occurs in a word."""
    return word.lower().count(letter.lower())


tools = [count_letter]
model = load_model()


class Result(BaseModel):
    topic: str = Field(description="What the question is about, in a few words")
    number: float | None = Field(description="The number in the answer, or null if it has none")


class State(MessagesState, total=False):
    result: Result


def ask_llm(state: State) -> dict[str, Any]:
    return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}


def extract(state: State) -> dict[str, Any]:
    question, answer = state["messages"][0], state["messages"][-1]
    prompt = f"Question: {question.text}\nAnswer: {answer.text}"
    return {"result": model.with_structured_output(Result).invoke(prompt)}


builder = StateGraph(State)
builder.add_node(ask_llm)
builder.add_node("tools", ToolNode(tools))
builder.add_node(extract)
builder.add_edge(START, "ask_llm")
builder.add_conditional_edges("ask_llm", tools_condition, {"tools": "tools", END: "extract"})
builder.add_edge("tools", "ask_llm")
builder.add_edge("extract", END)
graph = builder.compile()


class ShowCalls(BaseCallbackHandler):
    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **_: Any) -> None:
        print("calling:", serialized["name"], input_str)


with suppress(EOFError, KeyboardInterrupt):
    while query := input("query: ").strip():
        state = graph.invoke({"messages": [HumanMessage(query)]}, {"callbacks": [ShowCalls()]})
        print("answer:", state["messages"][-1].text)
        print("result:", repr(state["result"]))
