"""Looking things up in a library of documents."""

import re
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, tool

from chatbot.background import finish, in_thread
from chatbot.events import Progress, Status, report
from chatbot.models.chat_model import ChatModel
from chatbot.models.messages import quote
from chatbot.storage.index import Hit
from chatbot.storage.library import Library
from chatbot.text import sentences, statements
from chatbot.tools.calls import traits

OVERVIEW = re.compile(r"(?i)\b(summar\w+|overview|what('s| is) (this|it|the \w+)( \w+)? about)")


def as_documents(hits: list[Hit]) -> list[Document]:
    return [
        Document(
            hit.text, metadata={"source": hit.citation, "label": hit.short_citation, "day": hit.day}
        )
        for hit in hits
    ]


class LibraryRetriever(BaseRetriever):
    library: Library
    model: ChatModel
    chosen: bool = False  # the user has named these very documents

    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        return finish(self._aget_relevant_documents(query))

    async def _aget_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        def show(what: str, done: int, total: int) -> None:
            report(Progress(f"{what}: {done} of {total}"))

        await in_thread(self.library.prepare, show)
        count = (await self.model.abilities()).passages
        report(Progress("searching your documents"))
        hits = await in_thread(self.library.relevant, query, count)
        if not hits and self.chosen and OVERVIEW.search(query):
            hits = await in_thread(self.library.beginnings, count)
        if not hits:
            report(Status("nothing relevant in your documents (see `chatbot docs add`)"))
        return as_documents(hits)


def documents_tool(library: Library) -> BaseTool:
    def fits(message: str) -> float:
        if statements(message) == sentences(message):  # the user is telling, not asking
            return 1
        return max((20 if hit.close else 4 for hit in library.relevant(message, 1)), default=1)

    @traits(
        status="searching your documents: {query}",
        transient=True,
        fits=fits,
        on_a_guess=True,
        takes_words=True,
    )
    @tool(response_format="content_and_artifact")
    async def search_documents(query: str) -> tuple[str, list[str]]:
        """Search the user's own notes and files, for any question about their life, home, work,
        team, plans or things. Name the file and page or heading of what you use.
        If nothing is found, say so, and do not guess."""
        hits = await in_thread(library.relevant, query)
        return quote(as_documents(hits)), [hit.citation for hit in hits]

    return search_documents
