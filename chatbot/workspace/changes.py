"""Changing a file in one step, so that all else about it stays, and taking that back."""

import base64
import difflib
import hashlib
import os
import re
import secrets
import shutil
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from chatbot import limits
from chatbot.decoding import decode, encoding_of
from chatbot.errors import ChatbotError
from chatbot.readers.formats import read_bytes
from chatbot.text import escaped

LINE_END = re.compile(r"\r\n|\r|\n")


class Undo(TypedDict):
    """What a thread keeps of a change."""

    path: str
    before: str | None  # packed; None for a new file
    after: str  # a digest


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes | None
    after: bytes

    def diff(self) -> str:
        old, new = (decode(d or b"", self.path.name).split("\n") for d in (self.before, self.after))
        lines = list(difflib.unified_diff(old if self.before else [], new, lineterm=""))
        return escaped("\n".join(lines[2:])) or "(only line ends change)"

    def make(self) -> Undo:
        _replace(self.path, self.after)
        packed = None
        if self.before is not None:
            packed = base64.b64encode(zlib.compress(self.before)).decode()
        return Undo(path=str(self.path), before=packed, after=digest(self.after))


def plan(path: Path, old: str | None, new: str) -> Change:
    """`new` takes the place of `old`, or of the whole file."""
    before = content(path)
    if before is None and old:
        raise ChatbotError(f"There is no file {path.name}.")
    if before is not None and not path.stat().st_mode & 0o222:
        raise ChatbotError(f"{path.name} is read-only.")
    encoding = encoding_of(before, path.name) if before else "utf-8"
    text = (before or b"").decode(encoding, "replace")
    if text.encode(encoding, "replace") != (before or b""):
        raise ChatbotError(f"{path.name} has bytes that a change would damage.")
    ends = LINE_END.findall(text)
    new = LINE_END.sub(max(set(ends), key=ends.count), new) if ends else new
    start, end = (int(text.startswith("\ufeff")), len(text)) if old is None else _place(text, old)
    try:
        after = (text[:start] + new + text[end:]).encode(encoding)
    except UnicodeEncodeError as error:
        raise ChatbotError(
            f"{path.name} is in {encoding}, which has no {error.object[error.start]!r}."
        ) from error
    if after == before:
        raise ChatbotError(f"That would leave {path.name} as it is.")
    return Change(path, before, after)


def take_back(undo: Undo) -> None:
    path = Path(undo["path"])
    if path.resolve() != path or digest(content(path)) != undo["after"]:
        raise ChatbotError(f"{path} has changed since, and stays as it is.")
    if undo["before"] is None:
        path.unlink()
    else:
        _replace(path, zlib.decompress(base64.b64decode(undo["before"])))


def content(path: Path) -> bytes | None:
    return read_bytes(path, limits.MESSAGE_BYTES) if path.exists() else None


def digest(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


def _place(text: str, old: str) -> tuple[int, int]:
    """A model is shown plain line ends, whatever the file has."""
    pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, LINE_END.split(old))))
    if not (found := pattern.search(text)):
        raise ChatbotError("The file does not have that text. Read it, and copy `old` exactly.")
    if text and pattern.search(text, found.start() + 1):
        raise ChatbotError("The file has that text more than once. Put more lines into `old`.")
    return found.span()


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".chatbot-{secrets.token_hex(6)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if path.exists():
                with suppress(OSError, AttributeError):  # only root may, and not on Windows
                    os.chown(draft, path.stat().st_uid, path.stat().st_gid)
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise ChatbotError(f"Cannot write {path}: {error.strerror}.") from error
