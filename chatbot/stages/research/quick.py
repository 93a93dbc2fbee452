"""Quick research: an agent searches and reads, up to a circuit breaker, and then reports."""

import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from chatbot.nodes.request import valid_history
from chatbot.nodes.services import Services
from chatbot.nodes.tools import RunTool, send_calls
from chatbot.stages import Graph
from chatbot.stages.research.gather import excerpt
from chatbot.stages.research.state import Request, Research, Source, Update
from chatbot.stages.research.steps import SEARCH_SHARE, Steps, has_failures
from chatbot.tools.web import web_tools

MOST = {"search_web": 5, "read_page": 10}
PAGES_BY_DEFAULT = 4
TASK = """Research this topic: {topic}
Search the web, and read the best pages: only pages that you have read can be cited. \
When you have enough for a short report, reply with the word "done"."""


def _call(name: str, **arguments: str) -> ToolCall:
    return ToolCall(name=name, args=arguments, id=f"call_{uuid.uuid4().hex[:20]}")


def _results(messages: Sequence[AnyMessage], name: str) -> list[ToolMessage]:
    return [m for m in messages if isinstance(m, ToolMessage) and m.name == name]


def allowed(wanted: Sequence[ToolCall], messages: Sequence[AnyMessage]) -> list[ToolCall]:
    """The circuit breaker: no call twice, and none past its tool's limit."""
    made = [call for m in messages if isinstance(m, AIMessage) for call in m.tool_calls]
    before = len(made)
    for call in wanted:
        alike = [other["args"] for other in made if other["name"] == call["name"]]
        if call["args"] not in alike and len(alike) < MOST.get(call["name"], 0):
            made.append(call)
    return made[before:]


def essentials(topic: str, messages: Sequence[AnyMessage]) -> list[ToolCall]:
    """One search and its best pages, if the model has not seen to that itself."""
    if not (searches := _results(messages, "search_web")):
        return [_call("search_web", query=topic)]
    urls = [url for search in searches for url in search.response_metadata["sources"]]
    unread = [] if _results(messages, "read_page") else list(dict.fromkeys(urls))
    return [_call("read_page", url=url) for url in unread[:PAGES_BY_DEFAULT]]


def build(services: Services) -> Graph:
    steps, model = Steps(services), services.model
    services.stage_tools = [] if services.options.no_web else web_tools(services.settings)

    async def agent(state: Research) -> dict[str, Any]:
        messages = state["messages"] or [HumanMessage(TASK.format(topic=state["topic"]))]
        reply = AIMessage("", id=uuid.uuid4().hex)
        if not (model.small or model.budget_spent(SEARCH_SHARE)):
            reply = await model.reply(valid_history(messages), services.tools, show=False)
        calls = allowed(reply.tool_calls, messages) or essentials(state["topic"], messages)
        if calls != reply.tool_calls:
            reply = reply.model_copy(update={"content": "", "tool_calls": calls})
        return {"messages": [messages[0], reply] if calls else [messages[0], HumanMessage("done")]}

    async def after_agent(state: Research) -> list[Send] | str:
        return send_calls(services, state["messages"], "tools") or "write_report"

    async def write_report(state: Research) -> Update:
        topic, results = (
            state["topic"],
            [m for m in state["messages"] if isinstance(m, ToolMessage)],
        )
        sources = [
            Source(url=url, title="", text=excerpt(page.text, topic), query=topic)
            for page in _results(results, "read_page")
            for url in page.response_metadata["sources"]
        ]
        failures = [m.text for m in results if m.status == "error"]
        now: Any = {**state, "sources": sources, "failures": failures}
        for step in (
            steps.analyze_results,
            steps.synthesize,
            steps.write_article,
            steps.fact_check,
        ):
            now |= await step(now)
        while has_failures(now):
            now |= await steps.fix_claims(now)
            now |= await steps.fact_check(now)
        return dict(now) | await steps.complete(now)

    graph = StateGraph(Research, input_schema=Request)
    graph.add_node(agent)
    graph.add_node("tools", RunTool(services))
    graph.add_node(write_report)
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", after_agent, ["tools", "write_report"])
    graph.add_edge("tools", "agent")
    graph.add_edge("write_report", END)
    return graph.compile(services.checkpointer)
