"""Conversations become threads. Of one that was imported before, only new messages are added."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import groupby

from chatbot.errors import ChatbotError
from chatbot.storage.database import LARGE_CACHE
from chatbot.storage.importers.conversation import Exported, Skipped
from chatbot.storage.recall import index_words
from chatbot.storage.threads import Record, Thread, Threads, new_id
from chatbot.text import paragraphs

# In one transaction: each commit makes the keyword index write, and other processes wait for it.
CHARACTERS_AT_ONCE = 2_000_000


class Merger:
    def __init__(self, threads: Threads, notify: Callable[[str], None]) -> None:
        self.threads, self.database, self.notify = threads, threads.database, notify
        self.counts: Counter[str] = Counter()
        self._unindexed: list[str] = []

    def add(self, found: Iterable[Exported | Skipped], progress: Callable[[str], None]) -> None:
        self.database.execute(LARGE_CACHE)
        batch: list[Exported] = []
        size = 0
        try:
            for each in found:
                if isinstance(each, Skipped):
                    self.counts[self._skip(each.name, each.reason)] += 1
                    continue
                batch.append(each)
                size += sum(len(record["content"]) for record in each.records)
                if size > CHARACTERS_AT_ONCE:
                    full, batch, size = batch, [], 0
                    self._store(full)
                    progress(f"importing: {self.counts.total():,} conversations")
        finally:  # what came before a damaged place is kept
            self._store(batch)

    def _store(self, batch: list[Exported]) -> None:
        with ExitStack() as claims, self.database.transaction():
            outcomes = [self._merge(conversation, claims) for conversation in batch]
            # Last, since the keyword index writes out a small part whenever a message is added.
            while self._unindexed:
                if not index_words(self.database, self._unindexed[0], unpaired="assistant"):
                    del self._unindexed[0]
        self.counts.update(outcomes)

    def _merge(self, found: Exported, claims: ExitStack) -> str:
        if not found.records:
            return self._skip(found.title or found.id, "it has no messages")
        origin = f"{found.program}:{found.id}"
        sql = "SELECT name, seen FROM imports JOIN threads ON thread = id WHERE origin = ?"
        known = self.database.execute(sql, [origin])
        # Noted apart from the transcript, so that what was undone here does not come back.
        seen = set(json.loads(known[0][1])) if known else set()
        if not (new := [record for record in found.records if record["id"] not in seen]):
            return "unchanged"
        thread = self.threads.get(known[0][0]) if known else self._create(found)
        if known:
            try:
                claims.enter_context(self.threads.claim(thread))
            except ChatbotError as error:
                return self._skip(thread.title, str(error))
            if thread.pending:
                return self._skip(thread.title, f"the thread {thread.name} waits for an approval")
            new = self._question_again(thread, found.records, new[0]) + new
            self.threads.update(thread, audience=found.audience or thread.audience)
        self.threads.append(thread, _in_turns(new), max(found.updated, thread.updated))
        ids = json.dumps([*seen.union(record["id"] for record in found.records)])
        self.database.execute("REPLACE INTO imports VALUES (?, ?, ?)", [origin, thread.id, ids])
        self._unindexed.append(thread.id)
        return "updated" if known else "added"

    def _create(self, found: Exported) -> Thread:
        while self.threads.find(name := f"{found.program}-{new_id()[:6]}"):
            pass
        kept = ("title", "system", "audience", "created", "updated")
        columns = {column: getattr(found, column) for column in kept}
        return self.threads.create(Thread("chat", name, imported=1, **columns))

    def _question_again(self, thread: Thread, records: list[Record], first: Record) -> list[Record]:
        """A new answer to an old question must not stand right after another answer."""
        asked = [r for r in records[: records.index(first) + 1] if r["role"] == "user"][-1:]
        last = [r["id"] for r in self.threads.messages(thread, thread.length - 1)]
        return [r | {"id": None} for r in asked if r["id"] not in (first["id"], *last)]

    def _skip(self, name: str, reason: str) -> str:
        self.notify(f"Skipped {name}: {reason.rstrip('.')}.")
        return "skipped"


def _in_turns(records: list[Record]) -> list[Record]:
    """An answer that tool calls had cut into pieces is one message."""
    turns: list[Record] = []
    for role, group in groupby(records, lambda record: record["role"]):
        run = list(group)
        whole = run[-1] | {"content": paragraphs(*(record["content"] for record in run))}
        turns += run if role == "user" else [whole]
    return turns
