"""An agent that acts: the assistant's graph, with tools that move a shop's money."""

from pathlib import Path

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send

from chatbot.assistant.graph import remembering
from chatbot.engine.resources import Program, Resources
from chatbot.stages.search import end_conversation
from chatbot.support.order_book import Orders
from chatbot.support.tools import order_tools, policy_tool

POLICY = str(Path(__file__).with_name("refund_policy.md"))
SYSTEM = """You are a shop's support agent. Be brief and polite. Ask for the order number when \
you need it. A member of staff approves each refund: never say that one was paid unless a tool \
has said so."""


def build(resources: Resources) -> Program:
    policy = resources.library_of([resources.options.policy or POLICY])
    tools = [*order_tools(Orders(resources.shared)), policy_tool(policy), end_conversation]
    return remembering(resources, tools, SYSTEM, facts=False)


def build_refund(resources: Resources) -> Program:
    """A refund that an MCP client asked for: one tool call and its approval, with no model."""
    toolbox = resources.toolbox(order_tools(Orders(resources.shared)))

    async def the_call(state: MessagesState) -> list[Send]:
        return toolbox.send_calls(state["messages"])

    graph = StateGraph(MessagesState)
    graph.add_node(toolbox.run_tool)
    graph.add_conditional_edges(START, the_call, ["run_tool"])
    graph.add_edge("run_tool", END)
    return Program(graph.compile(resources.checkpointer), toolbox)
