"""Part 2: tools. The model may search, read a page or end the chat, and then reads the results."""

from collections.abc import Sequence

from langchain_core.tools import BaseTool
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from chatbot.nodes.ask import AskLLM
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.nodes.tools import RunTool, send_calls
from chatbot.nodes.turns import NextTurn, listen
from chatbot.stages import Graph
from chatbot.tools.goodbye import goodbye_tool
from chatbot.tools.web import web_tools


def tools(services: Services) -> list[BaseTool]:
    web = [] if services.options.no_web else web_tools(services.settings)
    return [*web, goodbye_tool()]


def tool_loop(ask_llm: AskLLM, offered: Sequence[BaseTool]) -> StateGraph[Conversation]:
    """All but the way from `listen` to `ask_llm`, on which later stages put steps of their own."""
    services = ask_llm.services
    services.stage_tools = list(offered)
    next_turn = NextTurn(services)

    async def after_reply(state: Conversation) -> list[Send] | str:
        return send_calls(services, state["messages"]) or await next_turn(state)

    graph = StateGraph(Conversation)
    graph.add_node("listen", listen)
    graph.add_node("ask_llm", ask_llm)
    graph.add_node("run_tool", RunTool(services))
    graph.add_edge(START, "listen")
    graph.add_conditional_edges("ask_llm", after_reply, ["run_tool", "listen", END])
    graph.add_edge("run_tool", "ask_llm")
    return graph


def build(services: Services) -> Graph:
    graph = tool_loop(AskLLM(services), tools(services))
    graph.add_edge("listen", "ask_llm")
    return graph.compile(services.checkpointer)
