"""LangGraph's SQLite checkpointer, for async graphs, on the database's own connection.

The stock async one needs a second connection, and its thread costs more than these small queries.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from sqlite3 import Cursor
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from chatbot.storage.waiting import patiently


class Saver(SqliteSaver):
    transaction: Callable[[], AbstractContextManager[None]]

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[Cursor]:
        """The connection commits row by row, and a step's writes must stay together."""
        with self.lock:
            patiently(self.setup)
        with self.transaction() if transaction else self.lock, closing(self.conn.cursor()) as rows:
            yield rows

    async def aget_tuple(self, *positional: Any, **named: Any) -> CheckpointTuple | None:
        return patiently(lambda: self.get_tuple(*positional, **named))

    async def aput(self, *positional: Any, **named: Any) -> Any:
        return self.put(*positional, **named)

    async def aput_writes(self, *positional: Any, **named: Any) -> None:
        self.put_writes(*positional, **named)
