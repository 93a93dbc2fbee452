"""Old turns become a summary. The transcript keeps every word of them."""

from collections.abc import Sequence
from typing import Protocol

from langchain_core.messages import BaseMessage, HumanMessage

from chatbot.errors import ChatbotError
from chatbot.events import Progress, Status, report
from chatbot.models.backend import Abilities
from chatbot.models.history import keep_from
from chatbot.models.messages import notes, said
from chatbot.models.tokens import clip, text_tokens, tokens
from chatbot.text import statements

LARGEST_REQUEST = 64_000
MOST_REQUESTS = 4
MOST_STATEMENTS = 200
PROMPT = """\
{summary}{turns}

Write a short summary of the conversation above, for the assistant who will continue it. Keep \
what the user said about themselves, names, numbers, decisions and open questions."""


class Summariser(Protocol):
    async def ask(self, prompt: str) -> str: ...
    async def abilities(self) -> Abilities: ...
    async def window(self) -> int: ...
    async def capacity(self) -> float: ...


async def outgrown(model: Summariser, messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """The oldest turns, once a conversation is longer than the model's window; else none."""
    window, size = await model.window(), tokens(messages)
    # An attachment is there to be asked about, so it stays for as long as it fits.
    attached = sum(tokens([m]) - text_tokens(said(m)) for m in messages if "typed" in notes(m))
    if size - attached <= window and size <= await model.capacity():
        return []
    # Down to half, so that the request's beginning then stays the same for many turns.
    return messages[: keep_from(messages, window / 2)]


async def summarise(
    model: Summariser, old: Sequence[BaseMessage], summary: str, room: int | None = None
) -> str | None:
    """The summary with these turns added. None if there are none, or if the model fails."""
    if not old:
        return None
    abilities = await model.abilities()
    room = room or min((abilities.context or 2 * await model.window()) // 2, LARGEST_REQUEST)
    try:
        if abilities.writes_at_length:
            summary = await _retold(model, old, summary, max(room, 2_000))
        else:
            summary = _quoted(old, summary)
    except ChatbotError as error:
        report(Status(f"Earlier turns were not summarised, and are kept. {error}"))
        return None
    report(Status(f"summarised {len(old)} earlier messages"))
    return summary


def _quoted(old: Sequence[BaseMessage], summary: str) -> str:
    """What the user has stated. A small model would take half a minute, and get it wrong."""
    lines = [f"User: {s}" for m in old if isinstance(m, HumanMessage) for s in statements(said(m))]
    return "\n".join([*summary.splitlines(), *lines][-MOST_STATEMENTS:])


async def _retold(model: Summariser, old: Sequence[BaseMessage], summary: str, room: int) -> str:
    report(Progress("summarising earlier turns"))
    batches, size = [""], 0
    for message in old:
        who = {"human": "User", "ai": "Assistant"}.get(message.type, "Tool result")
        line = f"{who}: {clip(message.text, room // 2)}\n"
        size += text_tokens(line)
        if size > room:
            batches, size = [*batches, ""], text_tokens(line)
        batches[-1] += line
    # Only an import can be longer than this; its oldest turns are left to `search_threads`.
    for turns in batches[-MOST_REQUESTS:]:
        earlier = summary and f"Summary of what came before:\n{summary}\n\n"
        summary = await model.ask(PROMPT.format(summary=earlier, turns=turns))
        if not summary:
            raise ChatbotError("The model wrote nothing.")
    return clip(summary, room // 2)
