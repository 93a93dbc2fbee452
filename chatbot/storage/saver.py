"""LangGraph's SQLite checkpointer, for async graphs, on the database's own connection.

The stock async one needs a second connection, and its thread costs more than these small queries.
"""

from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from chatbot.storage.waiting import patiently


class Saver(SqliteSaver):
    async def aget_tuple(self, *positional: Any, **named: Any) -> CheckpointTuple | None:
        return patiently(lambda: self.get_tuple(*positional, **named))

    async def aput(self, *positional: Any, **named: Any) -> Any:
        return patiently(lambda: self.put(*positional, **named))

    async def aput_writes(self, *positional: Any, **named: Any) -> None:
        patiently(lambda: self.put_writes(*positional, **named))
