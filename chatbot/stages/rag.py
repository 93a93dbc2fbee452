"""Part 3: retrieval. Before each answer, a node looks the question up in the user's documents."""

import re
from typing import Any

from langgraph.graph import END, START, StateGraph

from chatbot.background import in_thread
from chatbot.events import report
from chatbot.models.messages import standalone_question
from chatbot.nodes.ask import AskLLM
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.nodes.turns import NextTurn, listen
from chatbot.stages import Graph
from chatbot.tools.documents import quote

PERSONA = """You answer questions from the passages of the user's documents that come with them. \
Be brief, and name the file and the page or heading that you used. If they lack the answer, say \
so, and do not guess."""
OVERVIEW = re.compile(r"(?i)\b(summar\w+|overview|what('s| is) (this|it|the \w+)( \w+)? about)")


def build(services: Services) -> Graph:
    library = services.library_of(services.options.docs)
    # Asked to name files, a small model invents them. The terminal lists the sources anyway.
    count, persona = (2, None) if services.model.small else (6, PERSONA)

    async def retrieve(state: Conversation) -> dict[str, Any]:
        await in_thread(
            library.prepare, lambda *step: report("waiting", "{}: {} of {}".format(*step))
        )
        report("waiting", "searching your documents")
        if not (query := standalone_question(state["messages"])):
            return {"passages": "", "sources": []}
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
    graph.add_node("ask_llm", AskLLM(services, persona=persona))
    graph.add_edge(START, "listen")
    graph.add_edge("listen", "retrieve")
    graph.add_edge("retrieve", "ask_llm")
    graph.add_conditional_edges("ask_llm", NextTurn(services), ["listen", END])
    return graph.compile(services.checkpointer)
