"""The terms by which passages are found."""

import re
import unicodedata
from itertools import pairwise

from chatbot.text import STOP_WORDS, stems, uncontracted

MOST_TERMS = 128
AFTER_LATIN = "\u0370"  # where Greek begins
# Scripts that put no spaces between words (Chinese, Japanese), or glue endings on (Korean).
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
# Indian scripts, Thai and their neighbours, in which a letter may be a whole syllable.
_MARKED = "\u0900-\u0963\u0966-\u0e7f\u0e80-\u0eff\u1000-\u109f\u1780-\u17d3"
_UNMARKED = re.compile("[\u0591-\u05c7\u064b-\u065f\u0640]")  # optional in Hebrew and Arabic
_SPACES = {code: chr(code) if chr(code).isalnum() else " " for code in range(128)}
_WORD = re.compile(f"([{_IDEOGRAPHS}]+)|([{_MARKED}]+)|(\\w[^ {_IDEOGRAPHS}{_MARKED}]*)")


def terms(text: str) -> list[str]:
    """SQLite stems English alone. Pieces of words stand in for a stemmer in other languages."""
    if text.isascii():  # the same terms, in a third of the time
        return [w for w in uncontracted(text).translate(_SPACES).split() if w not in STOP_WORDS]
    found: list[str] = []
    text = _UNMARKED.sub("", uncontracted(text))
    # Not `\W`, which would cut a word at each vowel that its script writes as a mark.
    gaps = {ord(sign): " " for sign in set(text) if unicodedata.category(sign)[0] not in "LMN"}
    for ideographs, marked, word in _WORD.findall(text.translate(gaps)):
        if ideographs:
            found += [*ideographs, *_pieces(ideographs, 2)]
        elif marked:
            found += _pieces(marked, 3)
        elif word >= AFTER_LATIN and word[0].isalpha():
            found += _pieces(f"0{word}0", 4)
        elif word not in STOP_WORDS:
            found.append(word)
    return found


def with_missing_terms(indexed: str, text: str) -> str:
    """An earlier release's terms for a text, and those that it did not have."""
    known = set(indexed.split())
    return " ".join([indexed, *(term for term in terms(text) if term not in known)])


def term_stems(text: str) -> set[str]:
    """For comparing the words of two texts, also in scripts without spaces."""
    return stems(" ".join(terms(text)))


def pairs(found: list[str]) -> list[str]:
    """Neighbouring words as one term, so that a phrase beats the same words scattered."""
    return [
        f"{first[:5]}0{second[:5]}"
        for first, second in pairwise(found)
        if first < AFTER_LATIN and second < AFTER_LATIN and first[0] != "0"  # not pieces of words
    ]


def match_any(found: list[str], *, inflected: bool = False) -> str:
    """An FTS5 query in which the user's words are never syntax."""
    quoted = [f'"{term}"' for term in found]
    if inflected:
        quoted += [f'"{term[:5]}"*' for term in found if len(term) > 5 and term.isalpha()]
    return " OR ".join(list(dict.fromkeys(quoted))[:MOST_TERMS])


def _pieces(word: str, size: int) -> list[str]:
    return [word[at : at + size] for at in range(max(1, len(word) - size + 1))]
