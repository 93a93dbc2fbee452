"""A request becomes the few plain messages that a small model can read quickly and well."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from chatbot.models.history import NO_ANSWER
from chatbot.models.messages import notes, said
from chatbot.readers.attachments import attached
from chatbot.storage.index import Embedder
from chatbot.storage.picking import nearest
from chatbot.text import paragraphs, sentences, statements, today

Turns = list[dict[str, str]]
LONG_ATTACHMENT = 6_000  # characters; a longer one is not read in one go
LATEST_FACTS = 8  # in view for every message; older ones only when they bear on it
RELATED = 0.25  # the similarity from which a fact bears on a message


def inert(text: str) -> str:
    """llama.cpp would read a `<|im_end|>` in a page or a message as the end of the turn."""
    return text.replace("<|", "<\u200b|")


def attachments(message: BaseMessage) -> str:
    """Shown a file between tags, it would copy the file instead of working on it."""
    files = attached(message.text) if "typed" in notes(message) else []
    return paragraphs(*(f"Text of {name}:\n{text}" for name, text in files))


def request(message: BaseMessage) -> str:
    """All that the user asks for: their words, and what the program has added after them."""
    if words := said(message):
        return message.text[message.text.rfind(words) :]
    return message.text.rpartition("</attachment>")[2].strip()


def user_statements(messages: Sequence[BaseMessage]) -> list[str]:
    """What the user has stated, in this thread or as a lasting fact."""
    facts = [fact for message in messages[:1] for fact in notes(message).get("facts", [])]
    typed = [said(message) for message in messages if isinstance(message, HumanMessage)]
    return [*facts, *(statement for text in typed for statement in statements(text))]


def _as_sentences(facts: Sequence[str]) -> str:
    return " ".join(f"{fact.rstrip('.!')}." for fact in facts)


def plain(messages: Sequence[BaseMessage], embedder: Embedder, template: str) -> Turns:
    """Without tool calls and their results: the answers that followed them say enough.

    Each message is the same in every later request, which keeps the model's cache.
    """
    typed = [said(message) for message in messages if isinstance(message, HumanMessage)]
    turns: list[tuple[str, str]] = []
    known: list[str] = []
    system = ""
    for message in messages:
        if isinstance(message, SystemMessage):
            parts = notes(message)
            summary = [line.removeprefix("User: ") for line in sentences(parts.get("summary", ""))]
            # What was told in this thread counts from its own place on, not from the start.
            facts = [f for f in parts.get("facts", []) if not any(f in text for text in typed)]
            known = [*facts, *summary]
            system = message.text
            if "facts" in parts:
                latest = _as_sentences(facts[-LATEST_FACTS:])
                latest = latest and f"The user has told you, oldest first: {latest}"
                system = paragraphs(parts["instructions"], latest)
            if today() in message.text:  # first, or it would bring the date up unasked
                system = paragraphs(today(), system.replace(today(), "").strip())
        elif isinstance(message, HumanMessage):
            files = attachments(message)
            files = "(a long attachment)" if len(files) > LONG_ATTACHMENT else files
            near = nearest(known, said(message), embedder, RELATED)[:3]
            # In the order in which they were told, so that a correction comes last.
            about = _as_sentences(sorted(near, key=known.index))
            about = about and f"(Keep in mind what I told you before: {about})"
            turns.append(("user", paragraphs(files, request(message), about)))
        elif isinstance(message, AIMessage) and message.text == NO_ANSWER:
            del turns[-1:]  # it would take that for the way to answer
        elif isinstance(message, AIMessage) and not message.tool_calls:
            turns.append(("assistant", message.text))
    if "/system_override" in template:  # such a template takes orders from the system message
        system = re.sub(r"/(?=(no_)?think)", "/\u200b", system) + " /system_override"
    turns = [("system", system), *turns] if system else turns
    return [{"role": role, "content": inert(text)} for role, text in turns]
