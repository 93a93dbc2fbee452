"""Searching past conversations. They are indexed on import, in idle time, and when searched."""

import time
from collections.abc import Sequence
from dataclasses import replace

from chatbot.storage.database import Database
from chatbot.storage.index import Hit, Index, ShowProgress, out_of_time, put
from chatbot.storage.threads import Threads
from chatbot.text import STOP_WORDS, stems, words

# What was said to a model on the user's own machine is shown only to such a model, or to the very
# same server. `Choice.audience` names who is asking; it is given for both marks.
VISIBLE = "(audience IN ('', ?) OR ? = 'local')"
# How long a search waits for new messages to be indexed, if that is enough for all of them.
PATIENCE_SECONDS = 1.5
MESSAGES_AT_ONCE = 100
SCANNED_WORDS = 3
BEHIND = """Some messages are not fully indexed yet, and are found by keywords only. \
`chatbot threads search --wait` indexes them all."""


def index_words(
    database: Database, thread_id: str, unpaired: str | None = None, most: int = MESSAGES_AT_ONCE
) -> int:
    """Make some more of a thread's messages findable by keywords. Returns how many."""
    with database.transaction():
        sql = "SELECT indexed, length FROM threads WHERE id = ? AND indexed < length"
        for start, length in database.execute(sql, [thread_id]):
            end = min(length, start + most)
            parts = database.execute(
                """SELECT position, role, content FROM messages
                WHERE thread = ? AND position >= ? AND position < ? AND role != 'tool'""",
                [thread_id, start, end],
            )
            put(database, "thread", thread_id, parts, unpaired=unpaired)
            database.execute("UPDATE threads SET indexed = ? WHERE id = ?", [end, thread_id])
            return int(end - start)
    return 0


class Recall:
    def __init__(
        self, index: Index, thread_id: str = "", hidden_stages: Sequence[str] = ()
    ) -> None:
        self.hidden_stages = hidden_stages
        self.index = index
        self.database = index.database
        self.thread_id = thread_id
        self._said_behind = False

    def catch_up(
        self, query: str, progress: ShowProgress | None = None, patience: float = PATIENCE_SECONDS
    ) -> None:
        """Index new messages by their words, and then by their meaning, as far as time allows."""
        words_left = self._index_words(query, progress, patience)
        vectors_left = self.index.embed_backlog("thread", progress, 0 if words_left else patience)
        if (words_left or vectors_left) and not self._said_behind:
            self._said_behind = True
            self.index.notify(BEHIND)

    def catch_up_a_little(self) -> bool:
        """One short step, for idle time. Returns whether there may be more to do."""
        sql = "SELECT id, indexed FROM threads WHERE indexed < length ORDER BY updated LIMIT 2"
        for thread_id, indexed in self.database.execute(sql):
            most, threads = MESSAGES_AT_ONCE, Threads(self.database)
            if thread_id == self.thread_id and (thread := threads.by_id(thread_id)):
                # The last turn waits, so that taking it back need not rewrite the index.
                most = min(most, threads.turn_start(thread) - indexed)
            if most > 0:
                return bool(index_words(self.database, thread_id, most=most))
        return self.index.embed_backlog("thread", patience=0)

    def _index_words(self, query: str, progress: ShowProgress | None, patience: float) -> bool:
        """The threads with the query's longest words go first. Returns whether some are left."""
        longest = sorted({*words(query)} - STOP_WORDS, key=lambda word: (-len(word), word))
        patterns = [f"%{stem}%" for stem in stems(" ".join(longest[:SCANNED_WORDS]))]
        found = "".join(" + (content LIKE ?)" for _ in patterns)
        waiting = self.database.execute(
            f"""SELECT id, length - indexed FROM threads WHERE indexed < length ORDER BY (
                SELECT max(0{found}) FROM messages WHERE thread = threads.id AND position >= indexed
            ) DESC, updated DESC""",
            patterns,
        )
        total, done, started = sum(count for _, count in waiting), 0, 0.0
        for thread_id, _ in waiting:
            while count := index_words(self.database, thread_id):
                done, started = done + count, started or time.monotonic()
                if progress:
                    progress("indexing", done, max(total, done))
                if done < total and out_of_time(started, done / total, patience):
                    return True
        return False

    def search(self, query: str, count: int, hidden: dict[str, int] | None = None) -> list[Hit]:
        """Hits whose `source` is the thread's name and whose `place` is the speaker's role."""
        return [
            replace(hit, source=thread.name, title=thread.title, updated=thread.day)
            for hit in self.index.search("thread", query, count, hidden)
            if (thread := Threads(self.database).by_id(hit.source))
        ]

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
        self.catch_up(query)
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
