"""Searching past conversations. They are indexed in idle time, or else when searched."""

from collections.abc import Sequence
from dataclasses import replace

from chatbot.storage.index import Hit, Index, Progress, put

# What was said to a model on the user's own machine is shown only to such a model, or to the very
# same server. `Choice.audience` names who is asking; it is given for both marks.
VISIBLE = "(audience IN ('', ?) OR ? = 'local')"
# How long a search by the model may wait for messages that have no vector yet.
CATCH_UP_SECONDS = 1
MESSAGES_AT_ONCE = 100


class Recall:
    def __init__(
        self, index: Index, thread_id: str = "", hidden_stages: Sequence[str] = ()
    ) -> None:
        self.hidden_stages = hidden_stages
        self.index = index
        self.database = index.database
        self.thread_id = thread_id

    def catch_up(self, progress: Progress | None = None, seconds: float = float("inf")) -> None:
        """Index every new message by its words, and for up to `seconds` by its meaning."""
        sql = "SELECT coalesce(sum(length - indexed), 0) FROM threads WHERE indexed < length"
        total, done = self.database.value(sql), 0
        while count := self._index_some():
            done += count
            if progress:
                progress("indexing", done, max(total, done))
        self.index.embed_backlog("thread", progress, seconds)

    def catch_up_a_little(self) -> bool:
        """One short step, for idle time. Returns whether there may be more to do."""
        return bool(self._index_some()) or self.index.embed_backlog("thread", seconds=0)

    def _index_some(self) -> int:
        database = self.database
        with database.transaction():
            sql = "SELECT id, indexed, length FROM threads WHERE indexed < length ORDER BY updated"
            for thread_id, start, length in database.execute(f"{sql} LIMIT 1"):
                end = min(length, start + MESSAGES_AT_ONCE)
                parts = database.execute(
                    """SELECT position, role, content FROM messages
                    WHERE thread = ? AND position >= ? AND position < ? AND role != 'tool'""",
                    [thread_id, start, end],
                )
                put(database, "thread", thread_id, parts)
                database.execute("UPDATE threads SET indexed = ? WHERE id = ?", [end, thread_id])
                return int(end - start)
        return 0

    def search(self, query: str, count: int, hidden: dict[str, int] | None = None) -> list[Hit]:
        """Hits whose `source` is the thread's name and whose `place` is the speaker's role."""
        hits, sql = [], "SELECT name FROM threads WHERE id = ?"
        for hit in self.index.search("thread", query, count, hidden):
            for (name,) in self.database.execute(sql, [hit.source]):
                hits.append(replace(hit, source=name))
        return hits

    def whole(self, hits: list[Hit]) -> list[Hit]:
        """With each message's full text in place of its best passage."""
        sql = """SELECT content FROM messages JOIN threads ON thread = threads.id
            WHERE name = ? AND position = ?"""
        return [
            replace(h, text=self.database.value(sql, [h.source, h.position]) or h.text)
            for h in hits
        ]

    def for_model(self, query: str, audience: str, count: int = 6) -> list[Hit]:
        """Leaves out what this model may not see, and what it has before it already."""
        self.catch_up(seconds=CATCH_UP_SECONDS)
        self.index.embed_backlog("fact")
        execute, viewer = self.database.execute, [audience, audience]
        stages = ", ".join("?" * len(self.hidden_stages))
        sql = f"SELECT id, 0 FROM threads WHERE NOT {VISIBLE} OR stage IN ({stages})"
        hidden = dict(execute(sql, [*viewer, *self.hidden_stages]))
        hidden |= execute("SELECT id, window_start FROM threads WHERE id = ?", [self.thread_id])
        messages = self.search(query, count, hidden)
        sql = f"SELECT CAST(id AS TEXT), 0 FROM facts WHERE NOT {VISIBLE} OR replaced_by"
        facts = self.index.search("fact", query, 2, dict(execute(sql, viewer)))
        found = [replace(hit, source=f"fact {hit.source}") for hit in facts if hit.relevant]
        # A neighbour of a relevant message is kept too: it may be the answer to it.
        relevant = [hit for hit in messages if hit.relevant]
        near = {(hit.source, hit.position + step) for hit in relevant for step in (-1, 0, 1)}
        kept = [hit for hit in messages if (hit.source, hit.position) in near]
        return found + [replace(hit, source=f"thread {hit.source}") for hit in kept]
