"""Searching the web and reading a page."""

import re

from langchain_core.tools import BaseTool, tool

from chatbot.readers import pages
from chatbot.readers.formats import as_text
from chatbot.settings import Settings
from chatbot.tools.calls import traits
from chatbot.tools.engines import Engine


def web_tools(settings: Settings) -> list[BaseTool]:
    engine = Engine(settings)

    @traits(status="searching the web: {query}", takes_words=True)
    @tool(response_format="content_and_artifact")
    async def search_web(query: str) -> tuple[str, list[str]]:
        """Search the web for public news, results, weather, prices, reviews and all that changes.
        Also for facts that you are not sure of."""
        results = await engine.search(query)
        text = "\n\n".join(f"{r.title}\n{r.url}\n{r.snippet}" for r in results)
        return text or "The search found no results.", [result.url for result in results]

    def names_a_page(message: str) -> float:
        return 1 if re.search(r"\w[.:]/*\w", message) else 0.02

    @traits(status="reading {url}", takes_words=True, fits=names_a_page)
    @tool(response_format="content_and_artifact")
    async def read_page(url: str) -> tuple[str, list[str]]:
        """Read or summarise the page at a URL. Give it exactly as the user or a result had it."""
        return as_text(
            await pages.read_page(url if "://" in url else f"https://{url}", settings)
        ), [url]

    return [search_web, read_page]
