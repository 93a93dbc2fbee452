"""A conversation in Claude's export: a list, in which newer exports name each message's parent."""

from typing import Any

from chatbot.storage.importers.conversation import Exported, branch, label, moment
from chatbot.text import paragraphs

ARTIFACTS = {"artifacts": "content", "create_file": "file_text"}  # a tool, and where its text is


def read(item: dict[str, Any]) -> Exported:
    dates = moment(item.get("created_at")), moment(item.get("updated_at") or item.get("created_at"))
    conversation = Exported("claude", label(item["uuid"]), label(item.get("name")), *dates)
    messages = {m.get("uuid") or at: m for at, m in enumerate(item["chat_messages"])}
    parents = {key: message.get("parent_message_uuid") for key, message in messages.items()}
    shown = list(messages)
    if any(parent in messages for parent in parents.values()):
        leaf = item.get("current_leaf_message_uuid")
        latest = max(reversed(shown), key=lambda key: messages[key].get("created_at") or "")
        shown = branch(parents, leaf if leaf in messages else latest)
    for key in shown:
        message = messages[key]
        blocks = message.get("content")
        text = paragraphs(*map(_text, blocks)) if blocks else message.get("text") or ""
        role = "user" if message["sender"] == "human" else message["sender"]
        conversation.add(key, role, text, _files(message))
    return conversation


def _text(block: dict[str, Any]) -> str:
    if block["type"] == "tool_use" and block.get("name") in ARTIFACTS:
        return str(block.get("input", {}).get(ARTIFACTS[block["name"]]) or "")
    return str(block.get("text") or "") if block["type"] == "text" else ""


def _files(message: dict[str, Any]) -> dict[str, str]:
    files: dict[str, str] = {}
    for file in [*(message.get("attachments") or []), *(message.get("files") or [])]:
        name = file.get("file_name") or "pasted text"  # several may have one name
        files[name] = paragraphs(files.get(name, ""), file.get("extracted_content") or "")
    return files
