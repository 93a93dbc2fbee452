"""Threads and their transcripts: the record from which a graph's state can always be rebuilt."""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, field, fields, replace
from datetime import datetime
from hashlib import sha256
from typing import Any

from chatbot.errors import ChatbotError, UsageError
from chatbot.storage.database import Database, now
from chatbot.text import one_line, printable, storable

# A message as it is stored and exported: `role`, `content`, and details such as `tool_calls`.
Record = dict[str, Any]


def new_id() -> str:
    return os.urandom(12).hex()


def _digest(thread_name: str) -> str:
    return sha256(thread_name.encode()).hexdigest()


def typed(record: Record) -> str:
    """What the user wrote themselves: a message's content without its attachments."""
    return str(record.get("typed", record["content"]))


def _title(record: Record) -> str:
    return one_line(storable(typed(record) or record["content"]), 60)


@dataclass
class Thread:
    stage: str
    name: str = field(default_factory=lambda: new_id()[:8])
    id: str = field(default_factory=new_id)
    title: str = ""
    model: str | None = None
    endpoint: str | None = None
    system: str | None = None
    audience: str = ""
    interactive: int = 0
    summary: str = ""
    window_start: int = 0  # the first message that the summary does not cover
    length: int = 0
    pending: str | None = None  # JSON: the approvals waited for, and the paused run's options
    created: str = field(default_factory=now)
    updated: str = field(default_factory=now)
    options: str | None = None  # JSON: the options that its latest run began with
    imported: int = 0  # and not yet continued here

    @property
    def day(self) -> str:
        """When it was last added to, in local time."""
        return str(datetime.fromisoformat(self.updated).astimezone().date())

    @property
    def paused(self) -> dict[str, Any]:
        return dict(json.loads(self.pending or "{}"))

    @property
    def run_options(self) -> dict[str, Any]:
        """Without the model and the system prompt, which have columns of their own."""
        kept = json.loads(self.options or "{}") | self.paused.get("options", {})
        return {name: value for name, value in kept.items() if name not in ("model", "system")}


COLUMNS = [column.name for column in fields(Thread)]


class Threads:
    def __init__(self, database: Database) -> None:
        self.database = database

    def find(self, name: str) -> Thread | None:
        return next(iter(self._select("name = ?", [storable(name)])), None)

    def by_id(self, thread_id: str) -> Thread | None:
        return next(iter(self._select("id = ?", [thread_id])), None)

    def get(self, name: str) -> Thread:
        if not (thread := self.find(name)):
            raise ChatbotError(f"There is no thread {name!r}. `chatbot threads list` shows them.")
        return thread

    def recent(
        self, limit: int, stages: Sequence[str] = (), interactive: bool = False, own: bool = False
    ) -> list[Thread]:
        among = f"AND stage IN ({', '.join('?' * len(stages))})" if stages else ""
        among += " AND imported = 0" if own else ""
        where = f"length > 0 AND interactive >= ? {among} ORDER BY updated DESC LIMIT ?"
        return self._select(where, [int(interactive), *stages, limit])

    def paused(self) -> list[Thread]:
        return self._select("pending IS NOT NULL ORDER BY updated")

    def create(self, thread: Thread, records: Iterable[Record] = ()) -> Thread:
        with self.database.transaction():
            self._check_name(thread.name)
            marks = ", ".join("?" * len(COLUMNS))
            sql = f"INSERT INTO threads ({', '.join(COLUMNS)}) VALUES ({marks})"
            self.database.execute(sql, astuple(thread))
            self.append(thread, records, thread.updated)
        return thread

    def claim(self, thread: Thread) -> ExitStack:
        """Hold a thread against other processes, and bring `thread` up to date."""
        if (held := self.database.claim(thread.id)) is None:
            raise ChatbotError(
                f"The thread {thread.name} is in use by another process. Leave it there, "
                "or fork it."
            )
        if not (current := self.by_id(thread.id)):
            held.close()
            raise ChatbotError(f"The thread {thread.name} has just been deleted.")
        vars(thread).update(vars(current))
        return held

    def update(self, thread: Thread, **changes: Any) -> None:
        assignments = ", ".join(f"{column} = ?" for column in changes)
        sql = f"UPDATE threads SET {assignments} WHERE id = ?"
        self.database.execute(sql, [*changes.values(), thread.id])
        before = {column: getattr(thread, column) for column in changes}
        self.database.on_rollback(lambda: vars(thread).update(before))
        vars(thread).update(changes)

    def set_waiting(
        self,
        thread: Thread,
        requests: Sequence[dict[str, Any]],
        options: dict[str, Any] | None = None,
        decided: Collection[str] = (),
    ) -> None:
        """The one way to change what a thread waits for, so that no dropped request is missed.

        A request that takes the place of one that nobody decided is marked `replaces`: a reviewer
        may have read the old one, and must not approve the new one by the thread's name alone.
        """
        earlier = {request["id"]: request for request in thread.paused.get("requests", [])}
        with self.database.transaction():
            if earlier.keys() - {request["id"] for request in requests} - set(decided):
                self._note_dropped(thread)
            sql = "DELETE FROM dropped_requests WHERE name_digest = ? RETURNING 1"
            if requests and self.database.execute(sql, [_digest(thread.name)]):
                requests = [request | {"replaces": True} for request in requests]
            else:
                requests = [earlier.get(request["id"], request) for request in requests]
            pending = json.dumps({"requests": requests, "options": options}) if requests else None
            self.update(thread, pending=pending)

    def append(self, thread: Thread, records: Iterable[Record], when: str | None = None) -> None:
        """Add the messages that the transcript does not have yet, by id."""
        length, title = thread.length, thread.title
        with self.database.transaction():
            for record in records:
                details = {k: v for k, v in record.items() if k not in ("id", "role", "content")}
                content = storable(record["content"])
                row = [thread.id, length, record.get("id") or new_id(), record["role"], content]
                sql = """INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)
                    ON CONFLICT (thread, id) DO NOTHING RETURNING 1"""
                length += len(self.database.execute(sql, [*row, json.dumps(details)]))
                if not title and record["role"] == "user":
                    title = _title(record)
            self.update(thread, length=length, title=title, updated=when or now())

    def messages(self, thread: Thread, start: int = 0) -> list[Record]:
        rows = self.database.execute(
            """SELECT id, role, content, details FROM messages
            WHERE thread = ? AND position >= ? ORDER BY position""",
            [thread.id, start],
        )
        return [{"id": i, "role": r, "content": c, **json.loads(d)} for i, r, c, d in rows]

    def turn_start(self, thread: Thread, turns: int = 1) -> int:
        """The position of the user message that began the last so many turns."""
        rows = self.database.execute(
            """SELECT position FROM messages WHERE thread = ? AND role = 'user'
            ORDER BY position DESC LIMIT ?""",
            [thread.id, turns],
        )
        return int(rows[-1][0]) if rows else 0

    def summarise(self, thread: Thread, summary: str, last_id: str) -> None:
        sql = "SELECT position FROM messages WHERE thread = ? AND id = ?"
        covered = self.database.value(sql, [thread.id, last_id])
        self.update(thread, summary=summary, window_start=covered + 1)

    def undo(self, thread: Thread) -> Record:
        """Take back the last turn, and return the user's message that began it."""
        start = self.turn_start(thread)
        if not (removed := self.messages(thread, start)):
            raise ChatbotError("There is no turn to take back.")
        with self.database.transaction():
            sql = "DELETE FROM messages WHERE thread = ? AND position >= ?"
            self.database.execute(sql, [thread.id, start])
            sql = "UPDATE threads SET indexed = ? WHERE id = ? AND indexed > ?"
            self.database.execute(sql, [start, thread.id, start])
            self.database.unindex("thread", thread.id, start)
            self.database.drop_checkpoints(thread.id)
            self.set_waiting(thread, [])
            keeps_title = start or thread.title != _title(removed[0])  # an import has its own
            self.update(thread, length=start, title=thread.title if keeps_title else "")
            if start < thread.window_start:
                self.update(thread, summary="", window_start=0)
        return removed[0]

    def rename(self, thread: Thread, name: str) -> None:
        with self.database.transaction():
            self._check_name(name)
            if thread.pending:
                self._note_dropped(thread)
            self.update(thread, name=name)

    def fork(self, thread: Thread, name: str | None = None) -> Thread:
        blank = Thread(thread.stage)
        copy = replace(thread, id=blank.id, name=name or blank.name, length=0, pending=None)
        copy.created = copy.updated = blank.created
        return self.create(copy, self.messages(thread))

    def delete(self, thread: Thread) -> None:
        with self.database.transaction():
            if thread.pending:
                self._note_dropped(thread)
            self.database.execute("DELETE FROM threads WHERE id = ?", [thread.id])
            self.database.unindex("thread", thread.id)
            self.database.drop_checkpoints(thread.id)

    def typed_lately(self) -> list[str]:
        """The input history, oldest first. Read from the transcripts, it goes when they go."""
        return [
            typed(record)
            for thread in reversed(self.recent(30, interactive=True))
            for record in self.messages(thread, max(0, thread.length - 60))
            if record["role"] == "user"
        ]

    def _note_dropped(self, thread: Thread) -> None:
        sql = "INSERT INTO dropped_requests VALUES (?) ON CONFLICT DO NOTHING"
        self.database.execute(sql, [_digest(thread.name)])

    def _check_name(self, name: str) -> None:
        if not name.strip() or name != one_line(printable(name), 200):
            raise UsageError("A thread's name is one line of up to 200 characters, not padded.")
        if self.find(name):
            raise ChatbotError(f"A thread named {name} exists already. Choose another name.")

    def _select(self, where: str, values: Sequence[Any] = ()) -> list[Thread]:
        sql = f"SELECT {', '.join(COLUMNS)} FROM threads WHERE {where}"
        return [Thread(*row) for row in self.database.execute(sql, values)]
