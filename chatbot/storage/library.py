"""The user's documents: adding, keeping up to date, and searching them."""

import asyncio
import hashlib
import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from chatbot.errors import ChatbotError
from chatbot.readers.credentials import holds_credentials
from chatbot.readers.formats import parse, read_bytes
from chatbot.readers.sections import Section
from chatbot.settings import Settings
from chatbot.storage.index import Hit, Index, ShowProgress, put
from chatbot.text import is_url, printable, storable

# How long a turn may wait for passages that an interrupted `docs add` left without vectors.
CATCH_UP_SECONDS = 2
READERS = 2  # raise it when files are read differently, and all are read anew
CREDENTIALS = "looks like a private key or credentials. To add it all the same, name it."


class Library:
    def __init__(self, index: Index, settings: Settings, sources: Sequence[str] = ()) -> None:
        self.index = index
        self.database = index.database
        self.settings = settings
        self._to_add = sources
        self._next_check = 0.0

    def is_empty(self) -> bool:
        return not self.database.execute("SELECT 1 FROM documents LIMIT 1")

    def documents(self) -> list[tuple[str, int]]:
        """Each source with its number of passages."""
        return self.database.execute(
            """SELECT source, (SELECT count(*) FROM passages WHERE kind = 'document'
            AND owner = source) FROM documents ORDER BY source"""
        )

    def add(self, sources: Sequence[str], progress: ShowProgress) -> Counter[str]:
        """Returns how many documents were added, updated, unchanged, removed and skipped."""
        from chatbot.readers.folders import walk

        rows = self.database.execute("SELECT source, stamp, named FROM documents")
        stamps = {source: stamp for source, stamp, _ in rows}
        was_named = {source: named for source, _, named in rows}
        wanted: dict[str, bool] = {}  # whether each is named itself, not found in a folder
        covered: set[str] = set()
        for source in map(_full_name, sources):
            inside = _within(source, list(stamps))
            covered.update(inside)
            if is_url(source) or os.path.isfile(source):
                wanted[source] = True
            elif os.path.isdir(source):
                for file in walk(Path(source), self.index.notify):
                    wanted.setdefault(file, bool(was_named.get(file)))
            elif not inside:
                raise ChatbotError(f"There is no file or folder {source}.")
        for source in covered - set(wanted):
            if was_named[source] != 0 and os.path.isfile(source):
                wanted[source] = True
        counts = Counter({"removed": self._forget(sorted(covered - set(wanted)))})
        for done, (source, named) in enumerate(wanted.items(), 1):
            same = not is_url(source) and stamps.get(source) == _stamp(source) != ""
            if same and was_named[source] == named:
                counts["unchanged"] += 1
            elif not named and holds_credentials(source):
                self.index.notify(f"skipped: {source} {CREDENTIALS}")
                counts["skipped"] += 1
                counts["removed"] += self._forget([source] if source in stamps else [])
            else:
                counts[self._update(source)] += 1
                sql = "UPDATE documents SET named = ? WHERE source = ?"
                self.database.execute(sql, [named, storable(source)])
            progress("reading", done, len(wanted))
        if counts["removed"] or counts["updated"]:
            self.database.scrub()
        self.index.embed_backlog("document", progress)
        return counts

    def remove(self, source: str) -> int:
        known = [name for name, _ in self.documents()]
        if not (count := self._forget(_within(_full_name(source), known))):
            raise ChatbotError(f"{source} is not in the library. `chatbot docs list` shows it.")
        self.database.scrub()
        return count

    def search(self, query: str, count: int, progress: ShowProgress | None = None) -> list[Hit]:
        """With `progress`, waits until every passage has its vector."""
        self.prepare(lambda what, done, total: None)
        if time.monotonic() >= self._next_check:
            started = time.monotonic()
            self._refresh(self.database.execute("SELECT source, stamp FROM documents"))
            # A large library is checked less often. The files of the hits always are.
            spent = time.monotonic() - started
            self._next_check = started + (min(60, spent * 100) if spent > 0.01 else 0)
        for _ in range(5):
            self.index.embed_backlog("document", progress, 1e9 if progress else CATCH_UP_SECONDS)
            hits = self.index.search("document", query, count)
            sql = "SELECT source, stamp FROM documents WHERE source = ?"
            sources = {hit.source for hit in hits}
            stale = self._refresh([r for s in sources for r in self.database.execute(sql, [s])])
            if not stale:
                break
        return self._without_secrets([hit for hit in hits if hit.source not in stale])

    def relevant(self, query: str, count: int = 6) -> list[Hit]:
        """Once any passage is relevant, one that has only a word of the query may correct it."""
        hits = self.search(query, count * 3)
        relevant = [hit for hit in hits if hit.relevant]
        others = [hit for hit in hits[:count] if hit.shares_a_word and not hit.relevant]
        return [*relevant, *others][:count] if relevant else []

    def beginnings(self, count: int) -> list[Hit]:
        sql = """SELECT owner, position, label, text FROM passages WHERE kind = 'document'
            ORDER BY position, id LIMIT ?"""
        return self._without_secrets([Hit(*row) for row in self.database.execute(sql, [count])])

    def prepare(self, progress: ShowProgress) -> None:
        """Read the sources that this library was made for, if it has not yet."""
        if self._to_add:
            self.add(self._to_add, progress)
            if self.is_empty():
                raise ChatbotError(f"No text could be read from {', '.join(self._to_add)}.")
            self._to_add = ()

    def _without_secrets(self, hits: Sequence[Hit]) -> list[Hit]:
        """Format 1 took credentials along with their folder, and any note may hold a key."""
        sql = "SELECT named FROM documents WHERE source = ?"
        return [
            replace(hit, text=self.settings.redact(hit.text))
            for hit in hits
            if self.database.value(sql, [hit.source]) or not holds_credentials(hit.source)
        ]

    def _refresh(self, stamps: Sequence[tuple[str, str]]) -> list[str]:
        stale = [  # new readers alone are left to `docs add`, since a whole library takes long
            name
            for name, stamp in stamps
            if not is_url(name) and stamp.split()[-3:] != _stamp(name).split()[-3:]
        ]
        if {self._update(source) for source in stale} - {"unchanged"}:
            self.database.scrub()
        return stale

    def _update(self, source: str) -> str:
        database, stamp = self.database, _stamp(source)
        if source != storable(source):
            self.index.notify(f"skipped: the name of {printable(source)} is not valid Unicode.")
            return "skipped"
        before = database.value("SELECT digest FROM documents WHERE source = ?", [source])
        try:
            sections, outcome = self._read(source), "added" if before is None else "updated"
        except ChatbotError as error:
            self.index.notify(f"skipped: {error}")
            if before is None or is_url(source):
                return "skipped"
            # Its old text goes, but its name stays: the drive that holds it may come back.
            sections, outcome = [], "skipped"
        digest = hashlib.sha256(repr((READERS, sections)).encode()).hexdigest()
        title = sections[0].title if sections else ""
        parts = [(n, storable(s.place), storable(s.text)) for n, s in enumerate(sections)]
        with database.transaction():
            database.execute(
                """INSERT INTO documents (source, stamp, digest) VALUES (?, ?, ?) ON CONFLICT
                DO UPDATE SET stamp = excluded.stamp, digest = excluded.digest""",
                [source, stamp, digest],
            )
            if digest == before:
                return "unchanged" if sections else "skipped"
            database.unindex("document", source)
            put(database, "document", source, parts, title if len(title) < 300 else "")
        return outcome

    def _read(self, source: str) -> list[Section]:
        if not is_url(source):
            return parse(read_bytes(Path(source)), source, self.index.notify)
        from chatbot.readers.pages import read_page

        return asyncio.run(read_page(source, self.settings, self.index.notify))

    def _forget(self, sources: Sequence[str]) -> int:
        with self.database.transaction():
            for source in sources:
                self.database.execute("DELETE FROM documents WHERE source = ?", [source])
                self.database.unindex("document", source)
        return len(sources)


def _full_name(source: str) -> str:
    return source if is_url(source) else os.path.realpath(os.path.expanduser(source))


def _within(source: str, names: Sequence[str]) -> list[str]:
    folder = os.path.join(source, "")
    return [n for n in names if n == source or (not is_url(n) and n.startswith(folder))]


def _stamp(path: str) -> str:
    """Changes when the file does, even if its time of modification is set back."""
    try:
        stat = os.stat(path)
    except OSError, ValueError:
        return ""
    return f"{READERS} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
