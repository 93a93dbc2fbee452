"""The agent asks for a tool, `ToolNode` runs it, and the agent reads the result."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from chatbot.stages.patterns import Graph, Runner


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def scripted(messages: Sequence[BaseMessage]) -> AIMessage:
    """Stands in for a model: first it calls the tool, then it repeats the result."""
    if isinstance(messages[-1], ToolMessage):
        return AIMessage(f"The sum is {messages[-1].text}.")
    return AIMessage("", tool_calls=[{"id": "1", "name": "add", "args": {"a": 2, "b": 3}}])


def build(model: BaseChatModel | None = None) -> Graph:
    ask = model.bind_tools([add]).ainvoke if model else scripted

    async def agent(state: MessagesState) -> dict[str, Any]:
        return {"messages": [await ask(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node(agent)
    graph.add_node("tools", ToolNode([add]))
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", tools_condition)
    graph.add_edge("tools", "agent")
    return graph.compile()


async def demo(run: Runner, model: BaseChatModel | None = None) -> AsyncIterator[str]:
    state = await run(
        build(model), {"messages": "Add the numbers 2 and 3."}, {"recursion_limit": 12}
    )
    for message in state["messages"]:
        calls = [
            f"calls {call['name']}({call['args']})" for call in getattr(message, "tool_calls", [])
        ]
        yield f"{message.type}: {' '.join([message.text, *calls]).strip()}"
