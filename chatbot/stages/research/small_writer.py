"""The same jobs for a small model: code picks the quotes, and the model only rewords them."""

import re
from collections import Counter
from collections.abc import Sequence

from chatbot.background import in_thread
from chatbot.events import report
from chatbot.stages.research.check import LINK
from chatbot.stages.research.state import Claim, Research, Source
from chatbot.stages.research.writer import Writer, feedback
from chatbot.storage.index import put
from chatbot.text import sentences, stems

QUOTES_PER_ROUND, QUOTES_PER_SOURCE = 10, 2
PLAN = """\
Write three short questions that an article on "{topic}" should answer. One a line.
{feedback}"""
REWORD = """\
Rewrite the sentence in plain words as one complete statement. Keep its meaning and its numbers, \
and add nothing.
{feedback}
Sentence: {quote}"""
# A sentence that states an aim or a method, or that leans on the one before, is no finding.
_NO_FINDING = re.compile(
    r"(?i)^(to|these|this|those|it|they|such|its|their|both|there)\b|\?|\b(whether|aim(ed|s)?|sought|"
    r"(we|study|review|article|paper) (\w+ )?(examin|investigat|assess|evaluat|review"
    r"|discuss|describ|"
    r"us|conduct|perform|stud|summari|test|compar|analy|measur|search|includ|focus)\w*|"
    r"were (randomi|assign|recruit|enroll|measur|includ|assess)\w*)\b"
)
_LABEL = re.compile(r"^[A-Z][A-Z ,/&]{5,}:? (?=[A-Z0-9])|^[-*#> ]+")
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
        quotes = await in_thread(self._best_quotes, topic, sources)
        return [Claim(text=_as_statement(quote), url=url, quote=quote) for url, quote in quotes]

    async def outline(self, state: Research) -> tuple[str, list[Claim], list[str]]:
        topic, findings = state["topic"], state["findings"][: 2 * QUOTES_PER_ROUND]
        query_of = {source["url"]: source["query"] for source in state["sources"]}
        answered = {query_of[finding["url"]] for finding in findings}
        urls = list(dict.fromkeys(finding["url"] for finding in findings))
        ordered = sorted(findings, key=lambda finding: urls.index(finding["url"]))
        gaps = [query for query in state.get("used_queries", []) if query not in answered | {topic}]
        return topic[:1].upper() + topic[1:], ordered, gaps

    async def write(self, state: Research) -> list[Claim]:
        claims: list[Claim] = []
        for claim in state["outline"]:
            report("waiting", f"writing: {len(claims) + 1} of {len(state['outline'])}")
            prompt = REWORD.format(quote=claim["text"], feedback=feedback(state))
            text = next(iter(sentences(await self.services.model.ask(prompt, longest=110))), "")
            text = re.sub(r"^[\w ]{0,20}: ", "", text).strip('"')
            # Rewording that drops much of the sentence has usually changed its meaning too.
            faithful = len(stems(text) & stems(claim["text"])) >= 0.6 * len(stems(claim["text"]))
            claims.append({**claim, "text": text} if faithful and text.endswith(".") else claim)
        return claims

    async def repair(self, claim: Claim, problem: str) -> str:
        return _as_statement(claim["quote"])

    def _best_quotes(self, topic: str, sources: Sequence[Source]) -> list[tuple[str, str]]:
        index = self.services.scratch_index()
        candidates = [
            (source["url"], quote)
            for source in sources
            for sentence in sentences(source["text"])
            if 50 <= len(quote := _LABEL.sub("", sentence)) <= 350
            and quote[-1] in ".。"
            and quote.rstrip(".") != source["title"].rstrip(".")
            and not (_NO_FINDING.search(_as_statement(quote)) or LINK.search(quote))
        ]
        for number, (_, quote) in enumerate(candidates):
            put(index.database, "document", str(number), [(0, "", quote)])
        index.embed_backlog("document")
        hits = index.search("document", topic, 5 * QUOTES_PER_ROUND)
        chosen: list[tuple[str, str]] = []
        taken: Counter[str] = Counter()
        for hit in hits:
            url, quote = candidates[int(hit.source)]
            if hit.relevant and hit.score > 0.6 * hits[0].score:
                taken[url] += 1
                chosen += (
                    [(url, quote)] if taken[url] <= QUOTES_PER_SOURCE or len(sources) < 4 else []
                )
        return chosen[:QUOTES_PER_ROUND]


def _as_statement(quote: str) -> str:
    text = re.sub(r"\s*\[\d+\]", "", _OPENER.sub("", quote))
    return text[:1].upper() + text[1:]
