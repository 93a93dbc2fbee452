"""What is remembered about the user. A fact may be set aside, but only the user erases one."""

from dataclasses import dataclass
from datetime import datetime

from chatbot.errors import ChatbotError, UsageError
from chatbot.storage.database import Database, now
from chatbot.storage.index import put
from chatbot.storage.recall import VISIBLE
from chatbot.text import fold, storable

LONGEST = 500
IN_PROMPT = 100


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    created: str
    replaced_by: int | None = None

    @property
    def day(self) -> str:
        return f"{datetime.fromisoformat(self.created).astimezone():%Y-%m-%d}"


def _plain(text: str) -> str:
    return " ".join(fold(text).split()).rstrip(".!。")


def _tokens(text: str) -> set[str]:
    """Whole words with their signs, so that C++ is not C#."""
    return {word.strip(".,;:!?\"'()") for word in fold(text).split()}


class Facts:
    def __init__(self, database: Database) -> None:
        self.database = database

    def all(self, audience: str = "local", most: int = -1, set_aside: bool = False) -> list[Fact]:
        """The newest facts that a model of this audience may see, oldest first."""
        rows = self.database.execute(
            f"""SELECT id, text, created, replaced_by FROM facts
            WHERE {VISIBLE} AND (? OR replaced_by IS NULL)
            ORDER BY created DESC, id DESC LIMIT ?""",
            [audience, audience, set_aside, most],
        )
        return [Fact(*row) for row in reversed(rows)]

    def add(self, text: str, audience: str = "", replaces: int | None = None) -> str:
        """Returns the line that tells the user. A fact that is told again gets today's date."""
        text = " ".join(storable(text).split())
        if not 0 < len(text) <= LONGEST:
            raise UsageError(f"A fact has 1 to {LONGEST} characters.")
        with self.database.transaction():
            known = self.all(audience, set_aside=True)
            fact_id = next((fact.id for fact in known if _plain(fact.text) == _plain(text)), None)
            if fact_id is None:
                sql = "INSERT INTO facts (text, audience, created) VALUES (?, ?, ?) RETURNING id"
                fact_id = self.database.value(sql, [text, audience, now()])
                put(self.database, "fact", str(fact_id), [(0, "", text)])
            self._make_newest(fact_id)
            for old in known:
                if old.id == replaces and old.id != fact_id:
                    sql = "UPDATE facts SET replaced_by = ? WHERE id = ?"
                    self.database.execute(sql, [fact_id, old.id])
                    return (
                        f"remembered: {text} (instead of: {old.text}; "
                        f"`chatbot facts restore {old.id}` brings that back)"
                    )
        return f"remembered: {text}"

    def restore(self, fact: Fact) -> str:
        if fact.replaced_by is None:
            raise ChatbotError(f"Fact {fact.id} is not set aside: {fact.text}")
        self._make_newest(fact.id)
        return f"restored: {fact.text}"

    def match(self, wanted: str, audience: str = "local") -> Fact:
        """The one fact that has this number, this text, or every one of these words."""
        facts, words = self.all(audience, set_aside=True), _tokens(wanted)
        if wanted.strip().isdigit():
            found = [fact for fact in facts if str(fact.id) == wanted.strip()]
        else:
            found = [fact for fact in facts if _plain(fact.text) == _plain(wanted)]
            found = found or [fact for fact in facts if words and words <= _tokens(fact.text)]
        if len(found) > 1:
            listed = "; ".join(f"{fact.id}. {fact.text}" for fact in found)
            raise ChatbotError(f"Several facts match, so give the number of one: {listed}")
        if not found:
            raise ChatbotError(f"No remembered fact matches {wanted!r}. Give its number.")
        return found[0]

    def forget(self, fact: Fact) -> str:
        with self.database.transaction():
            self.database.execute("DELETE FROM facts WHERE id = ?", [fact.id])
            self.database.unindex("fact", str(fact.id))
        self.database.scrub()
        return f"forgot: {fact.text}"

    def _make_newest(self, fact_id: int) -> None:
        sql = "UPDATE facts SET created = ?, replaced_by = NULL WHERE id = ?"
        self.database.execute(sql, [now(), fact_id])
