"""The two ends of a turn: waiting for the user, and deciding whether there is another."""

from typing import Any, Literal

from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.types import interrupt

from chatbot.events import report
from chatbot.models.messages import this_turn
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.tools import goodbye


async def listen(state: Conversation) -> dict[str, Any]:
    """Pass if a message waits for its answer. Otherwise pause the graph until there is one."""
    if state["messages"] and isinstance(state["messages"][-1], HumanMessage):
        return {}
    # The terminal starts a new run with the next message. Studio may resume with it instead.
    return {"messages": [HumanMessage(interrupt({"kind": "message"}))]}


class NextTurn:
    """The conditional edge after an answer."""

    def __init__(self, services: Services, limit: int = 0) -> None:
        asked = services.options.max_turns
        self.services, self.limit = services, limit if asked is None else asked

    async def __call__(self, state: Conversation) -> Literal["listen", "__end__"]:
        turn = this_turn(state["messages"])
        if any(isinstance(m, ToolMessage) and _is_goodbye(m) for m in turn):
            return "__end__"
        if self.limit and state.get("iteration", 0) >= self.limit:
            report("status", f"The iteration limit of {self.limit} is reached, so the chat ends.")
            return "__end__"
        if self.services.model.budget_spent():
            report("status", f"The budget of {self.services.options.budget:,} tokens is spent.")
            return "__end__"
        return "listen"


def _is_goodbye(result: ToolMessage) -> bool:
    return result.name == goodbye.NAME and result.status == "success"
