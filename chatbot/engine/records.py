"""LangChain's messages and the transcript's records, each as the other."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from chatbot.models.messages import notes
from chatbot.storage.threads import Record

EXPIRED = "[This result is not kept. Call the tool again if you need it.]"


def from_record(record: Record) -> BaseMessage:
    content, message_id = record["content"], record.get("id")
    if record["role"] == "user":
        if images := [{"type": "image", **image} for image in record.get("images", [])]:
            content = [*images, {"type": "text", "text": content or "(see the image)"}]
        own = {"typed": record["typed"]} if "typed" in record else {}
        return HumanMessage(content, id=message_id, response_metadata=own)
    kept = {key: record[key] for key in ("sources", "usage", "cut_off", "native") if key in record}
    if record["role"] == "assistant":
        calls = record.get("tool_calls", [])
        return AIMessage(content, id=message_id, tool_calls=calls, response_metadata=kept)
    return ToolMessage(
        content,
        id=message_id,
        tool_call_id=record.get("tool_call_id", ""),
        name=record.get("name"),
        status="error" if record.get("failed") else "success",
        response_metadata=kept,
    )


def to_record(message: AIMessage | ToolMessage) -> Record:
    """In the form that every provider understands. What only one does is kept in `native`."""
    record: Record = {"id": message.id, "role": "assistant", "content": str(message.text)}
    details: dict[str, Any] = {
        key: notes(message).get(key) for key in ("sources", "usage", "cut_off", "native", "undo")
    }
    if isinstance(message, AIMessage):
        calls = [{"id": c["id"], "name": c["name"], "args": c["args"]} for c in message.tool_calls]
        details["tool_calls"] = calls
    else:
        record |= {"role": "tool", "tool_call_id": message.tool_call_id}
        record |= {"content": EXPIRED} if notes(message).get("transient") else {}
        details |= {"name": message.name, "failed": message.status == "error"}
    return record | {key: value for key, value in details.items() if value}
