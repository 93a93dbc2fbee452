"""`execute_search`: a subgraph that fans out over the queries, and then over their pages."""

import asyncio
import operator
from itertools import chain, groupby, zip_longest
from typing import Annotated, Any, TypedDict
from urllib.parse import urldefrag

from langgraph.graph import START, StateGraph
from langgraph.types import Send

from chatbot.background import in_thread
from chatbot.errors import ChatbotError
from chatbot.events import Status, report
from chatbot.readers.pages import read_page
from chatbot.readers.splitting import split
from chatbot.settings import Settings
from chatbot.stages.research.state import GAP, Source
from chatbot.storage.index import Hit
from chatbot.storage.library import Library
from chatbot.storage.picking import pick
from chatbot.text import storable
from chatbot.tools.engines import Engine

AT_ONCE = 6
PAGES_PER_QUERY = 3
CHARACTERS_PER_PAGE = 6_000


class Round(TypedDict, total=False):
    topic: str
    queries: list[str]
    skip: list[str]
    library: bool
    results: Annotated[list[list[Source]], operator.add]
    chosen: list[Source]
    sources: Annotated[list[Source], operator.add]
    failures: Annotated[list[str], operator.add]


def excerpt(text: str, about: str) -> str:
    """The passages of a page that share most words with the question, in the page's order."""
    passages = list(dict.fromkeys(split(storable(text))))
    chosen = set(pick(passages, about, CHARACTERS_PER_PAGE))
    runs = ["\n\n".join(run) for kept, run in groupby(passages, lambda p: p in chosen) if kept]
    return f"\n\n{GAP}\n\n".join(runs)


def _from_library(hit: Hit, query: str) -> Source:
    return Source(
        url=hit.citation, title=hit.short_citation, text=hit.text, query=query, private=True
    )


def build(settings: Settings, library: Library, web: bool) -> Any:
    engine, turn = Engine(settings), asyncio.Semaphore(AT_ONCE)

    def failed(error: ChatbotError) -> Round:
        report(Status(f"failed: {error}"))
        return {"failures": [str(error)]}

    async def search(state: Round) -> Round:
        [query], found = state["queries"], []
        if state["library"]:
            hits = await in_thread(library.relevant, query, PAGES_PER_QUERY)
            found = [[_from_library(hit, query) for hit in hits]]
        if not web:
            return {"results": found}
        try:
            async with turn:
                results = await engine.search(query, 8)
        except ChatbotError as error:
            return {"results": found, **failed(error)}
        report(Status(f"searched: {query} ({len(results)} results)"))
        pages = [
            Source(url=urldefrag(r.url).url, title=r.title, text="", query=query) for r in results
        ]
        return {"results": [*found, pages]}

    async def choose_pages(state: Round) -> Round:
        seen, chosen = set(state["skip"]), []
        for results in state["results"]:
            unseen = {source["url"]: source for source in results if source["url"] not in seen}
            new = list(unseen.values())[:PAGES_PER_QUERY]
            seen |= {source["url"] for source in new}
            chosen.append(new)
        return {"chosen": [source for source in chain(*zip_longest(*chosen)) if source]}

    async def read(state: Round) -> Round:
        [source] = state["chosen"]
        if not source["text"]:
            try:
                async with turn:
                    sections = await read_page(source["url"], settings)
            except ChatbotError as error:
                return failed(error)
            text = "\n\n".join(section.text for section in sections)
            about = f"{state['topic']} {source['query']}"
            source = {**source, "text": await in_thread(excerpt, text, about)}
        report(Status(f"read {source['url']}"))
        return {"sources": [source]}

    async def each_query(state: Round) -> list[Send]:
        return [
            Send("search", {"queries": [q], "library": state["library"]}) for q in state["queries"]
        ]

    async def each_page(state: Round) -> list[Send]:
        return [Send("read", {"chosen": [s], "topic": state["topic"]}) for s in state["chosen"]]

    graph: StateGraph[Any] = StateGraph(Round)
    graph.add_sequence([search, choose_pages])
    graph.add_node(read)
    graph.add_conditional_edges(START, each_query, ["search"])
    graph.add_conditional_edges("choose_pages", each_page, ["read"])
    return graph.compile()
