"""What every format is read into."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from chatbot.errors import ChatbotError, cause
from chatbot.readers.attachments import Attachment, user_message
from chatbot.storage.threads import Record
from chatbot.text import one_line, printable, storable

NOT_EXPORTED = "(This file is not in the export.)"


@dataclass
class Exported:
    program: str
    id: str  # as that program knows it
    title: str
    created: str
    updated: str
    system: str | None = None
    audience: str = ""
    records: list[Record] = field(default_factory=list)

    def add(self, message_id: object, role: str, text: str, files: Mapping[str, str]) -> None:
        """Only what the two said is kept: another program's tool calls cannot be replayed."""
        if role not in ("user", "assistant", "system", "developer", "tool"):
            raise ValueError(f"a message has the unknown role {role!r}")
        record: Record = {"role": role, "content": storable(text)}
        if role == "user":
            attachments = [Attachment(label(n), t or NOT_EXPORTED) for n, t in files.items()]
            record = user_message(text, attachments)
        if role in ("user", "assistant") and record["content"].strip():
            self.records.append(record | {"id": label(message_id)})


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


def attempt(read: Callable[[Any], Exported], item: Any, name: object) -> Exported | Skipped:
    """No export has a published format, so any field may be missing or of another type."""
    try:
        return read(item)
    except KeyError as error:
        return Skipped(label(name), f"it lacks {cause(error)}")
    except (ChatbotError, ValueError, OverflowError) as error:
        return Skipped(label(name), cause(error))
    except (TypeError, AttributeError) as error:
        return Skipped(label(name), f"a field has an unexpected type ({cause(error)})")


def branch(parents: Mapping[Any, Any], leaf: Any) -> list[Any]:
    """The ids from a tree's root to this leaf."""
    path = []
    while leaf in parents:
        path.append(leaf)
        leaf = parents[leaf]
        if len(path) > len(parents):
            raise ValueError("its messages form a loop")
    return path[::-1]


def label(value: object) -> str:
    return one_line(printable("" if value is None else str(value)), 200)


def moment(value: Any) -> str:
    """From ISO 8601 or Unix time. A date in the future would keep a thread first in every list."""
    when = now = datetime.now(UTC)
    if isinstance(value, str):
        when = datetime.fromisoformat(value)
    elif value:
        seconds = float(value) / (1000 if value > 1e11 else 1)  # some are in milliseconds
        when = datetime.fromtimestamp(min(seconds, now.timestamp()), UTC)
    when = when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC)
    return min(when, now).isoformat(timespec="microseconds")
