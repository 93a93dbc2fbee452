"""The full-text tables, and being rid of deleted words in them.

FTS5 forgets a word only when its whole table is written anew. (Its secure-delete option leaves the
beginnings of words, and a file that SQLite before 3.42 cannot search.) So once there are many
messages, they move to several tables, each thread to one. Not sooner: BM25 counts how rare a word
is in each table alone, which ranks a little worse.
"""

import zlib
from collections.abc import Callable
from typing import Any

from chatbot.storage.schema import GATHER_MORE, KEYWORD_TABLE

Execute = Callable[..., list[Any]]
FIRST = "keywords"
PARTS = [f"keywords_{number}" for number in range(8)]
MANY_PASSAGES = 20_000


def tables(execute: Execute, kind: str) -> list[str]:
    is_split = kind == "thread" and execute("SELECT 1 FROM sqlite_master WHERE name = ?", PARTS[:1])
    return PARTS if is_split else [FIRST]


def table_of(execute: Execute, kind: str, owner: str) -> str:
    among = tables(execute, kind)
    return among[zlib.crc32(owner.encode()) % len(among)]


def add(execute: Execute, table: str, row_id: int, terms: str, pairs: str) -> None:
    execute(f"INSERT INTO {table} (rowid, terms, pairs) VALUES (?, ?, ?)", [row_id, terms, pairs])


def split_if_many(execute: Execute) -> None:
    """Within a transaction."""
    of_threads = "FROM passages WHERE kind = 'thread'"
    is_many = f"SELECT 1 {of_threads} LIMIT 1 OFFSET {MANY_PASSAGES}"
    if tables(execute, "thread") == PARTS or not execute(is_many):
        return
    for part in PARTS:
        execute(KEYWORD_TABLE.format(part))
        execute(GATHER_MORE.format(part))
        execute(
            f"""CREATE TRIGGER {part}_deleted AFTER DELETE ON passages
            BEGIN DELETE FROM {part} WHERE rowid = old.id; END"""
        )
    for row_id, owner in execute(f"SELECT id, owner {of_threads} ORDER BY id"):
        [row] = execute(f"SELECT rowid, terms, pairs FROM {FIRST} WHERE rowid = ?", [row_id])
        add(execute, table_of(execute, "thread", owner), *row)
    execute(f"DELETE FROM {FIRST} WHERE rowid IN (SELECT id {of_threads})")
    mark_deletion(execute, FIRST)
    scrub(execute)


def mark_deletion(execute: Execute, table: str) -> None:
    execute("INSERT OR IGNORE INTO unscrubbed VALUES (?)", [table])


def scrub(execute: Execute) -> None:
    """Within a transaction."""
    marked = {name for (name,) in execute("DELETE FROM unscrubbed RETURNING keywords")}
    for table in marked & {FIRST, *PARTS}:
        execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
