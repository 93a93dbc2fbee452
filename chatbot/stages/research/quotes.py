"""Finding the sentences of some pages that are nearest to a topic, with no language model."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from chatbot.stages.research.check import LINK
from chatbot.stages.research.state import GAP, Claim, Source
from chatbot.storage.database import Database
from chatbot.storage.index import Embedder, Hit, Index, put
from chatbot.storage.picking import is_alike
from chatbot.text import sentences

CONTEXT_SENTENCES = 2
SAME_FINDING = 0.8  # the similarity from which two sentences say the same


def best_quotes(embedder: Embedder, topic: str, sources: Sequence[Source]) -> list[Claim]:
    """Best first. The queries take turns, so that each gets its best answers."""
    quotes = [quote for source in sources for quote in _quotes_in(source)]
    queries = list(dict.fromkeys([topic, *(source["query"] for source in sources)]))
    fits = match(embedder, [quote["text"] for quote in quotes], queries)
    in_turn = zip_longest(*([n for n in fits[query] if n in fits[topic]] for query in queries))
    numbers = dict.fromkeys(n for row in in_turn for n in row if n is not None)
    return distinct(embedder, [quotes[number] for number in numbers])


def distinct(embedder: Embedder, claims: Sequence[Claim]) -> list[Claim]:
    """Of the claims that say the same, the first."""
    kept: dict[str, Claim] = {}
    for claim in claims:
        if not any(is_alike(embedder, claim["text"], other, SAME_FINDING) for other in kept):
            kept.setdefault(claim["text"], claim)
    return list(kept.values())


def match(
    embedder: Embedder, texts: Sequence[str], queries: Sequence[str]
) -> dict[str, dict[int, Hit]]:
    """For each query, the numbers of the texts that bear on it, best first."""
    index = Index(Database(), embedder, lambda problem: None)
    for number, text in enumerate(texts):
        put(index.database, "document", str(number), [(0, "", text)])
    index.embed_backlog("document")
    return {
        query: {
            int(hit.source): hit for hit in index.search("document", query, 100) if hit.relevant
        }
        for query in queries
    }


def without_markup(markdown: str) -> str:
    """The words as the page shows them, less its own citation marks."""
    from markdown_it import MarkdownIt

    blocks = MarkdownIt("commonmark", {"html": False}).parse(re.sub(r"\s*\[\d+\]", "", markdown))
    return "".join(piece.content for block in blocks for piece in block.children or [])


def _quotes_in(source: Source) -> Iterator[Claim]:
    for part in source["text"].split(GAP):
        before: list[str] = []
        for quote in sentences(part):
            text = without_markup(quote)
            whole = 50 <= len(text.encode()) <= 500 and text.rstrip("\"'”’").endswith((".", "。"))
            if whole and text.rstrip(".") != source["title"].rstrip(".") and not LINK.search(text):
                context = " ".join(before[-CONTEXT_SENTENCES:])
                yield Claim(text=text, url=source["url"], quote=quote, context=context)
            before.append(text[:500])
