"""The node that asks the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from chatbot.errors import TooLong
from chatbot.events import report
from chatbot.models.messages import text_only, this_turn, with_text
from chatbot.models.schemas import fitting_reply
from chatbot.models.tokens import tokens
from chatbot.models.traits import trait
from chatbot.nodes.compact import capacity, keep_from, shorten_results, summarise
from chatbot.nodes.messages import from_record, to_record
from chatbot.nodes.request import (
    PERSONA,
    SMALL_PERSONA,
    system_message,
    valid_history,
)
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.storage.facts import IN_PROMPT

LAST_STEP = "No more tool calls are possible in this turn. Answer now with what you have."


@dataclass
class AskLLM:
    services: Services
    history: bool = True
    facts: bool = False
    persona: str | None = None

    def __post_init__(self) -> None:
        self.services.warm_up = self.warm_up

    async def warm_up(self, state: Conversation) -> None:
        """Let the model read the next request's beginning while the user is still typing."""
        messages = await self._fitting(state["messages"]) if self.history else []
        request = [self._system_message(state), *valid_history(messages)]
        await self.services.model.warm_up(request, self.services.tools)

    async def __call__(self, state: Conversation) -> dict[str, Any]:
        turn = this_turn(state["messages"])
        if self._already_answered(turn):
            return _finish(state, turn, {})
        messages = await self._fitting(state["messages"] if self.history else turn)
        update: dict[str, Any] = {}
        try:
            reply = await self._ask(state, messages)
        except TooLong:
            keep = tokens(messages) / 3
            start = keep_from(messages, keep)
            shorter = shorten_results(messages[start:], keep * 2)
            if tokens(shorter) == tokens(messages):
                raise
            update = await summarise(self.services, state, keep)
            summary = update.get("summary", state.get("summary", ""))
            reply = await self._ask({**state, "summary": summary}, shorter)
        update["messages"] = [*update.get("messages", []), reply]
        if reply.tool_calls:
            return update
        reply.response_metadata["sources"] = state.get("sources")
        return _finish(state, turn, update)

    async def _ask(self, state: Conversation, messages: Sequence[AnyMessage]) -> AIMessage:
        model, options, tools = self.services.model, self.services.options, self.services.tools
        request = [self._system_message(state)]
        history = valid_history(messages)
        if not await model.sees_images():
            history = [text_only(m) if isinstance(m, HumanMessage) else m for m in history]
        if passages := state.get("passages"):
            # A small model takes the parts apart again, and reads only the best sentences.
            parts = {"material": passages, "question": str(history[-1].text)}
            history[-1] = with_text(history[-1], before=f"{passages}\n\nThe question:")
            history[-1].response_metadata = parts | {"empty": not state["sources"]}
        if (
            sum(isinstance(m, AIMessage) for m in this_turn(messages)) >= options.max_steps
            and tools
        ):
            tools, history[-1] = [], with_text(history[-1], after=LAST_STEP)
        before = dict(model.spent)
        if options.schema is None:
            reply = await model.reply([*request, *history], tools)
        else:
            reply = await fitting_reply(model, [*request, *history], options.schema, tools)
            report("text", "" if reply.tool_calls else reply.text)
        if reply.tool_calls and not tools:
            reply = reply.model_copy(update={"tool_calls": [], "content": str(reply.text)})
        reply.response_metadata["usage"] = {k: v - before[k] for k, v in model.spent.items()}
        return reply

    def _system_message(self, state: Conversation) -> AnyMessage:
        services = self.services
        facts = services.facts.all(services.choice.audience, IN_PROMPT) if self.facts else []
        services.facts_in_prompt = [fact.text for fact in facts]
        usual = SMALL_PERSONA if services.model.small else PERSONA
        persona = services.options.system or self.persona or usual
        return system_message(persona, state.get("summary", ""), facts, bool(services.tools))

    async def _fitting(self, messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
        """The whole conversation, or its last turns if the model cannot take it all."""
        most = await capacity(self.services)
        start = size = 0
        for at, message in enumerate(messages):
            # Replayed from the beginning, so the cut falls in the same place turn after turn.
            if (size := size + tokens([message])) > most:
                start += keep_from(messages[start : at + 1], most / 2)
                size = tokens(messages[start : at + 1])
        if start and isinstance(messages[-1], HumanMessage):
            report("status", f"the first {start} messages no longer fit, and are not sent")
        return shorten_results(messages[start:], most)

    def _already_answered(self, turn: Sequence[AnyMessage]) -> bool:
        """Whether the model has answered beside calls whose results it need not read."""
        replies = [m for m in turn if isinstance(m, AIMessage)]
        quiet = {tool.name for tool in self.services.tools if trait(tool, "quiet")}
        return (
            bool(replies and replies[-1].text.strip())
            and self.services.options.schema is None
            and not any(isinstance(m, ToolMessage) and m.status == "error" for m in turn)
            and all(
                call["name"] in quiet and not call["args"].get("more_to_say")
                for call in replies[-1].tool_calls
            )
        )


def _finish(
    state: Conversation, turn: Sequence[AnyMessage], update: dict[str, Any]
) -> dict[str, Any]:
    """End a turn: count it, and leave its steps in the state as the transcript has them."""
    steps = [from_record(to_record(m)) for m in turn if isinstance(m, AIMessage | ToolMessage)]
    messages = [*steps, *update.get("messages", [])]
    return update | {"messages": messages, "iteration": state.get("iteration", 0) + 1}
