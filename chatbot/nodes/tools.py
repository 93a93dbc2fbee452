"""Running the tools that a reply calls, each as a task of its own."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import patch_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Send

from chatbot.background import in_thread
from chatbot.errors import ChatbotError, cause
from chatbot.events import report
from chatbot.models.messages import said, this_turn
from chatbot.models.tokens import clip
from chatbot.models.traits import trait
from chatbot.nodes.compact import window
from chatbot.nodes.leaks import UNSUPPLIED, WEB_TOOLS, Origins
from chatbot.nodes.services import Services
from chatbot.text import one_line, storable
from chatbot.tools.calls import Call, require_approval


class Task(TypedDict):
    call: ToolCall
    key: str
    said: str
    concern: str | None  # why the user must be asked first
    broken: bool
    calls: int


def send_calls(
    services: Services, messages: Sequence[AnyMessage], node: str = "run_tool"
) -> list[Send]:
    """One task a call: they run at the same time, and each decision reaches its own call."""
    if not isinstance(reply := messages[-1], AIMessage):
        return []
    origins = None
    if any(call["name"] in WEB_TOOLS for call in reply.tool_calls):
        origins = Origins([*services.summarised(), *messages], services.facts_in_prompt)
    return [
        Send(
            node,
            Task(
                call=call,
                key=f"{reply.id}/{call['id']}",
                said=said(this_turn(messages)[0]),
                concern=origins.concern(call) if origins else None,
                broken=call["id"] in reply.response_metadata.get("broken", ()),
                calls=len(reply.tool_calls),
            ),
        )
        for call in reply.tool_calls
    ]


@dataclass
class RunTool:
    """Whatever goes wrong, the call gets a result that says so, and the turn goes on."""

    services: Services

    async def __call__(self, state: Task, config: RunnableConfig) -> dict[str, list[AnyMessage]]:
        call = state["call"]
        tool = next((tool for tool in self.services.tools if tool.name == call["name"]), None)
        template = trait(tool, "status")
        line = template and template.format_map(defaultdict(str, call["args"]))
        line = one_line(f"{call['name']} {call['args']}" if line is None else line, 300)
        try:
            report("waiting", line or call["name"])
            result = await self._run(tool, state, config)
        except GraphBubbleUp:
            raise
        except (Exception, SystemExit) as error:
            result = ToolMessage(cause(error), tool_call_id=call["id"], status="error")
        text = self.services.settings.redact(storable(result.text)) or "(no output)"
        if result.status == "error":
            line = f"{line or call['name']} — {one_line(text, 300)}"
        if line:
            report("status", line)
        ours = template is not None and isinstance(result.artifact, list)
        message = ToolMessage(
            # Half the window is shared by the calls of one reply.
            text if len(text) < 2_000 else clip(text, await self._share(state["calls"])),
            id=uuid.uuid5(uuid.NAMESPACE_OID, state["key"]).hex,
            tool_call_id=call["id"],
            name=call["name"],
            status=result.status,
            response_metadata={
                "sources": result.artifact if ours else [],
                "empty": ours and not result.artifact,
                "transient": trait(tool, "transient", False),
            },
        )
        return {"messages": [message]}

    async def _run(self, tool: BaseTool | None, task: Task, config: RunnableConfig) -> ToolMessage:
        call = task["call"]
        if tool is None:
            raise ChatbotError(f"There is no tool named {call['name']}.")
        if task["broken"]:
            raise ChatbotError("The arguments were cut off or not valid JSON. Call it again.")
        if "concern" not in task:  # a call that format 1 paused
            unsupplied = call["name"] == "read_page" and not task.get("url_supplied")
            task["concern"] = UNSUPPLIED if unsupplied else None
        if task["concern"] or trait(tool, "confirm", self.services.options.confirm_tools):
            note = {"note": task["concern"]} if task["concern"] else {}
            require_approval(tool.name, call["args"] | note, routine=True)
        known = Call(task["key"], task["said"])
        config = patch_config(config, configurable={"call": known})
        request: dict[str, Any] = {**call, "type": "tool_call"}
        blocks = getattr(tool, "coroutine", True) is None
        running = (
            in_thread(tool.invoke, request, config) if blocks else tool.ainvoke(request, config)
        )
        result: ToolMessage = await running
        return result

    async def _share(self, calls: int) -> int:
        # A small model is shown only the best passages of a result, so those may be anywhere.
        small = self.services.model.small
        return max(500, 2_500 if small else await window(self.services) // 2 // calls)
