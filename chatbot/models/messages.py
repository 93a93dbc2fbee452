"""Reading and adjusting the messages of a request."""

import re
from collections.abc import Sequence
from typing import Any, TypedDict, cast

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from chatbot.storage.facts import Fact
from chatbot.text import is_follow_up, paragraphs

NOTHING_FOUND = "Nothing relevant was found in the documents."
LATER_COUNTS = "Where two of these disagree, the one with the later date counts."
FACTS = """Facts that the user has told you about themselves, oldest first, each with its date. \
Where two disagree, the newer one wins:"""
_PLEASANTRY = re.compile(r"(?i)(\W*\b(hi|hello|thanks|thank you|ok|okay|great|good|bye)\b)+\W*")


class Notes(TypedDict, total=False):
    """What this program keeps on a message besides its text. No provider is sent any of it."""

    typed: str  # a user's message without its attachments
    material: str  # the passages that were put before a question
    sources: list[str]  # where a tool's result, or an answer's material, came from
    cited: list[str]  # of all that a turn has found, the sources that its answer rests on
    transient: bool  # a tool's result that is not kept after its turn
    quiet: bool  # a tool's result that the model need not read
    undo: dict[str, Any]  # how to take back the change that a tool made to a file
    usage: dict[str, int]
    cut_off: bool
    broken: list[str]  # the ids of the calls whose arguments could not be read
    native: dict[str, Any]  # a reply's reasoning in its provider's own form, and whom it is `from`
    overflow: tuple[str, str]  # a summary of turns that did not fit, and the id of their last
    instructions: str  # a system message's parts, for a model that reads only some
    facts: list[str]
    summary: str


def notes(message: BaseMessage) -> Notes:
    return cast(Notes, message.response_metadata)


def said(message: BaseMessage) -> str:
    """The user's own words in a message, without what was attached or piped in."""
    return notes(message).get("typed", str(message.text))


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """The position of the user's latest message."""
    backwards = range(len(messages) - 1, -1, -1)
    return next((at for at in backwards if isinstance(messages[at], HumanMessage)), 0)


def this_turn(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    return messages[turn_start(messages) :]


def replies(messages: Sequence[BaseMessage]) -> list[AIMessage]:
    return [message for message in messages if isinstance(message, AIMessage)]


def system_message(instructions: str, facts: Sequence[Fact] = (), summary: str = "") -> BaseMessage:
    """What changes least comes first, so that a provider's prompt cache keeps hitting."""
    known = "\n".join(f"{fact.id}. {fact.text} ({fact.day})" for fact in facts)
    earlier = summary and f"Summary of the conversation so far:\n{summary}"
    message = SystemMessage(paragraphs(instructions, known and f"{FACTS}\n{known}", earlier))
    notes(message).update(
        {"instructions": instructions, "facts": [fact.text for fact in facts], "summary": summary}
    )
    return message


def quote(passages: Sequence[Document]) -> str:
    """Passages as a model reads them, each under the short name of its source and its date."""
    labelled = [
        f"[{p.metadata.get('label', '')}] {p.metadata.get('day', '')}\n{p.page_content}"
        for p in passages
    ]
    several_days = len({p.metadata.get("day") for p in passages}) > 1
    return paragraphs(*labelled, LATER_COUNTS if several_days else "") or NOTHING_FOUND


def with_passages(question: BaseMessage, passages: Sequence[Document]) -> BaseMessage:
    message = with_text(question, before=f"{quote(passages)}\n\nThe question:")
    notes(message).update(
        {"material": quote(passages), "sources": [p.metadata.get("source", "") for p in passages]}
    )
    return message


def standalone_question(messages: Sequence[BaseMessage]) -> str:
    """What to look up: a follow-up such as "and the second one?" with the questions before it."""
    questions = [said(message) for message in messages if isinstance(message, HumanMessage)]
    if _PLEASANTRY.fullmatch(questions[-1]):
        return ""
    *earlier, query = questions[-3:]
    first = query
    while earlier and is_follow_up(first):
        first = earlier.pop()[:200]
        query = f"{first} {query}"
    return query


def with_text(message: BaseMessage, before: str = "", after: str = "") -> BaseMessage:
    """A copy for one request. The history keeps the message as it was."""
    content: Any = message.content
    if isinstance(content, list):
        blocks = [{"type": "text", "text": before}, *content, {"type": "text", "text": after}]
        content = [block for block in blocks if isinstance(block, str) or block.get("text") != ""]
    else:
        content = paragraphs(before, content, after)
    own = {"typed": said(message)} if isinstance(message, HumanMessage) else {}
    return message.model_copy(
        update={"content": content, "response_metadata": message.response_metadata | own}
    )


def text_only(message: BaseMessage) -> BaseMessage:
    """Without its images, or a provider's own blocks."""
    if isinstance(message.content, str) and not message.additional_kwargs:
        return message
    return message.model_copy(update={"content": str(message.text), "additional_kwargs": {}})
