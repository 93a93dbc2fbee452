"""Which of a few texts bear on a question, for material that is not worth indexing."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

from chatbot.errors import ChatbotError
from chatbot.storage.index import FLUENT, Embedder
from chatbot.storage.terms import term_stems

MOST_EMBEDDED = 60


@lru_cache(maxsize=2048)
def _vector(embedder: Embedder, text: str) -> Any:
    return embedder.embed([text])[0]


@lru_cache(maxsize=2048)
def _is_fluent(embedder: Embedder, text: str) -> bool:
    return embedder.fluency(text) > FLUENT


def is_alike(embedder: Embedder, one: str, other: str, least: float) -> bool:
    with suppress(ChatbotError):
        if _is_fluent(embedder, one) and _is_fluent(embedder, other):
            return bool(_vector(embedder, one) @ _vector(embedder, other) >= least)
    return False


def nearest(
    texts: Sequence[str], question: str, embedder: Embedder | None = None, least: float = -1
) -> list[str]:
    """Best first: by meaning, or without an embedder by the share of the question's words."""
    wanted = term_stems(question)
    scores = {text: len(wanted & term_stems(text)) / max(1, len(wanted)) for text in texts}
    with suppress(ChatbotError):
        if embedder:
            likely = sorted(scores, key=lambda text: -scores[text])[:MOST_EMBEDDED]
            scores = {t: _vector(embedder, t) @ _vector(embedder, question) for t in likely}
    return sorted((text for text in scores if scores[text] >= least), key=lambda t: -scores[t])


def pick(
    texts: Sequence[str], question: str, characters: int, embedder: Embedder | None = None
) -> list[str]:
    """The best texts that fit in so many characters, in their own order."""
    texts = list(dict.fromkeys(texts))
    if sum(map(len, texts)) <= characters:
        return texts
    by_words = nearest(texts, question)
    by_meaning = nearest(texts, question, embedder) if embedder else by_words
    chosen = set()
    # In turn: a name or a number is found by its letters, and a paraphrase by its meaning.
    for text in dict.fromkeys(chain(*zip(by_meaning, by_words, strict=False))):
        characters -= len(text)
        if characters < 0:
            break
        chosen.add(text)
    return [text for text in texts if text in chosen]
