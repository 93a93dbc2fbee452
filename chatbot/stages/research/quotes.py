"""Picking a page's quotable findings on a topic, with no language model."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from chatbot.stages.research.check import LINK
from chatbot.stages.research.state import Claim, Source
from chatbot.storage.database import Database
from chatbot.storage.index import Embedder, Hit, Index, put
from chatbot.storage.passages import term_stems
from chatbot.text import sentences, stems

QUOTES_PER_ROUND, QUOTES_PER_SOURCE = 10, 2
# Similarities: a sentence is on the topic this near to the best one and from this value on. A page
# that lacks some of the topic's words must reach the last.
TOPIC_RANGE, TOPIC_LEAST, SAME_TOPIC = 0.22, 0.42, 0.65
# Words that frame a topic without being part of it.
_FRAME = stems(
    "cause effect impact influence role history overview use work benefit risk between life"
)
# A sentence that states an aim or a method, or that leans on the one before, is no finding.
_NO_FINDING = re.compile(
    r"(?i)^(to|those|it|they|such|its|their|both|there|the (goal|purpose|objective)|data|design"
    r"|setting|participants|methods?|objectives?|evaluate|(main )?outcome (measures?|variables?))\b"
    r"|\?|\b(we|our|(?-i:us)|this|these|whether|aim(ed|s)?|sought"
    r"|the (authors|report|present)"
    r"|(was|were) (randomi|assign|recruit|enroll|measur|includ|assess|examin|evaluat)\w*)\b"
)
_NO_RESULTS = re.compile(  # headings of an abstract
    r"(?i)^(?!.*(result|finding)).*(objective|aim|purpose|design|setting|method|participant|patient"
    r"|measure|intervention|exposure|data|selection)"
)
_LABEL = re.compile(
    r"^[A-Z][A-Z ,/&]{5,}:? (?=[A-Z0-9])|^(Results|Conclusions?|Background):? (?=[A-Z])|^[-*#> ]+"
)
_OPENER = re.compile(
    r"(?i)^((however|moreover|furthermore|thus|therefore|in (addition|conclusion|summary)"
    r"|here|overall"
    r"|additionally|finally|(taken )?together),? )?((we|our \w+) (\w+ )?(show|f[io]u?nd"
    r"|report|demonstrat|conclud)\w* that )?"
)


def best_quotes(embedder: Embedder, topic: str, sources: Sequence[Source]) -> list[Claim]:
    about = [f"{source['title']} {source['text'][:400]}" for source in sources]
    # A page on half of the topic is about something else.
    wanted = term_stems(topic) - _FRAME
    pages = [
        number
        for number, hit in match(embedder, about, [topic])[topic].items()
        if hit.similarity >= SAME_TOPIC
        or len(wanted - term_stems(f"{about[number]} {sources[number]['text']}"))
        <= len(wanted) // 4
    ]
    candidates = [
        Claim(text=as_statement(quote), url=sources[number]["url"], quote=quote)
        for number in pages
        for quote in _findings_in(sources[number])
    ]
    queries = list(dict.fromkeys([topic, *(source["query"] for source in sources)]))
    fits = match(embedder, [claim["text"] for claim in candidates], queries)
    usable = _on_topic(fits[topic], topic)
    # The queries take turns, so that each gets its best answers.
    in_turn = zip_longest(*([n for n in fits[query] if n in usable] for query in queries))
    chosen: list[Claim] = []
    for number in dict.fromkeys(n for row in in_turn for n in row if n is not None):
        same_page = sum(claim["url"] == candidates[number]["url"] for claim in chosen)
        if same_page < max(QUOTES_PER_SOURCE, QUOTES_PER_ROUND // len(pages)):
            chosen.append(candidates[number])
    return chosen[:QUOTES_PER_ROUND]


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


def _on_topic(hits: dict[int, Hit], topic: str) -> list[int]:
    """Those that have most of the topic's words, or else come near the best in meaning."""
    wanted, best = stems(topic), max((hit.similarity for hit in hits.values()), default=0)
    return [
        number
        for number, hit in hits.items()
        if hit.similarity >= min(best, TOPIC_LEAST)  # all are 0 when there are no embeddings
        and (
            hit.similarity >= best - TOPIC_RANGE
            or len(wanted & stems(hit.text)) > 0.6 * len(wanted)
        )
    ]


def _findings_in(source: Source) -> Iterator[str]:
    """The sentences that state something and can stand alone."""
    section = ""
    for sentence in sentences(source["text"]):
        if label := _LABEL.match(sentence):
            section = label[0]
        quote = _LABEL.sub("", sentence)
        whole = 50 <= len(quote) <= 400 and quote[-1] in ".。"
        is_title = quote.rstrip(".") == source["title"].rstrip(".")
        unfit = _NO_RESULTS.search(section) or _NO_FINDING.search(as_statement(quote))
        if whole and not (is_title or unfit or LINK.search(quote)):
            yield quote


def as_statement(quote: str) -> str:
    text = re.sub(r"\s*\[\d+\]", "", _OPENER.sub("", quote))
    return text[:1].upper() + text[1:]
