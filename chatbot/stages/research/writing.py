"""The steps from sources to a checked article, which both research graphs take."""

import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.graph import StateGraph

from chatbot.errors import NoArticle
from chatbot.events import Progress, Status, report
from chatbot.models.chat_model import ChatModel
from chatbot.stages.research.article import compose
from chatbot.stages.research.check import NOT_QUOTED, NOT_READ, check, problem
from chatbot.stages.research.small_writer import SmallWriter
from chatbot.stages.research.state import Claim, Research, Update
from chatbot.stages.research.writer import Writer
from chatbot.storage.index import Embedder
from chatbot.text import words

MOST_REPAIRS = 2
# The share of the budget from which no more is searched, so that writing and checking still fit.
SEARCH_SHARE = 0.6


def phase(name: str, doing: str) -> Update:
    report(Status(doing))
    report(Progress(doing))
    return {"current_phase": name}


@dataclass
class Writing:
    model: ChatModel
    embedder: Embedder

    def add_to(self, graph: StateGraph[Any, Any, Any, Any], then: str) -> None:
        """The write-and-check subgraph: it begins at `synthesize`, and leads to the node `then`."""

        async def after_check(state: Research) -> str:
            failed = any(verdict["problem"] for verdict in state["fact_check_results"])
            return "fix_claims" if failed else then

        graph.add_sequence([self.synthesize, self.write_article, self.fact_check])
        graph.add_node(self.fix_claims)
        graph.add_conditional_edges("fact_check", after_check, ["fix_claims", then])
        graph.add_edge("fix_claims", "fact_check")

    async def writer(self) -> Writer:
        if (await self.model.abilities()).writes_at_length:
            return Writer(self.model)
        return SmallWriter(self.model, self.embedder)

    async def analyze_results(self, state: Research) -> Update:
        sources, findings = state.get("sources", []), state.get("findings", [])
        fresh = sources[state.get("analysed", 0) :]
        update = phase("analysis", f"analysing {len(fresh)} sources")
        found = await (await self.writer()).extract(state["topic"], fresh) if fresh else []
        # What has no real quote cannot be repaired, and must not reach a reviewer either.
        real = [claim for claim in found if problem(claim, sources) not in (NOT_READ, NOT_QUOTED)]
        real = [
            {**c, "text": c["quote"], "repaired": True} if problem(c, sources) else c for c in real
        ]
        by_quote = {tuple(words(claim["quote"])): claim for claim in [*findings, *real]}
        return update | {
            "findings": list(by_quote.values()),
            "found_new": len(by_quote) > len(findings),
            "analysed": len(sources),
            "removed": state.get("removed", 0) + len(found) - len(real),
        }

    async def synthesize(self, state: Research) -> Update:
        require_findings(state)
        update = phase("synthesis", f"outlining from {len(state['findings'])} findings")
        title, outline, gaps = await (await self.writer()).outline(state)
        return update | {"title": title, "outline": outline, "gaps": gaps}

    async def write_article(self, state: Research) -> Update:
        update = phase("writing", "writing the article")
        return update | {"claims": await (await self.writer()).write(state), "fixes": 0}

    async def fact_check(self, state: Research) -> Update:
        if not state["claims"]:
            raise NoArticle("No claim passed the check against its source, so there is no article.")
        update = phase("fact_check", "checking each claim against its source")
        verdicts = await check(await self.writer(), state["claims"], state["sources"])
        claims: list[Claim] = [
            {**claim, "passed": not verdict["problem"]}
            for claim, verdict in zip(state["claims"], verdicts, strict=True)
        ]
        article = compose({**state, "claims": claims})["article"]
        return update | {"claims": claims, "fact_check_results": verdicts, "article": article}

    async def fix_claims(self, state: Research) -> Update:
        """Each claim that failed is rewritten, or removed once that has not helped."""
        update = phase("fixing", "repairing the claims that failed")
        claims: list[Claim] = []
        for claim, verdict in zip(state["claims"], state["fact_check_results"], strict=True):
            if not verdict["problem"]:
                claims.append(claim)
            elif state["fixes"] < MOST_REPAIRS:
                text = await (await self.writer()).repair(claim, verdict["problem"])
                if text != claim["text"]:
                    claims.append({**claim, "text": text, "repaired": True})
        removed = state.get("removed", 0) + len(state["claims"]) - len(claims)
        return update | {"claims": claims, "fixes": state["fixes"] + 1, "removed": removed}

    async def complete(self, state: Research) -> Update:
        result = compose(state)
        message = AIMessage(result["article"], id=uuid.uuid4().hex)
        return {"current_phase": "complete", "report": result, "messages": [message]}


def require_findings(state: Research) -> None:
    if not state.get("sources"):
        failures = list(dict.fromkeys(state.get("failures", [])))
        why = " ".join(failures[:3]) or "The searches found nothing."
        raise NoArticle(f"No source could be read, so there is no article. {why}")
    if not state.get("findings"):
        raise NoArticle(
            "No source had a passage on the topic that could be quoted, so there is no article."
        )
