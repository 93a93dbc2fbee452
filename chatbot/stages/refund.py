"""A refund that an MCP client asked for: one tool call and its approval, with no model."""

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send

from chatbot.nodes.services import Services
from chatbot.nodes.tools import RunTool, send_calls
from chatbot.stages import Graph
from chatbot.tools.orders import order_tools


def build(services: Services) -> Graph:
    async def the_call(state: MessagesState) -> list[Send]:
        return send_calls(services, state["messages"])

    services.stage_tools = order_tools(services.orders)
    graph = StateGraph(MessagesState)
    graph.add_node("run_tool", RunTool(services))
    graph.add_conditional_edges(START, the_call, ["run_tool"])
    graph.add_edge("run_tool", END)
    return graph.compile(services.checkpointer)
