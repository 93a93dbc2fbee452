"""Old turns leave the state as a summary. The transcript keeps every word of them."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage, ToolMessage

from chatbot.errors import ChatbotError
from chatbot.events import report
from chatbot.models.messages import said, turn_start
from chatbot.models.model import Model
from chatbot.models.tokens import clip, text_tokens, tokens
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.text import statements

LARGEST_WINDOW = 32_000
SHORTEST_RESULT = 200
MOST_REQUESTS = 4
MOST_STATEMENTS = 200
PROMPT = """\
{summary}{turns}

Write a short summary of the conversation above, for the assistant who will continue it. Keep \
what the user said about themselves, names, numbers, decisions and open questions."""


async def window(services: Services) -> int:
    """How many tokens of conversation a thread keeps word for word."""
    context = await services.model.context() or LARGEST_WINDOW
    return services.options.context or min(context // 2, LARGEST_WINDOW)


async def capacity(services: Services) -> float:
    """How many tokens of history a request may hold, leaving room for the answer."""
    context = await services.model.context() or float("inf")
    return min(services.options.context or context, context * 0.8)


def keep_from(messages: Sequence[AnyMessage], most: float) -> int:
    """Where the last whole turns that fit in `most` tokens begin. The latest always stays."""
    start, size = turn_start(messages), 0
    for at in range(len(messages) - 1, -1, -1):
        if (size := size + tokens([messages[at]])) > most:
            return start
        if isinstance(messages[at], HumanMessage):
            start = at
    return 0


def shorten_results(messages: Sequence[AnyMessage], most: float) -> list[AnyMessage]:
    """When one turn alone is too long, its oldest tool results give way."""
    excess, fitted = tokens(messages) - most, []
    for message in messages:
        if excess > 0 and isinstance(message, ToolMessage):
            size = text_tokens(message.text)
            text = clip(message.text, int(max(SHORTEST_RESULT, size - excess - 20)))
            excess -= size - text_tokens(text)
            message = message.model_copy(update={"content": text})
        fitted.append(message)
    return fitted


async def summarise(services: Services, state: Conversation, keep: float) -> dict[str, Any]:
    """The update that replaces all but `keep` tokens by a summary; none if that fails."""
    if not (old := state["messages"][: keep_from(state["messages"], keep)]):
        return {}
    model, summary = services.model, state.get("summary", "")
    try:
        summary = _quoted(summary, old) if model.small else await _retold(model, summary, old, keep)
    except ChatbotError as error:
        report("status", f"Earlier turns were not summarised, and are kept. {error}")
        return {}
    report("status", f"summarised {len(old)} earlier messages")
    return {"summary": summary, "messages": [RemoveMessage(str(m.id)) for m in old]}


def _quoted(summary: str, old: Sequence[AnyMessage]) -> str:
    """What the user has stated. A small model would take half a minute, and get it wrong."""
    told = [f"User: {s}" for m in old if isinstance(m, HumanMessage) for s in statements(said(m))]
    return "\n".join([*summary.splitlines(), *told][-MOST_STATEMENTS:])


async def _retold(model: Model, summary: str, old: Sequence[AnyMessage], keep: float) -> str:
    report("waiting", "summarising earlier turns")
    context = await model.context()
    room = min(context // 2, 2 * LARGEST_WINDOW) if context else max(int(keep) * 2, 2_000)
    batches, size = [""], 0
    for message in old:
        who = {"human": "User", "ai": "Assistant"}.get(message.type, "Tool result")
        line = f"{who}: {clip(message.text, room // 2)}\n"
        if (size := size + text_tokens(line)) > room:
            batches, size = [*batches, ""], text_tokens(line)
        batches[-1] += line
    # Only an import can be longer than this; its oldest turns are left to `search_threads`.
    for turns in batches[-MOST_REQUESTS:]:
        earlier = summary and f"Summary of what came before:\n{summary}\n\n"
        if not (summary := await model.ask(PROMPT.format(summary=earlier, turns=turns))):
            raise ChatbotError("The model wrote nothing.")
    return clip(summary, room // 2)


class Compact:
    def __init__(self, services: Services) -> None:
        self.services = services

    async def __call__(self, state: Conversation) -> dict[str, Any]:
        messages, most = state["messages"], await window(self.services)
        # An attachment is there to be asked about, so it stays for as long as it fits.
        attached = sum(
            tokens([m]) - text_tokens(said(m)) for m in messages if "typed" in m.response_metadata
        )
        size = tokens(messages)
        if size - attached <= most and size <= await capacity(self.services):
            return {}
        # Down to half, so that the request's beginning then stays the same for many turns.
        return await summarise(self.services, state, most / 2)
