"""Looking things up in a library of documents."""

import re
from collections.abc import Sequence

from langchain_core.tools import BaseTool, tool

from chatbot.background import in_thread
from chatbot.storage.index import Hit
from chatbot.storage.library import Library
from chatbot.tools.calls import traits

NOTHING_FOUND = "Nothing relevant was found in the documents."
# A question about the user's own affairs or one certain thing, rather than about things in general.
PARTICULAR = re.compile(r"(?i)^(?=(wh|how\b|.*\?$)).*\b(I|my|we|our|the)\b")
LOOKUPS = [
    "What do my notes say about it?",
    "Search my documents for the warranty period",
    "According to the report, how many people took part?",
    "Find the notice period in my contract",
    "What does the PDF say about installation?",
    "Look in my files for the meeting minutes",
    "Is there anything in my library on sourdough?",
    "What does the manual say about cleaning?",
]


def quote(hits: Sequence[Hit]) -> tuple[str, list[str]]:
    """Passages as the model reads them, and their sources as the user sees them."""
    text = "\n\n".join(f"[{hit.short_citation}]\n{hit.text}" for hit in hits)
    return text or NOTHING_FOUND, [hit.citation for hit in hits]


def documents_tool(library: Library) -> BaseTool:
    def answers(message: str) -> bool:
        return bool(PARTICULAR.search(message)) and any(
            h.close for h in library.relevant(message, 1)
        )

    @traits(
        status="searching your documents: {query}",
        transient=True,
        label="documents",
        examples=LOOKUPS,
        patterns={"query": "(.+)"},
        cue=r"\b(my|the) (notes?|docs|documents?|files?|library|pdf|paper|report|manual)\b",
        answers=answers,
        threshold=1.0,
    )
    @tool(response_format="content_and_artifact")
    async def search_documents(query: str) -> tuple[str, list[str]]:
        """Search the user's own documents. Name the file and page or heading of what you use.
        If nothing is found, say so, and do not guess."""
        return quote(await in_thread(library.relevant, query))

    return search_documents
