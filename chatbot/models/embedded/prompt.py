"""A request becomes the few plain messages that a small model can read quickly and well."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from chatbot.errors import ChatbotError
from chatbot.models.embeddings import Embedder
from chatbot.models.messages import said
from chatbot.text import URL, sentences, statements, stems, today

RESULT_CHARACTERS = 900
NOTE_SIMILARITY = 0.2


def inert(text: str) -> str:
    """llama.cpp would read a `<|im_end|>` in a page or a message as the end of the turn."""
    return text.replace("<|", "<\u200b|")


def plain(
    messages: Sequence[BaseMessage], embedder: Embedder, results: Sequence[ToolMessage] = ()
) -> list[dict[str, str]]:
    """Without earlier tool calls and results: the answers that followed them say enough.

    A small model overlooks what was said long ago, so a message is preceded by the user's earlier
    statements that bear on it. They are the same in every later request, which keeps the cache.
    """
    turns: list[tuple[str, str]] = []
    material = "\n\n".join(result.text for result in results)
    if "material" in (parts := messages[-1].response_metadata):
        material, messages = parts["material"], [*messages[:-1], HumanMessage(parts["question"])]
    told = [said(message) for message in messages if isinstance(message, HumanMessage)]
    given = messages[0].response_metadata
    summary = [s.removeprefix("User: ") for s in sentences(given.get("summary", ""))]
    facts = [*given.get("facts", []), *summary]
    # What was told in this thread counts from its own place on, not from the start.
    known = [fact for fact in facts if not any(fact in text for text in told)]
    for message in messages:
        if isinstance(message, SystemMessage):
            turns.append(("system", message.response_metadata.get("brief", message.text)))
        elif isinstance(message, HumanMessage):
            lately = " ".join(text for _, text in turns[-4:])
            near = _nearest(said(message), known, NOTE_SIMILARITY, embedder)[:2]
            # In the order in which they were told, so that a correction comes last.
            notes = [f"{n.rstrip('.!')}." for n in sorted(near, key=known.index) if n not in lately]
            if re.search(r"(?i)\b(date|day is|year is|month is)\b", said(message)):
                notes.append(today())
            turns.append(("user", " ".join([*notes, _untagged(message.text)])))
            known += statements(said(message))
        elif isinstance(message, AIMessage) and not message.tool_calls:
            turns.append(("assistant", message.text))
    if material:
        found = best_passages(told[-1], material, embedder)
        asked = f"Information:\n{found}\n\nAnswer briefly from this information: {told[-1][:300]}"
        turns[-1] = "user", f"{turns[-1][1]}\n\n{asked}"
    return [{"role": role, "content": inert(text)} for role, text in turns]


def _untagged(text: str) -> str:
    """Shown a file between tags, it would copy the file instead of working on it."""
    files, closed, typed = text.rpartition("\n</attachment>")
    if not closed:
        return text
    files = re.sub(r'(?m)^<attachment name="(.*)">$', r"Here is the text of \1:\n", files)
    task = typed and f"\n\nDo this with the text above: {typed.strip()}"
    return files.replace("\n</attachment>", "") + task


def best_passages(question: str, text: str, embedder: Embedder) -> str:
    """The sentences nearest to the question, in their order: every token read costs time."""
    lines = [line[:400] for line in dict.fromkeys(sentences(text)) if not URL.fullmatch(line)]
    if sum(map(len, lines)) <= RESULT_CHARACTERS:
        return "\n".join(lines)
    wanted = stems(question)
    likely = sorted(lines, key=lambda line: -len(wanted & stems(line)))[:60]
    chosen, room = set(), RESULT_CHARACTERS
    for line in _nearest(question, likely, -1, embedder):
        if (room := room - len(line)) < 0:
            break
        chosen.add(line)
    return "\n".join(line for line in lines if line in chosen)


@lru_cache(maxsize=2048)
def _vector(embedder: Embedder, text: str) -> Any:
    return embedder.embed([text])[0]


def _nearest(question: str, texts: Sequence[str], least: float, embedder: Embedder) -> list[str]:
    wanted = stems(question)
    scores = [len(wanted & stems(text)) / max(1, len(wanted)) for text in texts]
    with suppress(ChatbotError):  # without embeddings, shared words decide
        if texts:
            scores = [_vector(embedder, text) @ _vector(embedder, question) for text in texts]
    return [
        text
        for score, text in sorted(zip(scores, texts, strict=True), reverse=True)
        if score >= least
    ]
