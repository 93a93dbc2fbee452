"""A request becomes the few plain messages that a small model can read quickly and well."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from chatbot.models.embeddings import Embedder
from chatbot.models.messages import notes, said
from chatbot.storage.picking import nearest, pick
from chatbot.text import URL, sentences, statements, today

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
    if "material" in notes(messages[-1]):
        material = notes(messages[-1])["material"]
        messages = [*messages[:-1], HumanMessage(said(messages[-1]))]
    typed = [said(message) for message in messages if isinstance(message, HumanMessage)]
    system = notes(messages[0])
    summary = [s.removeprefix("User: ") for s in sentences(system.get("summary", ""))]
    facts = [*system.get("facts", []), *summary]
    # What was told in this thread counts from its own place on, not from the start.
    known = [fact for fact in facts if not any(fact in text for text in typed)]
    for message in messages:
        if isinstance(message, SystemMessage):
            turns.append(("system", system.get("instructions", message.text)))
        elif isinstance(message, HumanMessage):
            lately = " ".join(text for _, text in turns[-4:])
            near = nearest(known, said(message), embedder, NOTE_SIMILARITY)[:2]
            # In the order in which they were told, so that a correction comes last.
            reminders = [
                f"{n.rstrip('.!')}." for n in sorted(near, key=known.index) if n not in lately
            ]
            if re.search(r"(?i)\b(date|day is|year is|month is)\b", said(message)):
                reminders.append(today())
            turns.append(("user", " ".join([*reminders, _untagged(message.text)])))
            known += statements(said(message))
        elif isinstance(message, AIMessage) and not message.tool_calls:
            turns.append(("assistant", message.text))
    if material:
        lines = [line[:400] for line in sentences(material) if not URL.fullmatch(line)]
        found = "\n".join(pick(lines, typed[-1], RESULT_CHARACTERS, embedder))
        asked = f"Information:\n{found}\n\nAnswer briefly from this information: {typed[-1][:300]}"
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
