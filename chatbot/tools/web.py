"""Searching the web and reading a page."""

from langchain_core.tools import BaseTool, tool

from chatbot.readers import pages
from chatbot.readers.formats import as_text
from chatbot.settings import Settings
from chatbot.text import URL
from chatbot.tools.calls import traits
from chatbot.tools.engines import Engine

SEARCHES = [
    "Who won the match last night?",
    "Search the web for reviews of electric bikes",
    "What is the latest version of Firefox?",
    "Will it rain in Lisbon tomorrow?",
    "Look up the opening hours of the Louvre",
    "What's in the news today?",
    "How much does a bitcoin cost right now?",
    "Find out online who runs that company",
    "Google the population of Lagos",
    "Who is the current prime minister of Japan?",
    "Any recent developments in fusion power?",
    "Search for the release date of the next Zelda game",
    "Can you check the internet for train strikes this week?",
    "What's the weather like in Toronto?",
    "What is today's exchange rate of the yen?",
]


def web_tools(settings: Settings) -> list[BaseTool]:
    engine = Engine(settings)

    @traits(
        status="searching the web: {query}",
        label="search",
        examples=SEARCHES,
        patterns={
            "query": r"^(?:(?:please|can you|could you) )*(?:(?:search|look up|google)"
            r"(?: the web| online| the internet)?(?: for|:)? )?(.+)"
        },
        cue=r"\b(search (the|for|online)|look (it )?up|google|online|latest|newest|news)\b"
        r"|\bwho won\b|^(wh|how m|is |are )(?!.*\b(I|my|you)\b).*\b(today|tomorrow|now"
        r"|current\w*|this \w+|20[2-9]\d)\b",
        threshold=2.0,
    )
    @tool(response_format="content_and_artifact")
    async def search_web(query: str) -> tuple[str, list[str]]:
        """Search the web, for recent events and for facts that you are not sure of."""
        results = await engine.search(query)
        text = "\n\n".join(f"{r.title}\n{r.url}\n{r.snippet}" for r in results)
        return text or "The search found no results.", [result.url for result in results]

    @traits(
        status="reading {url}",
        # Not a URL within code or quotes, nor one in a message that forbids anything.
        patterns={
            "url": rf"^(?!.*(?:\b(?:not|never|without)\b|n['’]t\b)).*?(?<!\S)({URL.pattern})"
        },
        threshold=float("-inf"),
    )
    @tool(response_format="content_and_artifact")
    async def read_page(url: str) -> tuple[str, list[str]]:
        """Read a web page as text. Give a URL exactly as the user or a tool's result had it."""
        return as_text(
            await pages.read_page(url if "://" in url else f"https://{url}", settings)
        ), [url]

    return [search_web, read_page]
