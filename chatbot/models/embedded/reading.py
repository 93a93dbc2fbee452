"""Giving a small model its material: checked for the answer first, and in parts if it is long."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage, ToolMessage

from chatbot.background import in_thread
from chatbot.events import Progress, Status, report
from chatbot.models.embedded.prompt import (
    LONG_ATTACHMENT,
    RELATED,
    Turns,
    attachments,
    inert,
    request,
    told,
)
from chatbot.models.embeddings import Embedder
from chatbot.models.messages import notes, replies, said, this_turn
from chatbot.models.tokens import clip
from chatbot.storage.passages import split
from chatbot.storage.picking import nearest, pick
from chatbot.text import paragraphs

MATERIAL_CHARACTERS = 1_600
PART_CHARACTERS = 4_000
# Chances of a yes. Within the conversation the question is cheap, since the answer needs the same
# reading, but the model leans to yes there. Between the first two it is asked again on its own.
SURELY_NOT, SURELY, LIKELY_ALONE = 0.15, 0.97, 0.65
CHECK = "Does the text above state the answer to this question? Answer only Yes or No."
ANSWER = "Answer me in a full sentence from the text above, in the language of my question."
USE_RESULT = "Answer me in one sentence, with the result exactly as the tool gave it."
ACKNOWLEDGE = "(If I have asked for nothing, reply in one short sentence.)"
WHOLE = """\
Request: {request}

Does this request ask for a summary or an overview of a whole text, rather than for one detail? \
Answer only Yes or No."""
PART = "{text}\n\nSummarise the text above in at most three sentences. Add nothing to it."


@dataclass(frozen=True)
class NotStated:
    """The material lacks the answer."""

    text: str  # what to say; empty if the conversation itself has the answer


@dataclass
class Reader:
    embedder: Embedder
    chance_of_yes: Callable[[Turns], Awaitable[float]]
    chance_aside: Callable[[Turns], Awaitable[float]]  # keeps what it has read of the conversation
    write: Callable[[str], Awaitable[str]]

    async def prepare(self, messages: Sequence[BaseMessage], turns: Turns) -> Turns | NotStated:
        """`turns`, with this turn's material before the user's message."""
        turn = this_turn(messages)
        question, files = turn[0], attachments(turn[0])
        results = [m for m in turn if isinstance(m, ToolMessage) and m.status != "error"]
        noted = any(notes(m).get("quiet") for m in results)
        results = [m for m in results if not notes(m).get("quiet")]
        found = [m for m in (question, *results) if "sources" in notes(m)]
        calls = {call["id"]: call for reply in replies(turn) for call in reply.tool_calls}
        computed = [
            f"{m.name}({', '.join(map(str, call['args'].values()))}) gave: {clip(m.text, 600)}"
            for m in results
            if m not in found and (call := calls[m.tool_call_id])
        ]
        sources = [source for m in found for source in notes(m)["sources"]]
        texts = [notes(m).get("material", m.text) for m in found]
        *earlier, last = turns

        def asking(material: str, task: str) -> Turns:
            return [*earlier, {"role": "user", "content": inert(paragraphs(material, task))}]

        async def not_stated(text: str) -> NotStated:
            own = await in_thread(nearest, told(messages), said(question), self.embedder, RELATED)
            material = paragraphs(*own[:4], f"Question: {said(question)}")
            if results and own and await self._states_the_answer(asking(material, CHECK)):
                return NotStated("")
            return NotStated(text)

        if found and not (sources or computed):
            return await not_stated(texts[0])
        texts = [text for m, text in zip(found, texts, strict=True) if notes(m)["sources"]]
        if len(files) > LONG_ATTACHMENT:
            texts, sources = [*texts, files], [*sources, "the attachment"]
        if not texts and computed:
            return asking(paragraphs(last["content"], *computed), USE_RESULT)
        if not texts:
            return asking(last["content"], ACKNOWLEDGE) if noted else turns
        whole = paragraphs(*texts)
        is_one_text = len(set(sources)) == 1 and len(whole) > MATERIAL_CHARACTERS
        if is_one_text and (not said(question) or await self._asks_for_whole(said(question))):
            return asking(await self._condensed(whole), request(question) or "Summarise this.")
        report(Progress("reading what was found"))
        parts = [part for text in texts for part in notes_or_passages(rows_as_lines(text))]
        best = await in_thread(pick, parts, said(question), MATERIAL_CHARACTERS, self.embedder)
        material = paragraphs(*computed, *best, f"Question: {request(question)}")
        if not computed and not await self._states_the_answer(asking(material, CHECK)):
            return await not_stated(
                f"I did not find that stated. The nearest source is {sources[0]}."
            )
        return asking(material, ANSWER)

    async def _states_the_answer(self, check: Turns) -> bool:
        chance = await self.chance_of_yes(check)
        if SURELY_NOT < chance < SURELY:
            return await self.chance_aside(check[-1:]) > LIKELY_ALONE
        return chance >= SURELY

    async def _asks_for_whole(self, words: str) -> bool:
        asked = inert(WHOLE.format(request=words[:400]))
        return await self.chance_aside([{"role": "user", "content": asked}]) > 0.5

    async def _condensed(self, text: str) -> str:
        while len(text) > LONG_ATTACHMENT:
            parts, summaries = split(text, PART_CHARACTERS), []
            report(Status(f"summarising the text in {len(parts)} parts"))
            for number, part in enumerate(parts, 1):
                report(Progress(f"reading part {number} of {len(parts)}"))
                summaries.append(await self.write(inert(PART.format(text=part))))
            text = paragraphs(*summaries)
        return text


def notes_or_passages(text: str) -> list[str]:
    """A search's labelled passages stay whole, so that a table keeps its header."""
    return [
        part for passage in re.split(r"\n\n(?=\[[^\n]*\].*\n)", text) for part in split(passage)
    ]


def rows_as_lines(text: str) -> str:
    """A small model miscounts a table's columns, so each cell gets its column's name."""

    def cells(row: str) -> list[str]:
        return [cell.strip() for cell in row.strip().strip("|").split("|")]

    def named(table: re.Match[str]) -> str:
        rows = [zip(cells(table[1]), cells(row), strict=False) for row in table[2].splitlines()]
        return "".join("; ".join(map(": ".join, row)) + "\n" for row in rows)

    return re.sub(r"(?m)^(\|.*)\n\|[-:| ]+\n((?:\|.*\n?)+)", named, text)
