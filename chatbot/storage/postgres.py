"""The shared tables in PostgreSQL, for reviewers at other machines. Only the dialect differs."""

import time
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import Any

import psycopg

from chatbot.storage.database import Database
from chatbot.storage.schema import POSTGRES_MIGRATIONS

# The two kinds of advisory lock.
WRITING, THREAD = 0x63686101, 0x63686102


class Postgres(Database):
    migrations = POSTGRES_MIGRATIONS
    shared = True
    errors = (psycopg.Error,)
    checkpoint_tables = ("checkpoint_writes", "checkpoint_blobs", "checkpoints")

    def __init__(self, url: str) -> None:
        super().__init__()
        self.name = url

    def claim(self, thread_id: str) -> ExitStack | None:
        key = [THREAD, zlib.crc32(thread_id.encode()) >> 1]
        if not self.value("SELECT pg_try_advisory_lock(?::int, ?::int)", key):
            return None
        held = ExitStack()
        held.callback(self.execute, "SELECT pg_advisory_unlock(?::int, ?::int)", key)
        return held

    @asynccontextmanager
    async def checkpointer(self) -> AsyncIterator[Any]:
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        self.execute("SELECT 1")
        serializer = self._serializer()
        async with AsyncPostgresSaver.from_conn_string(self.name, serde=serializer) as saver:
            yield saver

    def unindex(self, kind: str, owner: str, start: int = 0) -> None:
        """There is no search index here."""

    def scrub(self) -> None:
        """The server's own vacuum does that."""

    def _connect(self) -> Any:
        return psycopg.connect(self.name, autocommit=True, connect_timeout=10)

    def _prepare(self) -> None:
        from langgraph.checkpoint.postgres import PostgresSaver

        # Polled: the saver builds indexes concurrently, which waits for any blocked statement.
        while not self.value("SELECT pg_try_advisory_lock(?::int, 1)", [WRITING]):
            time.sleep(0.05)
        PostgresSaver(self._connection).setup()
        self.execute("SELECT pg_advisory_unlock(?::int, 1)", [WRITING])

    def _run(self, sql: str, values: Sequence[Any]) -> list[Any]:
        values = [v.replace("\0", "\ufffd") if isinstance(v, str) else v for v in values]
        cursor = self._connection.execute(sql.replace("%", "%%").replace("?", "%s"), values)
        return list(cursor) if cursor.description else []

    def _begin(self) -> None:
        """One writer at a time, as in SQLite, so the same code is right for both."""
        self.execute("BEGIN")
        self.execute("SELECT pg_advisory_xact_lock(?::int, 0)", [WRITING])

    def _has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()"
        return bool(self.execute(sql, [name]))

    def _version(self) -> int:
        if not self._has_table("chatbot_version"):
            return 0
        return int(self.value("SELECT max(version) FROM chatbot_version"))

    def _set_version(self, version: int) -> None:
        self.execute("CREATE TABLE IF NOT EXISTS chatbot_version (version INTEGER NOT NULL)")
        self.execute("INSERT INTO chatbot_version VALUES (?)", [version])
