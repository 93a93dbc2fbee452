"""One SQLite file, opened on first use and shared safely by threads and processes."""

import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chatbot.errors import ChatbotError, cause
from chatbot.storage import keywords
from chatbot.storage.schema import SQLITE_MIGRATIONS
from chatbot.storage.terms import with_missing_terms
from chatbot.storage.waiting import patiently

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

PRAGMAS = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
LARGE_CACHE = "PRAGMA cache_size = -100000"  # in kB, for an import


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _unlink(file: Path) -> None:
    with suppress(OSError):  # Windows refuses while it is open, and filelock removes it there
        file.unlink()


class Database:
    """With no path it lives in memory, so unsaved stages run the same code as saved ones."""

    migrations = SQLITE_MIGRATIONS
    shared = False  # whether it is a shop's, and not one user's
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    checkpoint_tables: tuple[str, ...] = ("writes", "checkpoints")

    def __init__(self, path: Path | None = None, prompt_caches: Path | None = None) -> None:
        self.path = path
        self._prompt_caches = prompt_caches
        self.name = str(path or ":memory:")
        self._connection: Any = None
        self._lock = threading.RLock()
        self._rollbacks: list[Callable[[], object]] | None = None  # a list within a transaction

    def execute(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            try:
                if self._connection is None:
                    self._open()
                return self._run(sql, values)
            except self.errors as error:
                raise self.failure(error) from error

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        rows = self.execute(sql, values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one writer at a time. May be nested."""
        with self._lock:
            if self._rollbacks is not None:
                yield
                return
            self._begin()
            self._rollbacks = []
            try:
                yield
                self.execute("COMMIT")
            except BaseException:
                with suppress(ChatbotError):  # a full disk has rolled back already
                    self.execute("ROLLBACK")
                for take_back in reversed(self._rollbacks):
                    take_back()
                raise
            finally:
                self._rollbacks = None

    def on_rollback(self, take_back: Callable[[], object]) -> None:
        """For a copy in memory, which must not keep a change that the database has dropped."""
        if self._rollbacks is not None:
            self._rollbacks.append(take_back)

    def is_empty(self) -> bool:
        if self.path and not self.path.exists():
            return True
        tables = ("messages", "facts", "documents")
        return not any(self.execute(f"SELECT 1 FROM {table} LIMIT 1") for table in tables)

    def claim(self, thread_id: str) -> ExitStack | None:
        """A lock that ends with this process, or None if another process holds it."""
        held = ExitStack()
        if self.path:
            from filelock import FileLock, Timeout

            file = self.path.parent / "locks" / thread_id
            try:
                held.enter_context(FileLock(file, timeout=0, thread_local=False))
            except Timeout:
                return None
            except OSError as error:
                raise self.failure(error) from error
            # Before the lock is released; filelock notices a file that has been unlinked.
            held.callback(_unlink, file)
        return held

    @asynccontextmanager
    async def checkpointer(self) -> AsyncIterator[BaseCheckpointSaver[Any]]:
        from chatbot.storage.saver import Saver

        self.execute("SELECT 1")
        saver = Saver(self._connection, serde=self._serializer())
        saver.lock, saver.transaction = self._lock, self.transaction  # type: ignore[assignment]
        yield saver

    def drop_checkpoints(self, thread_id: str, *, keep_latest: bool = False) -> None:
        """LangGraph's savers keep every step for ever, and the SQLite one cannot prune."""
        with self.transaction():
            # A saver makes its tables one at a time, on first use, perhaps in another process now.
            for table in filter(self._has_table, self.checkpoint_tables):
                if not keep_latest:
                    self.execute(f"DELETE FROM {table} WHERE thread_id = ?", [thread_id])
                elif table != "checkpoint_blobs":
                    self.execute(
                        f"""DELETE FROM {table} WHERE thread_id = ? AND checkpoint_id < (
                            SELECT max(checkpoint_id) FROM checkpoints AS c WHERE
                            c.thread_id = {table}.thread_id
                            AND c.checkpoint_ns = {table}.checkpoint_ns)""",
                        [thread_id],
                    )

    def unindex(self, kind: str, owner: str, start: int = 0) -> None:
        sql = "DELETE FROM passages WHERE kind = ? AND owner = ? AND position >= ? RETURNING 1"
        with self.transaction():
            if self.execute(sql, [kind, owner, start]):
                keywords.mark_deletion(self.execute, keywords.table_of(self.execute, kind, owner))

    def scrub(self) -> None:
        """Remove what deletions leave behind in the keyword index, the log and prompt caches."""
        with self.transaction():
            keywords.scrub(self.execute)
        for _ in range(50):
            if not self.value("PRAGMA wal_checkpoint(TRUNCATE)"):  # 1 while another process reads
                break
        for cache in self._prompt_caches.glob("*") if self._prompt_caches else ():
            cache.unlink(missing_ok=True)

    def failure(self, error: BaseException) -> ChatbotError:
        # SQLite says no more than "disk I/O error" when its shared memory file cannot grow.
        hint = " Is the disk full?" if "I/O" in str(error) else ""
        return ChatbotError(f"Cannot use the database {self.name}: {cause(error)}.{hint}")

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _serializer(self) -> Any:
        """Strict: a tampered checkpoint cannot name a class to be built."""
        from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

        return JsonPlusSerializer(allowed_msgpack_modules=None)

    def _open(self) -> None:
        self._connection = self._connect()
        try:
            if (version := self._version()) > len(self.migrations):
                raise ChatbotError(
                    f"{self.name} is from a newer release (format {version}). Upgrade chatbot."
                )
            self._prepare()
            if version < len(self.migrations):
                with self.transaction():
                    for migration in self.migrations[self._version() :]:
                        for statement in migration:
                            self.execute(statement)
                    if not self.shared:
                        keywords.split_if_many(self.execute)
                    self._set_version(len(self.migrations))
        except BaseException:
            self.close()
            raise

    def _connect(self) -> Any:
        if self.path and not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        return sqlite3.connect(
            self.name, timeout=0.1, isolation_level=None, check_same_thread=False
        )

    def _prepare(self) -> None:
        patiently(lambda: self._connection.executescript(PRAGMAS))
        self._run("PRAGMA journal_mode = WAL", ())
        self._connection.create_function("with_missing_terms", 2, with_missing_terms)

    def _run(self, sql: str, values: Sequence[Any]) -> list[Any]:
        return patiently(lambda: list(self._connection.execute(sql, values)))

    def _begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def _has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def _version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def _set_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version}")
