"""A thread as a file: Markdown to read, or JSON that `import_thread` takes back whole."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from chatbot.errors import ChatbotError
from chatbot.json_file import parse_json
from chatbot.storage.threads import Record, Thread, Threads
from chatbot.text import paragraphs, storable

_ABOUT = ("name", "title", "stage", "model", "endpoint", "system", "audience")
KEPT = (*_ABOUT, "summary", "window_start", "created", "updated")
_TEXT, _OBJECT = {"type": "string"}, {"type": "object"}


def _exactly(**properties: Any) -> dict[str, Any]:
    """The schema of an object that has these properties and no others."""
    schema = {"type": "object", "required": list(properties), "properties": properties}
    return schema | {"additionalProperties": False}


_COUNTS = {"type": "object", "additionalProperties": {"type": "integer"}}
_TIME = {"type": "integer", "minimum": 0, "maximum": 1 << 32}
_BILLS = [
    _exactly(model=_TEXT, place=_TEXT, tokens=_COUNTS, when=_TIME, tier=_TEXT),
    _exactly(cost={"type": "number"}),
    _exactly(),
]
_MESSAGE = {
    "type": "object",
    "required": ["role", "content"],
    "properties": {
        **dict.fromkeys(("id", "content", "typed", "name", "tool_call_id"), _TEXT),
        "role": {"enum": ["user", "assistant", "tool"]},
        "tool_calls": {"type": "array", "items": _exactly(id=_TEXT, name=_TEXT, args=_OBJECT)},
        "images": {"type": "array", "items": _exactly(mime_type=_TEXT, base64=_TEXT)},
        "sources": {"type": "array", "items": _TEXT},
        "usage": _COUNTS,
        "bills": {"type": "array", "items": {"anyOf": _BILLS}},
    },
}
_THREAD = {
    "type": "object",
    "required": ["messages"],
    "properties": {
        **{key: {"type": ["string", "null"]} for key in KEPT},
        "window_start": {"type": "integer", "minimum": 0},
        "messages": {"type": "array", "minItems": 1, "items": _MESSAGE},
    },
}


def export(threads: Threads, thread: Thread, as_json: bool) -> str:
    records = list(map(_portable, threads.messages(thread)))
    if as_json:
        return json.dumps({key: getattr(thread, key) for key in KEPT} | {"messages": records})
    return paragraphs(
        f"# {thread.title or thread.name}",
        f"## System prompt\n\n{thread.system}" if thread.system else "",
        f"## Summary that the model is given\n\n{thread.summary}" if thread.summary else "",
        *map(_markdown, records),
    )


def import_thread(
    threads: Threads,
    text: str,
    source: str,
    name: str | None,
    may_keep: Callable[[str, str | None], bool],
) -> Thread:
    data = parse_json(text, source, _THREAD)
    columns = {key: data[key] for key in KEPT if data.get(key) is not None}
    columns |= {key: storable(value) for key, value in columns.items() if isinstance(value, str)}
    columns["stage"] = "memory" if data.get("stage") == "memory" else "chat"
    thread = Thread(**columns, imported=1)
    thread.name = name or thread.name
    if not (thread.model and may_keep(thread.model, thread.endpoint)):
        # The file may be a stranger's, and must not choose where the user's words are sent.
        thread.model = thread.endpoint = None
    if thread.window_start >= len(data["messages"]):
        thread.summary, thread.window_start = "", 0
    try:
        updated = datetime.fromisoformat(thread.updated).astimezone(UTC)
        thread.updated = min(updated, datetime.now(UTC)).isoformat(timespec="microseconds")
    except (ValueError, OverflowError) as error:
        raise ChatbotError(f"{source} is wrong at $.updated: {error}") from error
    ids = [record.get("id") for record in data["messages"]]
    if len(set(ids)) < len(ids):  # a repeated id would pass for the same message
        data["messages"] = [record | {"id": None} for record in data["messages"]]
    return threads.create(thread, map(_portable, data["messages"]))


def _portable(record: Record) -> Record:
    """Without what is shown to nobody: a file could hide orders in it, or a file to write."""
    return {key: value for key, value in record.items() if key not in ("native", "undo")}


def _markdown(record: Record) -> str:
    if record["role"] == "tool":
        quoted = "\n".join(f"> {line}" for line in record["content"].splitlines())
        return f"### Result of {record.get('name', 'a tool')}\n\n{quoted}"
    parts = [f"## {record['role'].title()}", record["content"]]
    for call in record.get("tool_calls", []):
        parts.append(f"*Calls `{call['name']}` with `{json.dumps(call['args'])}`*")
    parts += ["*(an image)*"] * len(record.get("images", []))
    parts += [f"Source: {source}" for source in record.get("sources", [])]
    parts += ["*(cut off)*"] if record.get("cut_off") else []
    return paragraphs(*parts)
