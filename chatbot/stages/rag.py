"""Part 3: retrieval. Before each answer, a node looks the question up in the user's documents."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.graph import START, StateGraph

from chatbot.background import in_thread
from chatbot.events import report
from chatbot.models.messages import said
from chatbot.nodes.ask import AskLLM
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.nodes.turns import NextTurn, listen
from chatbot.stages import Graph
from chatbot.text import is_follow_up
from chatbot.tools.documents import quote

PERSONA = """You answer questions from the passages of the user's documents that come with them. \
Be brief, and name the file and the page or heading that you used."""
OVERVIEW = re.compile(r"(?i)\b(summar\w+|overview|what('s| is) (this|it|the \w+)( \w+)? about)")


def query_for(messages: Sequence[AnyMessage]) -> str:
    """A follow-up such as "and the second one?" is looked up with the questions it follows."""
    questions = [said(message) for message in messages if isinstance(message, HumanMessage)][-3:]
    query = [questions.pop()]
    while questions and is_follow_up(query[0]):
        query.insert(0, questions.pop())
    return " ".join(query)


def build(services: Services) -> Graph:
    library = services.library_of(services.options.docs)
    count = 2 if services.model.small else 6

    async def retrieve(state: Conversation) -> dict[str, Any]:
        await in_thread(
            library.prepare, lambda *step: report("waiting", "{}: {} of {}".format(*step))
        )
        report("waiting", "searching your documents")
        query = query_for(state["messages"])
        hits = await in_thread(library.relevant, query, count)
        if not hits and services.options.docs and OVERVIEW.search(query):
            hits = await in_thread(library.beginnings, count)
        if not hits:
            report("status", "nothing relevant in your documents (see `chatbot docs add`)")
        passages, sources = quote(hits)
        return {"passages": passages, "sources": sources}

    graph = StateGraph(Conversation)
    graph.add_node("listen", listen)
    graph.add_node("retrieve", retrieve)
    graph.add_node("ask_llm", AskLLM(services, persona=PERSONA))
    graph.add_edge(START, "listen")
    graph.add_edge("listen", "retrieve")
    graph.add_edge("retrieve", "ask_llm")
    graph.add_conditional_edges("ask_llm", NextTurn(services))
    return graph.compile(services.checkpointer)
