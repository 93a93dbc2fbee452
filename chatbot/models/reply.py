"""A stream of chunks becomes one well-formed message, whatever the server's habits."""

import json
import re
import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall, ToolCallChunk
from langchain_core.messages.ai import add_ai_message_chunks

from chatbot.events import Reasoning, Text
from chatbot.models.failures import Withheld
from chatbot.models.messages import notes
from chatbot.text import storable

OPEN, CLOSE = "<think>", "</think>"
# For the providers whose signals LangChain does not normalise.
_SIGNALS = ("finish_reason", "stop_reason", "done_reason", "status")
_LENGTH_SIGNALS = {"length", "max_tokens", "incomplete", "model_context_window_exceeded"}


class Thinking:
    """Tells leading `<think>` reasoning from the answer, even when a tag spans chunks."""

    def __init__(self) -> None:
        self._held = ""
        self._phase = "start"

    def feed(self, text: str, last: bool = False) -> list[Text | Reasoning]:
        text, self._held = self._held + text, ""
        if self._phase == "start":
            if text.lstrip().startswith(OPEN):
                self._phase, text = "thinking", text.lstrip().removeprefix(OPEN)
            elif OPEN.startswith(text.lstrip()) and not last:
                self._held = text
                return []
            else:
                self._phase = "answer"
        pieces: list[Text | Reasoning] = []
        if self._phase == "thinking":
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self._phase = "after"
            elif not last and (at := thought.rfind("<")) >= 0 and CLOSE.startswith(thought[at:]):
                thought, self._held = thought[:at], thought[at:]
            pieces.append(Reasoning(thought))
        if self._phase == "after" and (text := text.lstrip()):
            self._phase = "answer"
        return [piece for piece in [*pieces, Text(text)] if piece.text]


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
    def __init__(self) -> None:
        self.begun = False
        self._chunks: list[AIMessageChunk] = []
        self._text: list[str] = []
        self._thinking = Thinking()
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}

    def add(self, chunk: Any, last: bool = False) -> list[Text | Reasoning]:
        """Returns the pieces that can be shown now."""
        self._chunks.append(chunk)
        for part in chunk.tool_call_chunks:
            call = self._open.get(part["index"])
            if call is None or ((part["name"] or part["id"]) and not call.continues_with(part)):
                call = self._open[part["index"]] = _Call(part["id"] or "", part["name"] or "")
                self._calls.append(call)
            call.arguments += part["args"] or ""
        pieces = self._thinking.feed(storable(chunk.text), last)
        self._text += [piece.text for piece in pieces if isinstance(piece, Text)]
        if thought := chunk.additional_kwargs.get("reasoning_content"):
            pieces.insert(0, Reasoning(str(thought)))
        self.begun = self.begun or bool(pieces)
        return pieces

    def end(self) -> list[Text | Reasoning]:
        return self.add(AIMessageChunk(content=""), last=True)

    def message(self, used_ids: set[str], may_call: bool = True) -> AIMessage:
        whole = add_ai_message_chunks(*self._chunks)
        ending = str(whole.response_metadata.get("normalized_finish_reason"))
        blocks = whole.content if isinstance(whole.content, list) else []
        refusals = [b for b in blocks if isinstance(b, dict) and b["type"] == "refusal"]
        if refusals or re.search("refusal|content_filter", ending):
            details = whole.response_metadata.get("stop_details") or {}
            why = refusals[0].get("refusal") if refusals else details.get("explanation")
            raise Withheld(f"The provider would not answer ({why or ending}).")
        # A server may repeat its signal, and the chunks' texts are then joined.
        cut_off = bool(re.search("length|context_exceeded", ending)) or any(
            whole.response_metadata.get(key) in _LENGTH_SIGNALS for key in _SIGNALS
        )
        calls: list[ToolCall] = []
        broken: list[str] = []
        intact = True
        for call in self._calls if may_call else ():
            if not call.id or call.id in used_ids:
                call.id, intact = f"call_{uuid.uuid4().hex[:20]}", False
            used_ids.add(call.id)
            arguments = call.parsed()
            if arguments is None or (cut_off and not call.arguments):
                broken.append(call.id)
            calls.append(ToolCall(id=call.id, name=call.name or "unnamed", args=arguments or {}))
        message = AIMessage(
            "".join(self._text),
            id=uuid.uuid4().hex,
            tool_calls=calls,
            usage_metadata=whole.usage_metadata,
        )
        notes(message).update({"cut_off": cut_off and not calls, "broken": broken})
        if notes(whole).get("unsupported"):
            notes(message).update({"unsupported": True, "sources": []})
        if calls:
            kept = whole.additional_kwargs.keys() & {"reasoning_content", "extra_content"}
            native: dict[str, Any] = {
                "additional_kwargs": {k: whole.additional_kwargs[k] for k in kept}
            }
            if blocks and intact and not broken:
                native |= {"content": blocks, "response_metadata": whole.response_metadata}
            notes(message)["native"] = native
        return message


def as_chunk(piece: Text | Reasoning | AIMessage) -> AIMessageChunk:
    """For LangChain's streaming. The whole message comes last, and adds all but its text."""
    if isinstance(piece, Text):
        return AIMessageChunk(content=piece.text)
    if isinstance(piece, Reasoning):
        return AIMessageChunk(content="", additional_kwargs={"reasoning": piece.text})
    return AIMessageChunk(
        content="",
        tool_calls=piece.tool_calls,
        usage_metadata=piece.usage_metadata,
        response_metadata=piece.response_metadata,
        chunk_position="last",
    )
