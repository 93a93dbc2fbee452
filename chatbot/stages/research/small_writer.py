"""The same jobs for a small model: code picks the quotes, and the model only rewords them."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

from chatbot.background import in_thread
from chatbot.events import report
from chatbot.stages.research.check import LINK
from chatbot.stages.research.state import Claim, Research, Source
from chatbot.stages.research.writer import Writer, feedback
from chatbot.storage.index import Hit, put
from chatbot.text import sentences, stems

if TYPE_CHECKING:
    from chatbot.models.embedded.model import EmbeddedModel

QUOTES_PER_ROUND, QUOTES_PER_SOURCE = 10, 2
# Similarities: a text is on the topic this near to the best one and from this value on, and it
# answers a question from the last.
TOPIC_RANGE, TOPIC_LEAST, ANSWERS = 0.22, 0.42, 0.55
ODDS = 1.1  # of yes to no, from which a claim counts as supported
PLAN = """\
Write three short questions that an article on "{topic}" should answer. One a line.
{feedback}"""
REWORD = """\
Rewrite the sentence in plain words as one complete statement. Keep its meaning and its numbers, \
and add nothing.
{feedback}
Sentence: {quote}"""
# Asked outright, a small model says yes to nearly anything. Examples of both answers balance it.
JUDGE = """\
Does each claim follow from its passage?

Passage: Walking daily lowered blood pressure in older adults.
Claim: Walking raises blood pressure.
Follows: No

Passage: Plants without the gene grew half as tall.
Claim: The gene promotes growth.
Follows: Yes

Passage: The bridge opened in spring and carries four lanes.
Claim: The bridge is unsafe.
Follows: No

Passage: Sales did not change after the price cut.
Claim: The price cut had no effect on sales.
Follows: Yes

Passage: Blocking the receptor prevented the swelling.
Claim: The receptor protects against swelling.
Follows: No

Passage: Children who slept longer scored better in the tests.
Claim: Sleep is linked to better test results.
Follows: Yes

Passage: {passage}
Claim: {claim}
Follows:"""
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


class SmallWriter(Writer):
    async def plan(self, state: Research) -> list[str]:
        topic = state["topic"]
        lines = await self.services.model.ask(
            PLAN.format(topic=topic, feedback=feedback(state)), longest=90
        )
        questions = [re.sub(r"^[\W\d]+", "", line).strip() for line in lines.splitlines()]
        on_topic = [q for q in questions if q.endswith("?") and stems(q) & stems(topic)]
        return [
            *(f"{topic} {reason}" for reason in state.get("feedback", [])[-1:]),
            topic,
            *on_topic,
        ]

    async def extract(self, topic: str, sources: Sequence[Source]) -> list[Claim]:
        return await in_thread(self._best_quotes, topic, sources)

    async def outline(self, state: Research) -> tuple[str, list[Claim], list[str]]:
        """A finding goes under the question that it answers best. One with no answer is a gap."""
        topic, findings = state["topic"], state["findings"][: 2 * QUOTES_PER_ROUND]
        questions = [
            query
            for query in state.get("used_queries", [])
            if query.endswith("?") and query != topic
        ]
        fits = await in_thread(self._match, [f["text"] for f in findings], questions)
        sections: dict[str, list[Claim]] = {query: [] for query in [topic, *questions]}
        for number, finding in enumerate(findings):
            near = {
                query: fits[query][number].similarity
                for query in questions
                if number in fits[query] and (stems(query) - stems(topic)) & stems(finding["text"])
            }
            best = max(near, key=lambda query: near[query], default=topic)
            sections[best if near.get(best, 0) >= ANSWERS else topic].append(finding)
        ordered: list[Claim] = [
            {**finding, "heading": "" if query == topic else query}
            for query, group in sections.items()
            for finding in group
        ]
        return topic[:1].upper() + topic[1:], ordered, [q for q in questions if not sections[q]]

    async def write(self, state: Research) -> list[Claim]:
        claims: list[Claim] = []
        for claim in state["outline"]:
            report("waiting", f"writing: {len(claims) + 1} of {len(state['outline'])}")
            prompt = REWORD.format(quote=claim["text"], feedback=feedback(state))
            text = next(iter(sentences(await self.services.model.ask(prompt, longest=110))), "")
            text = re.sub(r"^[\w ]{0,20}: ", "", text).strip('"')
            # Rewording that drops much of the sentence has usually changed its meaning too.
            faithful = len(stems(text) & stems(claim["text"])) >= 0.75 * len(stems(claim["text"]))
            claims.append({**claim, "text": text} if faithful and text.endswith(".") else claim)
        return claims

    async def supports(self, passage: str, claim: str) -> bool:
        model = cast("EmbeddedModel", self.services.model)
        chances = await model.next_word(JUDGE.format(passage=passage, claim=claim))
        return chances.get("yes", 0) > ODDS * chances.get("no", 0)

    async def repair(self, claim: Claim, problem: str) -> str:
        return _as_statement(claim["quote"])

    def _best_quotes(self, topic: str, sources: Sequence[Source]) -> list[Claim]:
        about = [f"{source['title']} {source['text'][:400]}" for source in sources]
        pages = _on_topic(self._match(about, [topic])[topic], topic)
        # A page on half of the topic is used only when those on all of it are too few.
        whole = [
            n
            for n in pages
            if stems(topic) <= stems(sources[n]["title"] + " " + sources[n]["text"])
        ]
        pages = whole if len(whole) >= 3 else pages
        candidates = [
            Claim(text=_as_statement(quote), url=sources[number]["url"], quote=quote)
            for number in pages
            for quote in _findings_in(sources[number])
        ]
        queries = list(dict.fromkeys([topic, *(source["query"] for source in sources)]))
        fits = self._match([claim["text"] for claim in candidates], queries)
        usable = _on_topic(fits[topic], topic)
        # The queries take turns, so that each gets its best answers.
        in_turn = zip_longest(*([n for n in fits[query] if n in usable] for query in queries))
        chosen: list[Claim] = []
        for number in dict.fromkeys(n for row in in_turn for n in row if n is not None):
            same_page = sum(claim["url"] == candidates[number]["url"] for claim in chosen)
            if same_page < max(QUOTES_PER_SOURCE, QUOTES_PER_ROUND // len(pages)):
                chosen.append(candidates[number])
        return chosen[:QUOTES_PER_ROUND]

    def _match(self, texts: Sequence[str], queries: Sequence[str]) -> dict[str, dict[int, Hit]]:
        """For each query, the numbers of the texts that bear on it, best first."""
        index = self.services.scratch_index()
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
        unfit = _NO_RESULTS.search(section) or _NO_FINDING.search(_as_statement(quote))
        if whole and not (is_title or unfit or LINK.search(quote)):
            yield quote


def _as_statement(quote: str) -> str:
    text = re.sub(r"\s*\[\d+\]", "", _OPENER.sub("", quote))
    return text[:1].upper() + text[1:]
