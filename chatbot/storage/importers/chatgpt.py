"""A conversation in ChatGPT's export: a tree with a branch for each edit and each new answer."""

import json
import re
from contextlib import suppress
from typing import Any

from chatbot.storage.importers.conversation import Exported, branch, label, moment
from chatbot.text import paragraphs

SPOKEN = ("text", "multimodal_text", "code")  # the other kinds are reasoning, and tools' output
HIDDEN = "is_visually_hidden_from_conversation"
FILE_READERS = ("file_search", "myfiles_browser")
_MARKER = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]")  # drawn as a citation or card


def read(item: dict[str, Any]) -> Exported:
    nodes, created = item["mapping"], item.get("create_time")
    dates = moment(created), moment(item.get("update_time") or created)
    known_as = item.get("conversation_id") or item.get("id") or next(iter(nodes), "")
    conversation = Exported("chatgpt", label(known_as), label(item.get("title")), *dates)
    parents = {key: node.get("parent") for key, node in nodes.items()}
    if (leaf := item.get("current_node")) not in nodes:
        inner = set(parents.values())
        leaves = [key for key in reversed(nodes) if key not in inner]
        leaf = max(leaves, key=lambda key: _time(nodes[key]), default=None)
    shown: list[tuple[str, str, str, dict[str, str]]] = []
    files: dict[str, str] = {}
    for key in branch(parents, leaf):
        if not (message := nodes[key].get("message")):
            continue
        role, content = message["author"]["role"], message.get("content") or {}
        metadata = message.get("metadata") or {}
        if role == "tool" and message["author"].get("name") in FILE_READERS:
            # An attachment's text is in the export only as far as this tool has read it.
            if name := content.get("title") or next(iter(files), None):
                files[name] = paragraphs(files.get(name, ""), _text(content))
        elif content.get("content_type", "text") in SPOKEN and not metadata.get(HIDDEN):
            if role == "user":
                files = _files(content, metadata)
            shown.append((key, role, _as_shown(message, _text(content), metadata), files))
    for entry in shown:
        conversation.add(*entry)
    return conversation


def _time(node: dict[str, Any]) -> float:
    return float((node.get("message") or {}).get("create_time") or 0)


def _text(content: dict[str, Any]) -> str:
    parts = content.get("parts") or [content]
    return paragraphs(*(p if isinstance(p, str) else p.get("text") or "" for p in parts if p))


def _files(content: dict[str, Any], metadata: dict[str, Any]) -> dict[str, str]:
    names = [file.get("name") or "file" for file in metadata.get("attachments") or []]
    kinds = [p.get("content_type") for p in content.get("parts") or [] if isinstance(p, dict)]
    return dict.fromkeys(names or ["image"] * ("image_asset_pointer" in kinds), "")


def _as_shown(message: dict[str, Any], text: str, metadata: dict[str, Any]) -> str:
    recipient = message.get("recipient") or "all"
    if recipient == "canmore.create_textdoc":  # a document on the canvas
        with suppress(ValueError, KeyError):
            return str(json.loads(text)["content"])
    if recipient != "all":
        return ""
    plain = {r.get("matched_text"): r.get("alt") for r in metadata.get("content_references") or []}
    return _MARKER.sub(lambda marker: plain.get(marker[0]) or "", text)
