"""The one search index: passages of documents, threads and facts, by keyword and by meaning."""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from chatbot.errors import ChatbotError
from chatbot.readers.splitting import split
from chatbot.storage import keywords
from chatbot.storage.database import Database
from chatbot.storage.terms import match_any, pairs, term_stems, terms
from chatbot.text import is_url, words

if TYPE_CHECKING:
    from chatbot.storage.ranking import Passages

Kind = Literal["document", "thread", "fact"]
ShowProgress = Callable[[str, int, int], None]  # what, how many are done, of how many
# Each kind has its own range of ids: the only filter that FTS5 applies before it ranks.
SPAN = 1 << 40
FIRST_ID: dict[Kind, int] = {"document": 0, "thread": SPAN, "fact": 2 * SPAN}
CANDIDATES = 1_000
SINGLE_TERMS = 16  # of a query, that are also looked up one by one in conversations
BATCH = 4  # small, since a search that is in a hurry waits for one or two
GRACE_SECONDS = 0.2
PAIRED_PASSAGES, PAIRED_MESSAGES = 50, 2_000  # of one message, and of one thread
# A passage bears on a question if it is this similar, or has this share of its words.
RELEVANT_SIMILARITY, RELEVANT_SHARE = 0.3, 0.5
CLOSE_SIMILARITY = 0.38
FLUENT = 0.7  # to an embedder that knows less of a text than this, all such texts look alike
_ENGLISH = {"the", "of", "and", "to", "is", "are", "what", "how", "with", "did", "for", "by"}


class Embedder(Protocol):
    name: str

    def embed(self, texts: Sequence[str]) -> Any: ...

    def fluency(self, text: str) -> float: ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Hit:
    source: str
    position: int
    place: str
    text: str
    score: float = 0
    relevant: bool = True
    similarity: float = 0
    close: bool = False  # by its words and its meaning alike
    shares_a_word: bool = False
    title: str = ""  # of a thread, like the day on which it was last added to
    updated: str = ""

    @property
    def citation(self) -> str:
        return f"{self.source}, {self.place}" if self.place else self.source

    @property
    def day(self) -> str:
        """When a document was written: the date in its name, or else when it was last saved."""
        if named := re.search(r"\d{4}-\d\d-\d\d", Path(self.source).name):
            return named[0]
        with suppress(OSError, ValueError):
            return str(date.fromtimestamp(Path(self.source).stat().st_mtime))
        return ""

    @property
    def short_citation(self) -> str:
        name = self.source if is_url(self.source) else Path(self.source).name
        return f"{name}, {self.place}" if self.place else name


def _name(source: str) -> str:
    """A file's name as words. A date in it is spelled as people ask for it."""
    name = "" if is_url(source) else Path(source).stem
    with suppress(ValueError):
        day = date.fromisoformat(name[:10])
        name = f"{day.day} {day:%B %Y} {name[10:]}"
    return "" if name.isdigit() else name


def out_of_time(started: float, share_done: float, patience: float) -> bool:
    """Work that cannot end within `patience` seconds is given only a moment."""
    spent = time.monotonic() - started
    return spent > min(GRACE_SECONDS, patience) and spent > patience * share_done


def put(
    database: Database,
    kind: Kind,
    owner: str,
    parts: Iterable[tuple[int, str, str]],
    title: str = "",
    unpaired: str | None = None,
) -> None:
    """Add (position, place, text) parts. Keywords find them at once; vectors follow later.

    Parts at the place `unpaired` get no pairs of words, which are most of the work.
    """
    rows: list[tuple[int, str, str, str, str]] = []
    name = _name(owner) if kind == "document" else ""
    for position, place, text in parts:
        for number, passage in enumerate(split(text)):
            # A passage is also about what the file's name, its title and its heading say.
            about = [name, title if rows else "", place if number else ""]
            found = terms("\n".join([*about, passage]) if kind == "document" else passage)
            is_bulk = number >= PAIRED_PASSAGES or position >= PAIRED_MESSAGES
            paired = [] if place == unpaired or (kind == "thread" and is_bulk) else pairs(found)
            rows.append((position, place, passage, " ".join(found), " ".join(paired)))
    with database.transaction():
        sql = "SELECT max(id) FROM passages WHERE id < ?"
        last = max(database.value(sql, [FIRST_ID[kind] + SPAN]) or 0, FIRST_ID[kind])
        table = keywords.table_of(database.execute, kind, owner)
        for row_id, row in enumerate(rows, last + 1):
            sql = "INSERT INTO passages VALUES (?, ?, ?, ?, NULL, ?, ?)"
            database.execute(sql, [row_id, kind, owner, *row[:3]])
            keywords.add(database.execute, table, row_id, *row[3:])
        if kind == "thread" and last + len(rows) - FIRST_ID[kind] > keywords.MANY_PASSAGES:
            keywords.split_if_many(database.execute)
        database.execute("UPDATE index_state SET changes = changes + 1")


class Index:
    def __init__(
        self, database: Database, embedder: Embedder, notify: Callable[[str], None]
    ) -> None:
        self.database = database
        self.embedder = embedder
        self.notify = notify
        self._keywords_only = False
        self._tables: dict[Kind, tuple[object, Passages]] = {}

    def embed_backlog(
        self, kind: Kind, progress: ShowProgress | None = None, patience: float = float("inf")
    ) -> bool:
        """Embed passages that have no vector, newest first. Returns whether some are left."""
        database, started = self.database, 0.0
        self._match_embedder()
        backlog = "FROM passages INDEXED BY passages_unembedded WHERE kind = ? AND vector IS NULL"
        total, done = database.value(f"SELECT count(*) {backlog}", [kind]), 0
        sql = f"SELECT id, text {backlog} ORDER BY id DESC LIMIT {BATCH}"
        while rows := database.execute(sql, [kind]):
            if (vectors := self._embed([text for _, text in rows])) is None:
                return False
            with database.transaction():
                # Meanwhile another process may have changed the model, or given an id to new text.
                self._match_embedder()
                for (row_id, text), vector in zip(rows, vectors, strict=True):
                    update = "UPDATE passages SET vector = ? WHERE id = ? AND text = ?"
                    database.execute(update, [vector.astype("<f2").tobytes(), row_id, text])
                database.execute("UPDATE index_state SET changes = changes + 1")
            done += len(rows)
            started = started or time.monotonic()  # the first batch also loads the model
            if progress:
                progress("embedding", done, total)
            if done < total and out_of_time(started, done / total, patience):
                return True
        return False

    def search(
        self, kind: Kind, query: str, count: int, hidden: Mapping[str, int] | None = None
    ) -> list[Hit]:
        """The best passages, whose `source` is their owner. `hidden` gives, for an owner, the
        position from which its passages are left out."""
        from chatbot.storage import ranking

        found = terms(query)
        inflected = not _ENGLISH & set(words(query))
        by_terms = self._matches(kind, "terms", match_any(found, inflected=inflected))
        by_pairs = self._matches(kind, "pairs", match_any(pairs(found)))
        single = sorted(set(found), key=lambda term: (-len(term), term))[:SINGLE_TERMS]
        by_each_term = [
            self._matches(kind, "terms", match_any([term], inflected=inflected), among=by_terms)
            for term in (single if kind == "thread" else ())
        ]
        table = self._table(kind, [row_id for row_id, _ in by_terms + by_pairs])
        if not query.strip() or not len(table.ids):
            return []
        vectors = self._embed([query])
        fluency = 0 if vectors is None else self.embedder.fluency(query)
        best = ranking.rank(
            table,
            by_terms,
            by_pairs,
            by_each_term,
            None if vectors is None else vectors[0],
            fluency,
            conversation=kind == "thread",
            hidden=hidden or {},
            count=count,
        )
        hits, wanted = [], term_stems(query)
        for row_id, score, similarity in best:
            sql = "SELECT owner, position, label, text FROM passages WHERE id = ?"
            for owner, position, place, text in self.database.execute(sql, [row_id]):
                named = term_stems(_name(owner)) if kind == "document" else set()
                shared = wanted & (named | term_stems(f"{place} {text}"))
                alike = similarity >= RELEVANT_SIMILARITY and (fluency > FLUENT or bool(shared))
                enough = len(shared) >= max(1, len(wanted) * RELEVANT_SHARE)
                enough = enough or bool(named and named <= wanted)
                hit = Hit(
                    owner,
                    position,
                    place,
                    text,
                    score=round(score, 4),
                    relevant=alike or enough,
                    similarity=similarity,
                    close=enough and similarity >= CLOSE_SIMILARITY,
                    shares_a_word=bool(shared),
                )
                hits.append(hit)
        return hits

    def _matches(
        self, kind: Kind, column: str, expression: str, among: Sequence[tuple[int, float]] = ()
    ) -> list[tuple[int, float]]:
        if not expression:
            return []
        # With the plus, FTS5 searches once and not again for each id.
        only = f"AND +rowid IN ({', '.join(str(row_id) for row_id, _ in among)})" if among else ""
        selects = [
            f"""SELECT rowid, -bm25({table}) AS score FROM {table} WHERE {table} MATCH ?1
            AND rowid BETWEEN ?2 AND ?3 {only}"""
            for table in keywords.tables(self.database.execute, kind)
        ]
        return self.database.execute(
            f"{' UNION ALL '.join(selects)} ORDER BY score DESC LIMIT {CANDIDATES}",
            [f"{column}: ({expression})", FIRST_ID[kind], FIRST_ID[kind] + SPAN],
        )

    def _table(self, kind: Kind, matches: Sequence[int]) -> Passages:
        """Of the passages without a vector, only the matches and their neighbours can count."""
        from chatbot.storage.ranking import Passages

        self._match_embedder()
        near = json.dumps([row_id + step for row_id in matches for step in (-1, 0, 1)])
        unembedded = """SELECT id FROM passages INDEXED BY passages_unembedded
            WHERE kind = ?1 AND vector IS NULL AND id IN (SELECT value FROM json_each(?2))"""
        changes = self.database.value("SELECT changes FROM index_state")
        state = changes, self.database.execute(unembedded, [kind, near])
        if kind not in self._tables or self._tables[kind][0] != state:
            rows = self.database.execute(
                f"""SELECT id, owner, position, vector, kind = 'thread' AND instr(text, '?'),
                    CASE kind WHEN 'thread' THEN length(text) END
                FROM passages WHERE id IN ({unembedded} UNION ALL SELECT id FROM passages
                    INDEXED BY passages_embedded WHERE kind = ?1 AND vector IS NOT NULL)""",
                [kind, near],
            )
            rows.sort(key=lambda row: (row[1], row[2], row[0]))  # SQLite would copy every vector
            self._tables[kind] = state, Passages(rows)
        return self._tables[kind][1]

    def _match_embedder(self) -> None:
        """The vectors of two models mean nothing to each other."""
        if self.database.value("SELECT embedder FROM index_state") != self.embedder.name:
            with self.database.transaction():
                self.database.execute("UPDATE passages SET vector = NULL WHERE vector IS NOT NULL")
                sql = "UPDATE index_state SET embedder = ?, changes = changes + 1"
                self.database.execute(sql, [self.embedder.name])

    def _embed(self, texts: Sequence[str]) -> Any:
        if not self._keywords_only:
            try:
                return self.embedder.embed(texts)
            except ChatbotError as error:
                self._keywords_only = True
                self.notify(f"{error} Searching by keywords only.")
        return None
