"""Lesson 3: split a text file, embed its passages, and answer from the nearest ones."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter
from langgraph.graph import START, StateGraph

from chatbot import load_embeddings, load_model

file = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("kettle.md")
splitter = RecursiveCharacterTextSplitter(chunk_size=200, chunk_overlap=20, add_start_index=True)
passages = splitter.create_documents([file.read_text(encoding="utf-8")])

vector_store = InMemoryVectorStore.from_documents(passages, load_embeddings())
retriever = vector_store.as_retriever(search_kwargs={"k": 2})
model = load_model()


class State(TypedDict, total=False):
    question: str
    passages: list[Document]
    answer: str


def retrieve(state: State) -> dict[str, Any]:
    return {"passages": retriever.invoke(state["question"])}


def ask_llm(state: State) -> dict[str, Any]:
    context = "\n\n".join(passage.page_content for passage in state["passages"])
    instruction = "Answer briefly from these passages. If they lack the answer, say so."
    reply = model.invoke(f"{instruction}\n\n{context}\n\nQuestion: {state['question']}")
    return {"answer": reply.text}


builder = StateGraph(State)
builder.add_sequence([retrieve, ask_llm])
builder.add_edge(START, "retrieve")
graph = builder.compile()

with suppress(EOFError, KeyboardInterrupt):
    while query := input("query: ").strip():
        state = graph.invoke({"question": query})
        print("answer:", state["answer"])
        for passage in state["passages"]:
            print(f"source: {file.name}, from character {passage.metadata['start_index']}")
