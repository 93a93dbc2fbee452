"""A request becomes the few plain messages that a small model can read quickly and well."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from chatbot.errors import ChatbotError
from chatbot.models.embeddings import Embedder
from chatbot.text import URL, sentences, stems

RESULT_CHARACTERS = 900
NOTE_SIMILARITY, FACT_SIMILARITY = 0.35, 0.12


def said(message: BaseMessage) -> str:
    return str(message.response_metadata.get("typed", message.text))


def inert(text: str) -> str:
    """llama.cpp would read a `<|im_end|>` in a page or a message as the end of the turn."""
    return text.replace("<|", "<\u200b|")


def plain(messages: Sequence[BaseMessage]) -> list[dict[str, str]]:
    """Without tool calls and results: the answers that followed them say enough."""
    turns = []
    for message in messages:
        if isinstance(message, SystemMessage):
            turns.append(("system", message.response_metadata.get("brief", message.text)))
        elif isinstance(message, HumanMessage):
            turns.append(("user", message.text))
        elif isinstance(message, AIMessage) and not message.tool_calls:
            turns.append(("assistant", message.text))
    return [{"role": role, "content": inert(text)} for role, text in turns]


def for_answer(
    messages: Sequence[BaseMessage], results: Sequence[ToolMessage], embedder: Embedder
) -> list[dict[str, str]]:
    """The last message gains what bears on it. The rest stays as it is in the prompt cache."""
    turns = plain(messages)
    *earlier, question = [said(m) for m in messages if isinstance(m, HumanMessage)]
    if results:
        found = best_passages(question, "\n\n".join(result.text for result in results), embedder)
        added = (
            f"\n\nInformation:\n{found}\n\nAnswer briefly from this information: {question[:300]}"
        )
        turns[-1]["content"] += inert(added)
        return turns
    # It overlooks what was said long ago, unless that is repeated near the end.
    old = [text for text in earlier[:-2] if len(text) < 300 and not text.endswith("?")]
    notes = _nearest(
        question, messages[0].response_metadata.get("facts", []), FACT_SIMILARITY, embedder
    )
    notes = [note for note in notes if not any(note in text for text in [*earlier[-2:], question])]
    notes += [
        n
        for n in _nearest(question, old, NOTE_SIMILARITY, embedder)
        if not any(k in n for k in notes)
    ]
    before = "".join(f'I told you earlier: "{note}"\n' for note in notes[:2])
    if re.search(r"(?i)\b(date|day is|year is|month is)\b", question):
        before += f"Today is {date.today():%A, %d %B %Y}.\n"
    turns[-1]["content"] = inert(before) + turns[-1]["content"]
    return turns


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


def _nearest(question: str, texts: Sequence[str], least: float, embedder: Embedder) -> list[str]:
    wanted = stems(question)
    scores = [len(wanted & stems(text)) / max(1, len(wanted)) for text in texts]
    with suppress(ChatbotError):  # without embeddings, shared words decide
        if texts:
            vectors = embedder.embed([question, *texts])
            scores = list(vectors[1:] @ vectors[0])
    return [
        text
        for score, text in sorted(zip(scores, texts, strict=True), reverse=True)
        if score >= least
    ]
