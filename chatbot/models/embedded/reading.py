"""Giving a small model its material: checked for the answer first, and in parts if it is long."""

import os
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
    user_statements,
)
from chatbot.models.messages import notes, replies, said, this_turn
from chatbot.models.tokens import clip
from chatbot.readers.splitting import TABLE, split
from chatbot.storage.index import Embedder
from chatbot.storage.picking import nearest, pick
from chatbot.text import paragraphs

# Little and near: it reads slowly, and overlooks an answer that stands among much else.
MATERIAL_CHARACTERS, PIECE_CHARACTERS = 900, 300
PART_CHARACTERS = 4_000
# Chances of a yes. The model is unsure whether a text has an answer, and sure about a given one.
UNLIKELY, SURELY = 0.25, 0.9
DRAFT_TOKENS, SUMMARY_TOKENS = 32, 120
CHECK = "Does the text above state the answer to this question? Answer only Yes or No."
VERIFY = """\
Proposed answer: {draft}

Is the proposed answer correct according to the text above? Answer only Yes or No."""
# Asked about the subject instead, it takes a server's password for general computer knowledge.
IS_GENERAL = """\
A stranger, of whose life, work and computers you know nothing, asks you: {request}

Can you know the true answer? Answer only Yes or No."""
IS_TASK = """\
Is the message below a job to do, such as working on files or writing a text, and not a request to \
look up a fact? Answer only Yes or No.

Message: {request}"""
ANSWER = """\
Answer me from the text above in a full sentence, in the language of my question, as my assistant \
would."""
USE_RESULT = "Answer me in one sentence, with the result exactly as the tool gave it."
ACKNOWLEDGE = "(If I have asked for nothing, acknowledge this kindly in a few words.)"
WHOLE = """\
Request: {request}

Does this request ask for a summary or an overview of a whole text, rather than for one detail? \
Answer only Yes or No."""
PART = "{text}\n\nSummarise the text above in at most three sentences. Add nothing to it."


@dataclass(frozen=True)
class Reading:
    turns: Turns  # to answer; none if `text` is the whole reply
    text: str = ""
    cited: list[str] | None = None  # the sources that the answer rests on, unless it is all


@dataclass
class Reader:
    embedder: Embedder
    chance_of_yes: Callable[[Turns], Awaitable[float]]
    chance_aside: Callable[[Turns], Awaitable[float]]  # keeps what it has read of the conversation
    write: Callable[[Turns, int], Awaitable[str]]

    async def prepare(
        self, messages: Sequence[BaseMessage], turns: Turns, guessed: bool = False
    ) -> Reading:
        """`turns`, with this turn's material. A `guessed` search may have been needless."""
        turn = this_turn(messages)
        question, files = turn[0], attachments(turn[0])
        results = [m for m in turn if isinstance(m, ToolMessage) and m.status != "error"]
        found = [m for m in (question, *results) if "sources" in notes(m)]
        computed = _computed(turn, [m for m in results if m not in found])
        sources = [source for m in found for source in notes(m)["sources"]]
        texts = [notes(m).get("material", m.text) for m in found if notes(m)["sources"]]
        if found and not (sources or computed):
            nothing = notes(found[0]).get("material", found[0].text)
            return await self._without_material(messages, turns, nothing, guessed)
        if len(files) > LONG_ATTACHMENT:
            texts, sources = [*texts, files], [*sources, "the attachment"]
        if not texts:
            task = USE_RESULT if computed else ACKNOWLEDGE
            return Reading(
                _asking(turns, turns[-1]["content"], *computed, task) if results else turns
            )
        whole = paragraphs(*texts)
        is_one_text = len(set(sources)) == 1 and len(whole) > 2 * MATERIAL_CHARACTERS
        if is_one_text and (not said(question) or await self._is(WHOLE, said(question))):
            task = request(question) or "Summarise this."
            return Reading(_asking(turns, await self._condensed(whole), task))
        report(Progress("reading what was found"))
        parts = [piece for text in texts for piece in pieces(rows_as_lines(text))]
        best = await in_thread(pick, parts, said(question), MATERIAL_CHARACTERS, self.embedder)
        material = paragraphs(*computed, *best, f"Question: {request(question)}")
        if computed or await self._states_the_answer(turns, material):
            return Reading(_asking(turns, material, ANSWER), cited=_cited(sources, parts, best))
        nothing = f"I did not find that stated. The nearest source is {sources[0]}."
        return await self._without_material(messages, turns, nothing, guessed)

    async def _without_material(
        self, messages: Sequence[BaseMessage], turns: Turns, nothing: str, guessed: bool
    ) -> Reading:
        """After a tool's search, the user's own words or general knowledge may still answer."""
        question, *later = this_turn(messages)
        own = await in_thread(
            nearest, user_statements(messages), said(question), self.embedder, RELATED
        )
        material = paragraphs(*own[:4], f"Question: {said(question)}")
        if later and own and await self._states_the_answer(turns, material):
            return Reading(turns, cited=[])
        if guessed and await self._needs_no_notes(said(question)):
            report(Status("not in your documents; answering from general knowledge"))
            return Reading(turns, cited=[])
        return Reading([], nothing, cited=[])

    async def _states_the_answer(self, turns: Turns, material: str) -> bool:
        """The requests begin with the same material, which is therefore read only once."""
        if await self.chance_of_yes(_asking(turns, material, CHECK)) < UNLIKELY:
            return False
        draft = await self.write(_asking(turns, material, ANSWER), DRAFT_TOKENS)
        if not all(number in _digits(material) for number in re.findall(r"\d{3,}", _digits(draft))):
            return False
        verify = _asking(turns, material, VERIFY.format(draft=draft))
        return await self.chance_of_yes(verify) > SURELY

    async def _needs_no_notes(self, words: str) -> bool:
        return await self._is(IS_GENERAL, words) or await self._is(IS_TASK, words, UNLIKELY)

    async def _is(self, question: str, words: str, least: float = 0.5) -> bool:
        return await self.chance_aside(_asking([], question.format(request=words[:400]))) > least

    async def _condensed(self, text: str) -> str:
        while len(text) > LONG_ATTACHMENT:
            parts, summaries = split(text, PART_CHARACTERS), []
            report(Status(f"summarising the text in {len(parts)} parts"))
            for number, part in enumerate(parts, 1):
                report(Progress(f"reading part {number} of {len(parts)}"))
                summaries.append(
                    await self.write(_asking([], PART.format(text=part)), SUMMARY_TOKENS)
                )
            text = paragraphs(*summaries)
        return text


def _asking(turns: Turns, *parts: str) -> Turns:
    """With these parts in place of the user's last message."""
    return [*turns[:-1], {"role": "user", "content": inert(paragraphs(*parts))}]


def _computed(turn: Sequence[BaseMessage], results: Sequence[ToolMessage]) -> list[str]:
    calls = {call["id"]: call["args"] for reply in replies(turn) for call in reply.tool_calls}
    return [
        f"{m.name}({', '.join(map(str, calls[m.tool_call_id].values()))}) gave: {clip(m.text, 600)}"
        for m in results
        if not notes(m).get("quiet")
    ]


def _cited(sources: Sequence[str], parts: Sequence[str], shown: Sequence[str]) -> list[str]:
    """Without those of which the model is shown nothing. A label is the end of its source."""

    def labels(pieces: Sequence[str]) -> set[str]:
        return {label[1] for piece in pieces if (label := re.match(r"\[(.*)\]", piece))}

    unread = tuple(os.sep + label for label in labels(parts) - labels(shown))
    return [source for source in sources if not (os.sep + source).endswith(unread)]


def _digits(text: str) -> str:
    """Without the marks inside numbers, which each language writes in its own way."""
    return re.sub(r"(?<=\d)[.,](?=\d)", "", text)


def pieces(text: str) -> list[str]:
    """A few lines or sentences each, under the label of the passage that they are from."""
    found = []
    for passage in re.split(r"\n\n(?=\[[^\n]*\].*\n)", text):
        label = re.match(r"(\[[^\n]*\].*\n)(?:#.*\n+)?", passage)
        heading, body = (label[1], passage[label.end() :]) if label else ("", passage)
        found += [heading + piece for piece in split(body, PIECE_CHARACTERS)]
    return found


def rows_as_lines(text: str) -> str:
    """A small model miscounts a table's columns, so each cell gets its column's name."""

    def cells(row: str) -> list[str]:
        return [cell.strip() for cell in row.strip().strip("|").split("|")]

    def named(table: re.Match[str]) -> str:
        names = cells(table[1].partition("\n")[0])
        rows = [zip(names, cells(row), strict=False) for row in table[2].splitlines()]
        return "".join("; ".join(map(": ".join, row)) + "\n" for row in rows)

    return TABLE.sub(named, text)
