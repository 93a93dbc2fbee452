"""Part 3: memory that outlasts the program.

With a checkpointer on SQLite the graph of `search` survives a restart. `compact` keeps its state
small however long the thread grows, and three tools reach across threads.
"""

from collections.abc import Sequence

from langchain_core.tools import BaseTool

from chatbot.nodes.ask import AskLLM
from chatbot.nodes.compact import Compact
from chatbot.nodes.services import Services
from chatbot.stages import Graph, search
from chatbot.tools.memory import memory_tools


def compacting_loop(ask_llm: AskLLM, tools: Sequence[BaseTool]) -> Graph:
    graph = search.tool_loop(ask_llm, tools)
    graph.add_node("compact", Compact(ask_llm.services))
    graph.add_edge("listen", "compact")
    graph.add_edge("compact", "ask_llm")
    return graph.compile(ask_llm.services.checkpointer)


def build(services: Services, more_tools: Sequence[BaseTool] = ()) -> Graph:
    remembers = not services.options.no_save
    tools = [*search.tools(services), *more_tools]
    if remembers:
        tools += memory_tools(services.facts, services.recall, services.choice.audience)
    return compacting_loop(AskLLM(services, facts=remembers), tools)
