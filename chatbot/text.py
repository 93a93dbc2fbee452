"""Small operations on text that every layer needs."""

import ipaddress
import re
import unicodedata
from datetime import date
from urllib.parse import urlsplit

URL = re.compile(r"https?://(?:[^\s<>\"'`()\[\]]|\([^\s()]*\))+(?<![.,;:!?*])", re.IGNORECASE)
COLOUR_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM][rs]\.)(?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)(?<!\bal\.)"
    r"(?<!\bRs\.)(?<!\bSt\.)\s+(?![a-z])|(?<=[。！？])|\n+"
)
_LEANING = re.compile(
    r"^(and|but|so|also|(what|how) about)\b|\b(that|this|there)\W*$"
    r"|\b(it|its|they|them|their|he|she|his|her|ones?|those|these|else|more|former|latter)\b"
)
_STATEMENT = re.compile(
    r"(?i)(?!(wh\w+|how|explain|tell|give|write|show|can|could|please|search|look|find"
    r"|make|list|summari[sz]e|translate|fix|add|check|help|suggest|forget)\b)"
    r"[^?]*\b(i|my|our|we|is|are|was|remember)\b[^?]*"
)
_CONTRACTION = re.compile(r"'(?<=\w')(s|d|ll|m|re|ve|t)\b")
STOP_WORDS = frozenset(
    """a about am an and are as at be been but by can could did do does for from had has have he
    her him his how i if in into is it its me my of on or our she should so than that the their
    them then there these they this those to us was we were what when where which who whom why
    will with would you your""".split()  # noqa: SIM905
)


def storable(text: str) -> str:
    """Replace lone surrogates, which neither SQLite nor a JSON request can hold."""
    return _SURROGATES.sub("\ufffd", text)


def printable(text: str) -> str:
    """Drop the characters that a terminal would obey instead of show."""
    return storable(_CONTROLS.sub("", text))


def escaped(text: str) -> str:
    """For text that is to be judged: what `printable` would drop is spelt out instead."""
    return storable(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text))


def one_line(text: str, width: int = 80) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def fold(text: str) -> str:
    """The form in which two spellings of the same text compare equal."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def uncontracted(text: str) -> str:
    """Folded and without endings such as 's, so that a lone letter means one: vitamin D."""
    return _CONTRACTION.sub("", fold(text))


def words(text: str) -> list[str]:
    return re.findall(r"\w+", uncontracted(text))


def stems(text: str) -> set[str]:
    """The words that carry meaning, cut short so that most inflections match."""
    return {
        re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word)[:6]
        for word in words(text)
        if word not in STOP_WORDS
    }


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def statements(message: str) -> list[str]:
    """The sentences that tell something, as opposed to questions and requests."""
    return [s for s in sentences(message[:1000]) if 10 < len(s) < 200 and _STATEMENT.fullmatch(s)]


def today() -> str:
    now = date.today()
    return f"Today is {now:%A}, {now.day} {now:%B %Y}."


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_follow_up(question: str) -> bool:
    """Whether a question leans on the one before it."""
    folded = fold(question)
    leaning = _LEANING.search(folded)
    # In "Who owns the new design, and when is it due?" the question itself says what "it" is.
    before = stems(folded[: leaning.start()]) if leaning else ()
    return len(stems(question)) < 2 or bool(leaning and len(question) < 80 and len(before) < 3)


def is_nearby(url: str) -> bool:
    """Whether a server is on this computer or its private network."""
    name = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(name).is_global
    except ValueError:
        return name == "localhost" or name.endswith((".localhost", ".local", ".lan", ".internal"))
