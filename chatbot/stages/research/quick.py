"""Quick research: an agent searches and reads, up to a circuit breaker, and then reports."""

import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer, Send

from chatbot.models.messages import notes
from chatbot.models.reply import new_call_id
from chatbot.stages.research.gather import excerpt
from chatbot.stages.research.state import Assignment, Research, Source, Update
from chatbot.stages.research.writing import SEARCH_SHARE, Writing
from chatbot.tools.toolbox import Toolbox

MOST = {"search_web": 5, "read_page": 10}
PAGES_BY_DEFAULT = 4
TASK = """Research this topic: {topic}
Search the web, and read the best pages: only pages that you have read can be cited. \
When you have enough for a short report, reply with the word "done"."""


def _call(name: str, **arguments: str) -> ToolCall:
    return ToolCall(name=name, args=arguments, id=new_call_id())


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
    urls = [url for search in searches for url in notes(search).get("sources", [])]
    unread = [] if _results(messages, "read_page") else list(dict.fromkeys(urls))
    return [_call("read_page", url=url) for url in unread[:PAGES_BY_DEFAULT]]


def build(writing: Writing, toolbox: Toolbox, checkpointer: Checkpointer) -> Any:
    model = writing.model

    async def agent(state: Research) -> dict[str, Any]:
        messages = state["messages"] or [HumanMessage(TASK.format(topic=state["topic"]))]
        reply = AIMessage("", id=uuid.uuid4().hex)
        if (await model.abilities()).calls_tools and not model.budget_spent(SEARCH_SHARE):
            reply = await model.bind_tools(toolbox.tools).ainvoke(messages, inner=True)
        calls = allowed(reply.tool_calls, messages) or essentials(state["topic"], messages)
        if calls != reply.tool_calls:
            reply = reply.model_copy(update={"content": "", "tool_calls": calls})
            notes(reply)["native"] = {}
        return {"messages": [messages[0], reply] if calls else [messages[0], HumanMessage("done")]}

    async def after_agent(state: Research) -> list[Send] | str:
        return toolbox.send_calls(state["messages"], "tools") or "write_report"

    async def collect_pages(state: Research) -> Update:
        topic = state["topic"]
        sources = [
            Source(url=url, title="", text=excerpt(page.text, topic), query=topic)
            for page in _results(state["messages"], "read_page")
            for url in notes(page).get("sources", [])
        ]
        results = [m for m in state["messages"] if isinstance(m, ToolMessage)]
        return {"sources": sources, "failures": [m.text for m in results if m.status == "error"]}

    write_report = StateGraph(Research)
    write_report.add_sequence([collect_pages, writing.analyze_results])
    writing.add_to(write_report, then="complete")
    write_report.add_node(writing.complete)
    write_report.add_edge(START, "collect_pages")
    write_report.add_edge("analyze_results", "synthesize")

    graph = StateGraph(Research, input_schema=Assignment)
    graph.add_node(agent)
    graph.add_node("tools", toolbox.run_tool)
    graph.add_node("write_report", write_report.compile())
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", after_agent, ["tools", "write_report"])
    graph.add_edge("tools", "agent")
    graph.add_edge("write_report", END)
    return graph.compile(checkpointer)
