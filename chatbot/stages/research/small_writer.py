"""The same jobs for a small model: code picks the quotes, and the model only rewords them."""

import re
from collections.abc import Sequence

from chatbot.background import in_thread
from chatbot.events import Progress, report
from chatbot.models.chat_model import ChatModel
from chatbot.stages.research.quotes import QUOTES_PER_ROUND, as_statement, best_quotes, match
from chatbot.stages.research.state import Claim, Research, Source
from chatbot.stages.research.writer import Writer, feedback
from chatbot.storage.index import Embedder
from chatbot.text import sentences, stems

ANSWERS = 0.55  # the similarity from which a finding answers a question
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


class SmallWriter(Writer):
    def __init__(self, model: ChatModel, embedder: Embedder) -> None:
        super().__init__(model)
        self.embedder = embedder

    async def plan(self, state: Research, found: Sequence[str]) -> list[str]:
        topic = state["topic"]
        lines = await self.model.ask(PLAN.format(topic=topic, feedback=feedback(state)), longest=90)
        questions = [re.sub(r"^[\W\d]+", "", line).strip() for line in lines.splitlines()]
        on_topic = [q for q in questions if q.endswith("?") and stems(q) & stems(topic)]
        return [
            *(f"{topic} {reason}" for reason in state.get("feedback", [])[-1:]),
            topic,
            *on_topic,
        ]

    async def extract(self, topic: str, sources: Sequence[Source]) -> list[Claim]:
        return await in_thread(best_quotes, self.embedder, topic, sources)

    async def outline(self, state: Research) -> tuple[str, list[Claim], list[str]]:
        """A finding goes under the question that it answers best. One with no answer is a gap."""
        topic, findings = state["topic"], state["findings"][: 2 * QUOTES_PER_ROUND]
        questions = [
            query
            for query in state.get("used_queries", [])
            if query.endswith("?") and query != topic
        ]
        fits = await in_thread(match, self.embedder, [f["text"] for f in findings], questions)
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
            report(Progress(f"writing: {len(claims) + 1} of {len(state['outline'])}"))
            prompt = REWORD.format(quote=claim["text"], feedback=feedback(state))
            text = next(iter(sentences(await self.model.ask(prompt, longest=110))), "")
            text = re.sub(r"^[\w ]{0,20}: ", "", text).strip('"')
            # Rewording that drops much of the sentence has usually changed its meaning too.
            faithful = len(stems(text) & stems(claim["text"])) >= 0.75 * len(stems(claim["text"]))
            claims.append({**claim, "text": text} if faithful and text.endswith(".") else claim)
        return claims

    async def supports(self, passage: str, claim: str) -> bool:
        return await self.model.says_yes(JUDGE.format(passage=passage, claim=claim))

    async def repair(self, claim: Claim, problem: str) -> str:
        return as_statement(claim["quote"])
