"""Part 1: message history and an iteration cap.

`AgentState` brings `messages`, whose reducer appends what a node returns. So the conversation
grows by itself, and `ask_llm` sends all of it.
"""

from langchain.agents import AgentState
from langgraph.graph import END, START, StateGraph

from chatbot.nodes.ask import AskLLM
from chatbot.nodes.services import Services
from chatbot.nodes.turns import NextTurn, listen
from chatbot.stages import Graph

ITERATION_LIMIT = 5


class State(AgentState[None]):
    iteration: int  # `ask_llm` adds one with each answer


def build(services: Services) -> Graph:
    graph = StateGraph(State)
    graph.add_node("listen", listen)
    graph.add_node("ask_llm", AskLLM(services))
    graph.add_edge(START, "listen")
    graph.add_edge("listen", "ask_llm")
    graph.add_conditional_edges(
        "ask_llm", NextTurn(services, limit=ITERATION_LIMIT), ["listen", END]
    )
    return graph.compile(services.checkpointer)
