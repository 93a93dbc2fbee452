"""Searching the web and reading a page."""

import re

from langchain_core.tools import BaseTool, tool

from chatbot.background import in_thread
from chatbot.errors import ChatbotError
from chatbot.readers import pages
from chatbot.readers.formats import whole_text
from chatbot.readers.splitting import split
from chatbot.settings import Settings
from chatbot.tools.calls import traits
from chatbot.tools.engines import Engine

PART_BYTES = 16_000  # fits uncut in half of a small context


def web_tools(settings: Settings) -> list[BaseTool]:
    engine = Engine(settings)
    last_page: dict[str, list[str]] = {}  # so that its parts are all of one version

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

    @traits(status="reading {url}", takes_words=True, fits=names_a_page, needs_context=("part",))
    @tool(response_format="content_and_artifact")
    async def read_page(url: str, part: int = 1) -> tuple[str, list[str]]:
        """Read or summarise the page at a URL. Give it exactly as the user or a result had it."""
        parts = last_page.get(url)
        if part == 1 or not parts:
            page = await pages.fetch(url if "://" in url else f"https://{url}", settings)
            text = await in_thread(whole_text, *pages.as_file(page))
            parts = await in_thread(split, text, PART_BYTES)
            last_page.clear()
            last_page[url] = parts
        if not 1 <= part <= len(parts):
            raise ChatbotError(f"{url} has no part {part}. Its last is part {len(parts)}.")
        # At the top, because a result that is too long for the context loses its end.
        more = f"; part={part + 1} reads on" if part < len(parts) else ""
        label = f"[part {part} of {len(parts)}{more}]\n" if len(parts) > 1 else ""
        return label + parts[part - 1], [url]

    return [search_web, read_page]
