"""Requests for approval that take the place of one that nobody decided.

A reviewer may have read the old one, and must not approve the new one by the thread's name alone.
"""

from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import Any

from chatbot.storage.database import Database

Request = dict[str, Any]


def note_dropped(database: Database, thread_name: str) -> None:
    sql = "INSERT INTO dropped_requests VALUES (?) ON CONFLICT DO NOTHING"
    database.execute(sql, [_digest(thread_name)])


def mark_replacements(
    database: Database,
    thread_name: str,
    before: Sequence[Request],
    after: Sequence[Request],
    decided: Collection[str],
) -> list[Request]:
    """The requests that wait from now on, with `replaces` set where it applies."""
    earlier = {request["id"]: request for request in before}
    if earlier.keys() - {request["id"] for request in after} - set(decided):
        note_dropped(database, thread_name)
    sql = "DELETE FROM dropped_requests WHERE name_digest = ? RETURNING 1"
    if after and database.execute(sql, [_digest(thread_name)]):
        return [request | {"replaces": True} for request in after]
    return [earlier.get(request["id"], request) for request in after]


def _digest(thread_name: str) -> str:
    return sha256(thread_name.encode()).hexdigest()
