"""The research graph: plan, search and analyse in rounds; then write, and check every claim."""

from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer, Command

from chatbot.stages.research.state import Assignment, Research, Update
from chatbot.stages.research.writer import QUERIES_PER_ROUND
from chatbot.stages.research.writing import SEARCH_SHARE, Writing, phase, require_findings
from chatbot.text import is_url, stems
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
    if approved:
        return Command(goto=on)
    return Command(goto=back, update={"feedback": [reason] if reason else []})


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


def known_to_the_web(state: Research) -> list[str]:
    """What the planner reads may end up in a query, so beside a library it reads only these."""
    pages = {
        s["url"] for s in state.get("sources", []) if is_url(s["url"]) and not s.get("private")
    }
    return [finding["quote"] for finding in state.get("findings", []) if finding["url"] in pages]


def build(writing: Writing, one_round: Any, checkpointer: Checkpointer, web: bool = True) -> Any:
    """`one_round` is the graph of `gather.py`."""

    async def plan_queries(state: Research) -> Update:
        update = phase("planning", f"planning round {state.get('iteration', 0) + 1}")
        seen, planned = [stems(query) for query in state.get("used_queries", [])], []
        found = [finding["text"] for finding in state.get("findings", [])]
        found = known_to_the_web(state) if web and state.get("library") else found
        for query in await (await writing.writer()).plan(state, found) or [state["topic"]]:
            if query.strip() and stems(query) not in seen:
                seen.append(stems(query))
                planned.append(query.strip())
        return update | {"planned_queries": planned[:QUERIES_PER_ROUND]}

    async def execute_search(state: Research) -> Update:
        update, queries = phase("searching", "searching"), state["planned_queries"]
        inputs = {"topic": state["topic"], "queries": queries, "skip": state.get("tried_urls", [])}
        found = await one_round.ainvoke(inputs | {"library": state.get("library", False)})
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
        go_on = rounds_left and state["found_new"] and not writing.model.budget_spent(SEARCH_SHARE)
        return Command(goto="plan_queries" if go_on else "approval_findings")

    graph = StateGraph(Research, input_schema=Assignment)
    graph.add_sequence([plan_queries, approval_queries])
    graph.add_sequence([execute_search, writing.analyze_results, decide_continuation])
    graph.add_node(approval_findings)
    writing.add_to(graph, then="approval_article")
    graph.add_node(approval_article)
    graph.add_node(writing.complete)
    graph.add_edge(START, "plan_queries")
    graph.add_edge("complete", END)
    return graph.compile(checkpointer)
