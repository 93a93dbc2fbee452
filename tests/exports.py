"""Conversations in the forms in which ChatGPT and Claude export them."""

import io
import json
import zipfile


def node(role, *parts, kind="text", name=None, recipient="all", **metadata):
    content = {"content_type": kind, "parts": list(parts)}
    author = {"role": role, "name": name}
    return {"author": author, "content": content, "recipient": recipient, "metadata": metadata}


def chatgpt(title, *messages):
    """Messages are nodes, or the texts of the user and the assistant in turn."""
    mapping, parent = {"root": {"message": None, "parent": None}}, "root"
    for number, message in enumerate(messages):
        if isinstance(message, str):
            message = node(("user", "assistant")[number % 2], message)
        mapping[f"n{number}"] = {"message": message, "parent": parent}
        parent = f"n{number}"
    dates = {"create_time": 1700000000.5, "update_time": 1710504000}
    return {"id": title, "title": title, "mapping": mapping, "current_node": parent} | dates


def claude(title, *messages):
    """Each message is (uuid, its parent's, sender, text or blocks, attachments)."""
    listed = [
        {"uuid": uuid, "parent_message_uuid": parent, "sender": sender, "attachments": files}
        | ({"text": said} if isinstance(said, str) else {"text": "all blocks", "content": said})
        for uuid, parent, sender, said, files in messages
    ]
    dates = {"created_at": "2024-05-01T10:00:00.000000Z", "updated_at": "2024-05-02T12:00:00Z"}
    return {"uuid": title, "name": title, "chat_messages": listed} | dates


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
    return data.getvalue()
