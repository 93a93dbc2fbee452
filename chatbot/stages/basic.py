"""Part 1: a model in a loop. Every query is sent alone, so the model remembers nothing."""

from langgraph.graph import END, START, StateGraph

from chatbot.nodes.ask import AskLLM
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.nodes.turns import NextTurn, listen
from chatbot.stages import Graph


def build(services: Services) -> Graph:
    graph = StateGraph(Conversation)
    graph.add_node("listen", listen)
    graph.add_node("ask_llm", AskLLM(services, history=False))
    graph.add_edge(START, "listen")
    graph.add_edge("listen", "ask_llm")
    graph.add_conditional_edges("ask_llm", NextTurn(services), ["listen", END])
    return graph.compile(services.checkpointer)
