"""The tools on offer, and running the calls of a reply, each as a task of its own."""

import json
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import patch_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Send

from chatbot.background import in_thread
from chatbot.errors import ChatbotError, cause
from chatbot.events import Progress, Status, report
from chatbot.models.messages import notes, replies, said, this_turn
from chatbot.models.tokens import clip
from chatbot.models.traits import trait
from chatbot.text import one_line, storable
from chatbot.tools.calls import Call, require_approval
from chatbot.tools.leaks import UNSUPPLIED, WEB_TOOLS, Origins


class Task(TypedDict):
    call: ToolCall
    key: str
    said: str
    concern: str | None  # why the user must be asked first
    broken: bool
    calls: int


@dataclass
class Toolbox:
    """Like LangGraph's `ToolNode`, but a human can approve one call and refuse another."""

    tools: list[BaseTool]
    confirm: bool = False  # ask before every call
    redact: Callable[[str], str] = str
    window: Callable[[], Awaitable[int]] | None = None  # a reply's results share half of it
    # What the model has been told that is not in the state, and that a page could get it to leak.
    facts: Callable[[], Sequence[str]] = list
    summarised: Callable[[], Sequence[BaseMessage]] = list

    def send_calls(self, messages: Sequence[BaseMessage], node: str = "run_tool") -> list[Send]:
        """One task a call: they run at the same time, and each decision reaches its own call."""
        reply, origins = messages[-1], None
        if not isinstance(reply, AIMessage):
            return []
        if any(call["name"] in WEB_TOOLS for call in reply.tool_calls):
            origins = Origins([*self.summarised(), *messages], self.facts())
        tasks = [
            Task(
                call=call,
                key=f"{reply.id}/{call['id']}",
                said=said(this_turn(messages)[0]),
                concern=origins.concern(call) if origins else None,
                broken=call["id"] in notes(reply).get("broken", ()),
                calls=len(reply.tool_calls),
            )
            for call in reply.tool_calls
        ]
        return [Send(node, task) for task in tasks]

    async def run_tool(self, state: Task, config: RunnableConfig) -> dict[str, list[ToolMessage]]:
        """Whatever goes wrong, the call gets a result that says so, and the turn goes on."""
        call = state["call"]
        tool = next((tool for tool in self.tools if tool.name == call["name"]), None)
        template = trait(tool, "status")
        line = template and template.format_map(defaultdict(str, call["args"]))
        line = one_line(_as_sentence(call) if line is None else line, 300)
        try:
            report(Progress(line or call["name"]))
            result = await self._call(tool, state, config)
        except GraphBubbleUp:
            raise
        except (Exception, SystemExit) as error:
            result = ToolMessage(cause(error), tool_call_id=call["id"], status="error")
        text = self.redact(storable(result.text)) or "(no output)"
        if result.status == "error":
            line = f"{line or call['name']} — {one_line(text, 300)}"
        if line:
            report(Status(line))
        if len(text) > 2_000 and self.window:
            text = clip(text, max(500, await self.window() // 2 // state["calls"]))
        message = ToolMessage(
            text,
            id=uuid.uuid5(uuid.NAMESPACE_OID, state["key"]).hex,
            tool_call_id=call["id"],
            name=call["name"],
            status=result.status,
        )
        if template is not None and isinstance(result.artifact, list):
            notes(message)["sources"] = result.artifact
        elif template is not None and isinstance(result.artifact, dict):
            notes(message)["undo"] = result.artifact
        notes(message)["transient"] = trait(tool, "transient", False)
        notes(message)["quiet"] = trait(tool, "quiet", False)
        return {"messages": [message]}

    async def _call(self, tool: BaseTool | None, task: Task, config: RunnableConfig) -> ToolMessage:
        call = task["call"]
        if tool is None:
            raise ChatbotError(f"There is no tool named {call['name']}.")
        if task["broken"]:
            raise ChatbotError("The arguments were cut off or not valid JSON. Call it again.")
        if "concern" not in task:  # a call that format 1 paused
            unsupplied = call["name"] == "read_page" and not task.get("url_supplied")
            task["concern"] = UNSUPPLIED if unsupplied else None
        if task["concern"] or trait(tool, "confirm", self.confirm):
            note = {"note": task["concern"]} if task["concern"] else {}
            require_approval(tool.name, call["args"] | note, routine=True)
        config = patch_config(config, configurable={"call": Call(task["key"], task["said"])})
        request: dict[str, Any] = {**call, "type": "tool_call"}
        blocks = getattr(tool, "coroutine", True) is None
        result: ToolMessage = await (
            in_thread(tool.invoke, request, config) if blocks else tool.ainvoke(request, config)
        )
        return result


def _as_sentence(call: ToolCall) -> str:
    def spoken(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name.replace('_', ' ')} {spoken(v)}" for name, v in value.items())
        if isinstance(value, list):
            return " and ".join(map(spoken, value))
        return f"“{one_line(value, 80)}”" if isinstance(value, str) else json.dumps(value)

    return f"using {call['name']}" + (f" with {spoken(call['args'])}" if call["args"] else "")


def is_answered(messages: Sequence[BaseMessage]) -> bool:
    """Whether the model has answered already, beside calls whose results it need not read."""
    if not isinstance(messages[-1], ToolMessage):
        return False
    reply = replies(messages)[-1]
    return (
        bool(reply.text.strip())
        and not any(call["args"].get("more_to_say") for call in reply.tool_calls)
        and all(_succeeded(m) and notes(m).get("quiet") for m in messages[-len(reply.tool_calls) :])
    )


def has_run(name: str, messages: Sequence[BaseMessage]) -> bool:
    """Whether a tool has run in this turn."""
    return any(_succeeded(message) and message.name == name for message in this_turn(messages))


def _succeeded(message: BaseMessage) -> bool:
    return isinstance(message, ToolMessage) and message.status == "success"
