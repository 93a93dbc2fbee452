"""Which program wrote a file, and its conversations one at a time, whatever its size."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import ijson

from chatbot import limits
from chatbot.errors import ChatbotError, cause
from chatbot.storage.importers import chatgpt, claude, llm
from chatbot.storage.importers.conversation import Exported, Skipped, attempt

CHUNK = 1 << 18
_MEMBER = re.compile(r"(.*/)?conversations(-\d+)?\.json")
# The second half of an emoji without its first, as after a cut, would stop the parser.
_LONE_HALF = re.compile(r"\\u[dD][c-fC-F]\w\w(?<!\\u[dD][89abAB]\w\w.{6})(?<!\\.{6})")


def conversations(file: IO[bytes], path: Path) -> Iterator[Exported | Skipped] | None:
    """None if the file is no other program's."""
    size = file.seek(0, io.SEEK_END)
    head = _head(file)
    if head.startswith(b"SQLite format 3\0"):
        return llm.conversations(path)
    if head.startswith(b"PK"):
        return _zipped(file, str(path))
    if re.match(r"\s*\[\s*[^\s\]]", head.decode(json.detect_encoding(head), "replace")):
        limits.check_size(str(path), size, limits.EXPORT_BYTES)
        return _listed(file, str(path))
    return None


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(1024)
    file.seek(0)
    return head


def _zipped(file: IO[bytes], name: str) -> Iterator[Exported | Skipped]:
    try:
        archive = zipfile.ZipFile(file)
        members = [member for member in archive.infolist() if _MEMBER.fullmatch(member.filename)]
        if not members:
            raise ChatbotError(f"{name} has no conversations.json, as ChatGPT's and Claude's do.")
        # zipfile reads no more than a member's stated size.
        size = sum(member.file_size for member in members)
        limits.check_size(f"{name}, unpacked,", size, limits.EXPORT_BYTES)
        for member in members:
            yield from _listed(archive.open(member), f"{member.filename} in {name}")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ChatbotError(f"Cannot unpack {name}: {cause(error)}. Download it again.") from error


def _listed(file: IO[bytes], name: str) -> Iterator[Exported | Skipped]:
    for number, item in enumerate(_items(file, name), 1):
        fields = item if isinstance(item, dict) else {}
        title = fields.get("title") or fields.get("name") or f"conversation {number}"
        if "mapping" in fields or "chat_messages" in fields:
            yield attempt(chatgpt.read if "mapping" in fields else claude.read, item, title)
        else:
            yield Skipped(str(title), "it has no messages in ChatGPT's or Claude's form")


def _items(file: IO[bytes], name: str) -> Iterator[Any]:
    items, size = ijson.sendable_list(), 0
    parser = ijson.items_coro(items, "item")
    try:
        with io.TextIOWrapper(file, json.detect_encoding(_head(file))) as text:
            while chunk := text.read(CHUNK):
                while "\\" in chunk[-6:] and (more := text.read(CHUNK // 64)):
                    chunk += more  # so that no escape is cut in two
                    limits.check_size(f"A text in {name}", len(chunk), limits.TEXT_BYTES)
                parser.send(_LONE_HALF.sub(r"\\ufffd", chunk).encode())
                size = 0 if items else size + len(chunk)
                limits.check_size(f"A conversation in {name}", size, limits.IMPORT_BYTES)
                yield from items
                items.clear()
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        yield from items
        why = str(error).partition("\n")[0]
        raise ChatbotError(f"{name} is not valid JSON, or is cut short: {why}") from error
