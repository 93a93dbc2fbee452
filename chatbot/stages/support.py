"""An agent that acts: the graph of `memory`, with tools that move a shop's money."""

from pathlib import Path

from chatbot.nodes.ask import AskLLM
from chatbot.nodes.services import Services
from chatbot.stages import Graph, memory
from chatbot.tools.goodbye import goodbye_tool
from chatbot.tools.orders import order_tools, policy_tool

POLICY = str(Path(__file__).with_name("refund_policy.md"))
PERSONA = """You are a shop's support agent. Be brief and polite. Ask for the order number when \
you need it. A member of staff approves each refund: never say that one was paid unless a tool \
has said so."""


def build(services: Services) -> Graph:
    policy = services.library_of([services.options.policy or POLICY])
    tools = [*order_tools(services.orders), policy_tool(policy), goodbye_tool()]
    return memory.compacting_loop(AskLLM(services, persona=PERSONA), tools)
