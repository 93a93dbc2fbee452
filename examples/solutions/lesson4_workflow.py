"""Lesson 4, solved: the reviewer can send the plan back with feedback."""

import operator
from contextlib import suppress
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, Field

from chatbot import load_model

model = load_model()


class State(TypedDict, total=False):
    topic: str
    feedback: str
    questions: list[str]
    notes: Annotated[list[str], operator.add]
    summary: str


class Plan(BaseModel):
    questions: list[str] = Field(min_length=1, max_length=3)


def plan(state: State) -> dict[str, Any]:
    prompt = f"Write two short questions that a beginner would ask about: {state['topic']}"
    if "feedback" in state:
        prompt += f"\nYour last questions: {state['questions']}\nChange them: {state['feedback']}"
    return {"questions": model.with_structured_output(Plan).invoke(prompt).questions}


def review(state: State) -> Command[Literal["answer", "plan", "__end__"]]:
    decision = interrupt(state["questions"])
    if decision in ("no", ""):
        return Command(goto="__end__")
    if decision != "yes":
        return Command(goto="plan", update={"feedback": decision})
    return Command(goto=[Send("answer", {"question": one}) for one in state["questions"]])


class Task(TypedDict):
    question: str


def answer(state: Task) -> dict[str, Any]:
    return {"notes": [model.invoke(f"Answer in one sentence: {state['question']}").text]}


def write(state: State) -> dict[str, Any]:
    notes = "\n".join(state["notes"])
    return {"summary": model.invoke(f"Summarise these notes in two sentences:\n{notes}").text}


builder = StateGraph(State)
builder.add_sequence([plan, review])
builder.add_sequence([answer, write])
builder.add_edge(START, "plan")
builder.add_edge("write", END)
graph = builder.compile(checkpointer=InMemorySaver())
config: RunnableConfig = {"configurable": {"thread_id": "1"}}


def run(inputs: State | Command[Any]) -> None:
    for part in graph.stream(inputs, config, stream_mode=["updates", "messages"], version="v2"):
        if part["type"] == "updates" and "answer" in part["data"]:
            print("note:", *part["data"]["answer"]["notes"])
        elif part["type"] == "messages":
            chunk, metadata = part["data"]
            if metadata["langgraph_node"] == "write":
                print(chunk.text, end="", flush=True)


with suppress(EOFError, KeyboardInterrupt):
    run({"topic": input("topic: ")})
    while pauses := graph.get_state(config).interrupts:
        for question in pauses[0].value:
            print("question:", question)
        run(Command(resume=input("go on? (yes/no/what to change) ").strip().lower()))
print()
