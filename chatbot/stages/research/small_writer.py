"""The same jobs for a small model: it judges and rewrites one quoted sentence at a time."""

import re
from collections.abc import Sequence

from chatbot.background import in_thread
from chatbot.events import Progress, report
from chatbot.models.chat_model import ChatModel
from chatbot.stages.research.quotes import best_quotes, distinct, match, without_markup
from chatbot.stages.research.state import Claim, Research, Source
from chatbot.stages.research.writer import JUDGE, Writer, feedback
from chatbot.storage.index import Embedder
from chatbot.text import stems

QUOTES_PER_ROUND, QUOTES_PER_SOURCE, QUOTES_READ = 10, 2, 25
ANSWERS = 0.55  # the similarity from which a finding answers a question
PLAN = """\
Write three short questions that an article on "{topic}" should answer. One a line.
{feedback}"""
IS_FINDING = """\
An article on "{topic}" needs facts and results. The aim or method of a study, an advertisement or \
another subject is of no use.

Sentence: {sentence}

Does this sentence state a fact or result on "{topic}"? Answer Yes or No."""
# With the rule alone, the model leaves "he said" and "we found" as they are.
REWORD = """\
Rewrite a sentence for a reader who has not seen its context. Name who or what is meant. Keep its \
meaning, its numbers and its language. Reply with one sentence.

Context: The Elm bridge is closed. Mayor Ana Ruiz saw the cracks today.
Sentence: "But we will have it open by May," she said.
Rewritten: Mayor Ana Ruiz said that the Elm bridge will be open by May.

Context: Walking and health. Older adults walked daily.
Sentence: RESULTS Moreover, we found that this lowered their blood pressure by 4%.
Rewritten: A study found that walking daily lowered older adults' blood pressure by 4%.
{feedback}
Context: {context}
Sentence: {sentence}
Rewritten:"""
CONTRADICTS = """\
Passage: {passage}

Claim: {claim}

Does the passage contradict the claim? Answer Yes or No."""
# The model leans to yes, so even odds are not enough. Chosen on SciFact's papers with even ids.
LEAST_SUPPORT, MOST_CONTRADICTION = 0.9, 0.2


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
        quotes = await in_thread(best_quotes, self.embedder, topic, sources)
        quotes = quotes[:QUOTES_READ]
        pages = {quote["url"] for quote in quotes}
        findings: list[Claim] = []
        for quote in quotes:
            report(Progress(f"choosing quotes: {len(findings)} found"))
            same_page = sum(finding["url"] == quote["url"] for finding in findings)
            if same_page >= max(QUOTES_PER_SOURCE, QUOTES_PER_ROUND // len(pages)):
                continue
            if await self.model.says_yes(IS_FINDING.format(topic=topic, sentence=quote["text"])):
                findings.append(quote)
            if len(findings) == QUOTES_PER_ROUND:
                break
        return findings

    async def outline(self, state: Research) -> tuple[str, list[Claim], list[str]]:
        """A finding goes under the question that it answers best. One with no answer is a gap."""
        findings = await in_thread(distinct, self.embedder, state["findings"])
        topic, findings = state["topic"], findings[: 2 * QUOTES_PER_ROUND]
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
        titles = {source["url"]: source["title"] for source in state["sources"]}
        claims: list[Claim] = []
        for claim in state["outline"]:
            report(Progress(f"writing: {len(claims) + 1} of {len(state['outline'])}"))
            context = f"{titles[claim['url']]} {claim.get('context', '')}".strip()
            prompt = REWORD.format(
                context=context, sentence=claim["text"], feedback=feedback(state)
            )
            reply = without_markup(await self.model.ask(prompt, longest=130))
            claims.append({**claim, "text": reply.removeprefix("Rewritten:").strip()})
        # Two findings may turn out to be one when their subjects are named.
        return await in_thread(distinct, self.embedder, claims)

    async def supports(self, passage: str, claim: str) -> bool:
        """The second question is cheap: the model has read the passage for the first."""

        async def chance(question: str) -> float:
            asked = question.format(passage=passage, claim=claim)
            return await self.model.chance_of_yes(asked)

        return (
            await chance(JUDGE) > LEAST_SUPPORT and await chance(CONTRADICTS) < MOST_CONTRADICTION
        )

    async def repair(self, claim: Claim, problem: str) -> str:
        """Unchanged, and so removed: the source's own sentence might not stand alone."""
        return claim["text"]
