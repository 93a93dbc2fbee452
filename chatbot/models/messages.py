"""Reading and adjusting the messages of a request."""

import re
from collections.abc import Sequence

from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage

from chatbot.text import is_follow_up, paragraphs

_PLEASANTRY = re.compile(r"(?i)(\W*\b(hi|hello|thanks|thank you|ok|okay|great|good|bye)\b)+\W*")


def said(message: BaseMessage) -> str:
    """The user's own words in a message, without what was attached or piped in."""
    return str(message.response_metadata.get("typed", message.text))


def turn_start(messages: Sequence[AnyMessage]) -> int:
    """The position of the user's latest message."""
    backwards = range(len(messages) - 1, -1, -1)
    return next((at for at in backwards if isinstance(messages[at], HumanMessage)), 0)


def this_turn(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    return messages[turn_start(messages) :]


def standalone_question(messages: Sequence[AnyMessage]) -> str:
    """What to look up: a follow-up such as "and the second one?" with the questions before it."""
    told = [said(message) for message in messages if isinstance(message, HumanMessage)]
    if _PLEASANTRY.fullmatch(told[-1]):
        return ""
    *earlier, query = told[-3:]
    first = query
    while earlier and is_follow_up(first):
        query = f"{(first := earlier.pop()[:200])} {query}"
    return query


def with_text(message: AnyMessage, before: str = "", after: str = "") -> AnyMessage:
    """A copy for one request. The history keeps the message as it was."""
    if isinstance(message.content, list):
        blocks = [
            {"type": "text", "text": before},
            *message.content,
            {"type": "text", "text": after},
        ]
        content = [block for block in blocks if isinstance(block, str) or block.get("text") != ""]
        return message.model_copy(update={"content": content})
    return message.model_copy(update={"content": paragraphs(before, message.content, after)})


def text_only(message: AnyMessage) -> AnyMessage:
    """Without its images, or a provider's own blocks."""
    if isinstance(message.content, str) and not message.additional_kwargs:
        return message
    return message.model_copy(update={"content": str(message.text), "additional_kwargs": {}})
