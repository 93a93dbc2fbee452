"""A stream of chunks becomes one well-formed message, whatever the server's habits."""

import json
import re
import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall, ToolCallChunk
from langchain_core.messages.ai import add_ai_message_chunks

from chatbot.events import Reasoning, Retracted, Text
from chatbot.models.failures import Withheld
from chatbot.models.habits import Habits
from chatbot.models.messages import notes
from chatbot.models.thinking import CLOSE, Thinking
from chatbot.text import storable

Piece = Text | Reasoning | Retracted
UNOPENED = "thinks with no opening tag"
OWN_FIELDS = ("reasoning_content", "reasoning", "thinking", "details", "signatures")
READ_BY_LANGCHAIN = ("model_provider", "output_version", "id")
# For the providers whose signals LangChain does not normalise.
_SIGNALS = ("finish_reason", "stop_reason", "done_reason", "status")
_LENGTH_SIGNALS = {"length", "max_tokens", "incomplete", "model_context_window_exceeded"}


@dataclass
class _Call:
    id: str
    name: str
    arguments: str = ""

    def parsed(self) -> dict[str, Any] | None:
        # Strict, unlike LangChain's parser, which completes `{"amount": 24` and would run it.
        try:
            value = json.loads(self.arguments.strip() or "{}", strict=False)
        except ValueError:
            return None
        return value if isinstance(value, dict) else None

    def continues_with(self, part: ToolCallChunk) -> bool:
        if part["id"] and part["id"] == self.id and self.parsed() is None:
            return True
        if part["id"] and self.id and part["id"] != self.id:
            return False
        finished = self.arguments and self.parsed() is not None and part["args"] != ""
        unnumbered = not part["id"] and self.parsed() is not None
        return not part["name"] or (part["name"] == self.name and not (finished or unnumbered))


class Reply:
    def __init__(self, habits: Habits | None = None, question: str = "") -> None:
        self.begun = False
        self.charged: float | None = None  # US dollars, if the service says
        self._habits = habits
        self._chunks: list[AIMessageChunk] = []
        self._thinking = Thinking(bool(habits and UNOPENED in habits), CLOSE not in question)
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}

    def add(self, chunk: Any, last: bool = False) -> list[Piece]:
        """Returns the pieces that can be shown now."""
        self._chunks.append(chunk)
        self.charged = chunk.additional_kwargs.pop("cost", self.charged)
        for part in chunk.tool_call_chunks:
            call = self._open.get(part["index"])
            if call is None or ((part["name"] or part["id"]) and not call.continues_with(part)):
                call = self._open[part["index"]] = _Call(part["id"] or "", part["name"] or "")
                self._calls.append(call)
            call.arguments += part["args"] or ""
        pieces = self._thinking.feed(storable(chunk.text), last)
        if thought := _thought(chunk):
            pieces.insert(0, Reasoning(thought))
        self.begun = self.begun or bool(pieces)
        return pieces

    def end(self) -> list[Piece]:
        pieces = self.add(AIMessageChunk(content=""), last=True)
        if self._habits and self._thinking.closed_unopened:
            self._habits.add(UNOPENED)
        elif self._habits and UNOPENED in self._habits and not self._thinking.closed:
            self._habits.remove(UNOPENED)
        return pieces

    def message(self, used_ids: set[str], may_call: bool = True, service: str = "") -> AIMessage:
        whole = add_ai_message_chunks(*self._chunks)
        _raise_if_withheld(whole)
        cut_off = _is_cut_off(whole)
        ids_as_sent = [call.id for call in self._calls]
        calls, broken = self._tool_calls(used_ids, cut_off) if may_call else ([], [])
        counts = [chunk.usage_metadata for chunk in self._chunks if chunk.usage_metadata]
        message = AIMessage(
            "".join(self._thinking.answer),
            id=uuid.uuid4().hex,
            tool_calls=calls,
            usage_metadata=_highest(counts) or None,
        )
        notes(message).update({"cut_off": cut_off and not calls, "broken": broken})
        if (cited := notes(whole).get("cited")) is not None:
            notes(message).update({"cited": cited, "sources": cited})
        unchanged = not (broken or cut_off) and ids_as_sent == [call["id"] for call in calls]
        if native := _native(whole, with_blocks=unchanged):
            notes(message)["native"] = native | {"from": service}
        return message

    def _tool_calls(self, used_ids: set[str], cut_off: bool) -> tuple[list[ToolCall], list[str]]:
        """Each with an id of its own, and the ids of those whose arguments cannot be read."""
        calls, broken = [], []
        for call in self._calls:
            if not call.id or call.id in used_ids:
                call.id = new_call_id()
            used_ids.add(call.id)
            arguments = call.parsed()
            if arguments is None or (cut_off and not call.arguments):
                broken.append(call.id)
            calls.append(ToolCall(id=call.id, name=call.name or "unnamed", args=arguments or {}))
        return calls, broken


def new_call_id() -> str:
    return f"call_{uuid.uuid4().hex[:20]}"


def _blocks(message: AIMessageChunk) -> list[dict[str, Any]]:
    content = [] if isinstance(message.content, str) else message.content
    return [block for block in content if isinstance(block, dict)]


def _raise_if_withheld(whole: AIMessageChunk) -> None:
    ending = str(whole.response_metadata.get("normalized_finish_reason"))
    refusals = [block for block in _blocks(whole) if block["type"] == "refusal"]
    if refusals or re.search("refusal|content_filter", ending):
        details = whole.response_metadata.get("stop_details") or {}
        why = refusals[0].get("refusal") if refusals else details.get("explanation")
        raise Withheld(f"The provider would not answer ({why or ending}).")


def _is_cut_off(whole: AIMessageChunk) -> bool:
    about = whole.response_metadata
    # A server may repeat its signal, and the chunks' texts are then joined.
    normalised = re.search("length|context_exceeded", str(about.get("normalized_finish_reason")))
    return bool(normalised) or any(about.get(key) in _LENGTH_SIGNALS for key in _SIGNALS)


def _native(whole: AIMessageChunk, with_blocks: bool) -> dict[str, Any]:
    """The reasoning as its provider wants it back. Signed blocks fit only an unchanged reply."""
    own = {name: value for name, value in whole.additional_kwargs.items() if name in OWN_FIELDS}
    native: dict[str, Any] = {"additional_kwargs": own} if own else {}
    if with_blocks and any(re.search("think|reason", block["type"]) for block in _blocks(whole)):
        about = {k: v for k, v in whole.response_metadata.items() if k in READ_BY_LANGCHAIN}
        native |= {"content": whole.content, "response_metadata": about}
    return native


def _thought(chunk: AIMessageChunk) -> str:
    """From a field of its own, Anthropic's block, or the summary in one of Responses."""
    for name in OWN_FIELDS[:3]:
        if isinstance(text := chunk.additional_kwargs.get(name), str):
            return text
    return "".join(
        (block.get("thinking") or "") + "".join(part["text"] for part in block.get("summary") or [])
        for block in _blocks(chunk)
    )


def _highest(counts: list[Any]) -> Any:
    """Some servers send a running count with every chunk, and others each count once."""
    highest = {}
    for name in {name for count in counts for name in count}:
        values = [count[name] for count in counts if count.get(name) is not None] or [0]
        highest[name] = _highest(values) if isinstance(values[0], dict) else max(values)
    return highest


def as_chunk(piece: Piece | AIMessage) -> AIMessageChunk:
    """For LangChain's streaming. The whole message comes last, and adds all but its text."""
    if isinstance(piece, Text):
        return AIMessageChunk(content=piece.text)
    if isinstance(piece, Retracted):
        return AIMessageChunk(content="")
    if isinstance(piece, Reasoning):
        return AIMessageChunk(content="", additional_kwargs={"reasoning": piece.text})
    return AIMessageChunk(
        content="",
        tool_calls=piece.tool_calls,
        usage_metadata=piece.usage_metadata,
        response_metadata=piece.response_metadata,
        chunk_position="last",
    )
