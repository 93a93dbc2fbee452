"""The research graph: plan, search and analyse in rounds; then write, and check every claim."""

from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from chatbot.nodes.services import Services
from chatbot.stages import Graph
from chatbot.stages.research import gather
from chatbot.stages.research.state import Request, Research, Update
from chatbot.stages.research.steps import SEARCH_SHARE, Steps, has_failures, phase, require_findings
from chatbot.stages.research.writer import QUERIES_PER_ROUND
from chatbot.text import stems
from chatbot.tools.calls import decide

MAX_ITERATIONS = 7
EACH_STAGE = {"review_at_each_stage"}
BEFORE_WRITING = {"review_before_writing", *EACH_STAGE}


def review(
    state: Research, modes: set[str], details: dict[str, Any], on: str, back: str
) -> Command[Any]:
    """Pause if the review mode asks for it. A rejection's reason steers the next attempt."""
    if state.get("review_mode") not in modes:
        return Command(goto=on)
    approved, reason = decide(f"review the {next(iter(details))}", details)
    return (
        Command(goto=on)
        if approved
        else Command(goto=back, update={"feedback": [reason] if reason else []})
    )


async def approval_queries(state: Research) -> Command[Literal["execute_search", "plan_queries"]]:
    modes = EACH_STAGE if state["planned_queries"] else set()
    return review(
        state, modes, {"queries": state["planned_queries"]}, "execute_search", "plan_queries"
    )


async def approval_findings(state: Research) -> Command[Literal["synthesize", "plan_queries"]]:
    require_findings(state)
    findings = [f"{finding['text']} ({finding['url']})" for finding in state["findings"]]
    return review(state, BEFORE_WRITING, {"findings": findings}, "synthesize", "plan_queries")


async def approval_article(state: Research) -> Command[Literal["complete", "write_article"]]:
    return review(state, EACH_STAGE, {"article": state["article"]}, "complete", "write_article")


async def after_check(state: Research) -> Literal["fix_claims", "approval_article"]:
    return "fix_claims" if has_failures(state) else "approval_article"


def build(services: Services) -> Graph:
    steps, one_round = Steps(services), gather.build(services)

    async def plan_queries(state: Research) -> Update:
        update = phase("planning", f"planning round {state.get('iteration', 0) + 1}")
        seen, planned = [stems(query) for query in state.get("used_queries", [])], []
        for query in await steps.writer.plan(state) or [state["topic"]]:
            if query.strip() and stems(query) not in seen:
                seen.append(stems(query))
                planned.append(query.strip())
        return update | {"planned_queries": planned[:QUERIES_PER_ROUND]}

    async def execute_search(state: Research) -> Update:
        update, queries = phase("searching", "searching"), state["planned_queries"]
        given = {"topic": state["topic"], "queries": queries, "skip": state.get("tried_urls", [])}
        found = await one_round.ainvoke(given | {"library": state.get("library", False)})
        return update | {
            "iteration": state.get("iteration", 0) + 1,
            "used_queries": queries,
            "tried_urls": [source["url"] for source in found.get("chosen", [])],
            "sources": found["sources"],
            "failures": found["failures"],
        }

    async def decide_continuation(
        state: Research,
    ) -> Command[Literal["plan_queries", "approval_findings"]]:
        rounds_left = state["iteration"] < state.get("max_iterations", MAX_ITERATIONS)
        go_on = rounds_left and state["found_new"] and not steps.model.budget_spent(SEARCH_SHARE)
        return Command(goto="plan_queries" if go_on else "approval_findings")

    graph = StateGraph(Research, input_schema=Request)
    graph.add_sequence([plan_queries, approval_queries])
    graph.add_sequence([execute_search, steps.analyze_results, decide_continuation])
    graph.add_node(approval_findings)
    graph.add_sequence([steps.synthesize, steps.write_article, steps.fact_check])
    graph.add_node(steps.fix_claims)
    graph.add_node(approval_article)
    graph.add_node(steps.complete)
    graph.add_edge(START, "plan_queries")
    graph.add_conditional_edges("fact_check", after_check)
    graph.add_edge("fix_claims", "fact_check")
    graph.add_edge("complete", END)
    return graph.compile(services.checkpointer)
