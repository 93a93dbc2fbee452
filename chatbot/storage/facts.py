"""What is remembered about the user."""

import re
from dataclasses import dataclass

from chatbot.errors import ChatbotError, UsageError
from chatbot.storage.database import Database, now
from chatbot.storage.index import put
from chatbot.storage.recall import VISIBLE
from chatbot.text import fold, stems, storable

LONGEST = 500
IN_PROMPT = 100
# Things of which a person has one at a time, so that a new statement replaces the old.
_SUBJECTS = {
    "name": r"^my name('s| is)|^call me|^i('m| am) called",
    "home": r"^i (\w+ )?(live|moved|relocated) (in|to)|^i('ve| have) (\w+ )?moved to"
    r"|^i('m| am) (now )?(based|living) in",
    "age": r"^i('m| am) (now )?\d+( years? old)?\W*$|^i (just )?turned \d+",
    "employer": r"^i (\w+ )?work (at|for)",
    "job": r"^i (\w+ )?work as",
    "diet": r"^i('m| am) [\w ]{0,16}(vegetarian|vegan|pescatarian)( \w+){0,2}\W*$"
    r"|^i [\w' ]{0,12}eat meat",
}
_POLARITY = stems("not no longer never don anymore any more now again actually really still also")
_FEELINGS = stems("like love hate dislike enjoy")


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    created: str


def subject(text: str) -> object:
    """Two facts with the same subject repeat or contradict each other."""
    plain = re.sub(r"^(actually|now|well|by the way|remember that)\W+", "", fold(text))
    for name, pattern in _SUBJECTS.items():
        if re.search(pattern, plain) and " and " not in plain:
            return name
    single = r"^my (favou?rite \w+|(?:wife|husband|partner|boss)'s name|birthday|job|email|address)"
    if found := re.match(rf"{single}(?: \w+)? is\b", plain):
        return found[1].replace("ou", "o")
    words = stems(plain) - _POLARITY
    return frozenset(words - _FEELINGS | ({"like"} if words & _FEELINGS else set())) or plain


class Facts:
    def __init__(self, database: Database) -> None:
        self.database = database

    def all(self, audience: str = "local", most: int = -1) -> list[Fact]:
        """The newest facts that a model of this audience may see, oldest first."""
        sql = f"SELECT id, text, created FROM facts WHERE {VISIBLE} ORDER BY id DESC LIMIT ?"
        return [Fact(*row) for row in self.database.execute(sql, [audience, audience, most])][::-1]

    def add(self, text: str, audience: str = "", replaces: int | None = None) -> str:
        """Returns the line that tells the user."""
        text = " ".join(storable(text).split())
        if not 0 < len(text) <= LONGEST:
            raise UsageError(f"A fact has 1 to {LONGEST} characters.")
        with self.database.transaction():
            old = [fact for fact in self.all() if subject(fact.text) == subject(text)]
            old += [fact for fact in self.all(audience) if fact.id == replaces and fact not in old]
            for fact in old:
                self._delete(fact)
            sql = "INSERT INTO facts (text, audience, created) VALUES (?, ?, ?) RETURNING id"
            fact_id = self.database.value(sql, [text, audience, now()])
            put(self.database, "fact", str(fact_id), [(0, "", text)])
        if old:
            self.database.scrub()
        replaced = "; ".join(fact.text for fact in old if fold(fact.text) != fold(text))
        return f"remembered: {text}" + (f" (instead of: {replaced})" if replaced else "")

    def match(self, wanted: str, audience: str = "local") -> Fact:
        """The one fact that a number or some words stand for."""
        facts, words = self.all(audience), stems(wanted)
        best = [f for f in facts if wanted.strip() == str(f.id) or fold(wanted) == fold(f.text)]
        if not best and not wanted.strip().isdigit():
            shared = {fact: len(words & stems(fact.text)) for fact in facts}
            enough = max([len(words) // 2 + 1, *shared.values()])
            best = [fact for fact in facts if shared[fact] >= enough]
        if len(best) > 1:
            listed = "; ".join(f"{fact.id}. {fact.text}" for fact in best)
            raise ChatbotError(f"Several facts match, so give the number of one: {listed}")
        if not best:
            raise ChatbotError(f"No remembered fact matches {wanted!r}.")
        return best[0]

    def forget(self, fact: Fact) -> str:
        with self.database.transaction():
            self._delete(fact)
        self.database.scrub()
        return f"forgot: {fact.text}"

    def _delete(self, fact: Fact) -> None:
        self.database.execute("DELETE FROM facts WHERE id = ?", [fact.id])
        self.database.unindex("fact", str(fact.id))
