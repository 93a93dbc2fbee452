"""A query becomes results, from SearXNG, Tavily or DuckDuckGo."""

import asyncio
import warnings
from dataclasses import dataclass
from typing import Any

import httpx

from chatbot import limits
from chatbot.background import in_thread
from chatbot.errors import ChatbotError, cause
from chatbot.readers.pages import certificates
from chatbot.settings import Settings, host
from chatbot.text import is_url, one_line, storable

TAVILY = "https://api.tavily.com/search"
_ADVICE = {
    401: "Check its key",
    403: "SearXNG answers so until `json` is among its `search.formats`",
    429: "It is rate-limiting you; try again later",
    432: "The plan's limit is reached",
    433: "The spending limit is reached",
}


@dataclass(frozen=True)
class Result:
    url: str
    title: str
    snippet: str


class Engine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._searxng = settings.address("SEARXNG_URL")
        other = "Tavily" if settings.get("TAVILY_API_KEY") else "DuckDuckGo"
        self.name = f"SearXNG at {host(self._searxng)}" if self._searxng else other

    async def search(self, query: str, count: int = 5) -> list[Result]:
        try:
            async with asyncio.timeout(limits.SEARCH_SECONDS):
                rows = await self._rows(query, count)
            results = {
                url: Result(url, _field(row, "title", 200), _field(row, "content", 1000))
                for row in rows
                if is_url(url := _field(row, "url", 2000))
            }
        except TimeoutError as error:
            raise ChatbotError(
                f"{self.name} did not answer within {limits.SEARCH_SECONDS} s."
            ) from error
        except httpx.HTTPError as error:
            raise ChatbotError(f"{self.name} is unreachable: {cause(error)}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ChatbotError(f"{self.name} did not answer with search results.") from error
        return list(results.values())[:count]

    async def _rows(self, query: str, count: int) -> Any:
        if self._searxng:
            url = f"{self._searxng.removesuffix('/search')}/search"
            body = await self._request("GET", url, params={"q": query, "format": "json"})
            if not body["results"] and (failed := body.get("unresponsive_engines")):
                raise ChatbotError(f"The engines behind {self.name} failed: {failed}")
            return body["results"]
        if key := self._settings.key("TAVILY_API_KEY"):
            asked = {"query": query[:400], "max_results": count}
            headers = {"Authorization": f"Bearer {key}"}
            return (await self._request("POST", TAVILY, json=asked, headers=headers))["results"]
        return await in_thread(_duckduckgo, query, count)

    async def _request(self, method: str, url: str, **arguments: Any) -> Any:
        verify = await in_thread(certificates)
        async with httpx.AsyncClient(verify=verify, timeout=None, follow_redirects=True) as client:
            response = await client.request(method, url, **arguments)
        if response.is_error:
            advice = _ADVICE.get(response.status_code, "Try again later")
            raise ChatbotError(f"{self.name} answered {response.status_code}. {advice}.")
        return response.json()


def _field(row: dict[str, Any], name: str, width: int) -> str:
    return one_line(storable(str(row.get(name) or "")), width)


def _duckduckgo(query: str, count: int) -> list[dict[str, str]]:
    from ddgs.exceptions import DDGSException

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from langchain_community.utilities.duckduckgo_search import DuckDuckGoSearchAPIWrapper

    # The defaults would search the past year only, and ask many other engines too.
    wrapper = DuckDuckGoSearchAPIWrapper(region="us-en", time=None, backend="duckduckgo")
    try:
        rows = wrapper.results(query, count)
    except DDGSException as error:
        # ddgs reports a rate limit and an empty result alike.
        why = "it may be rate-limiting you" if "No results" in str(error) else cause(error)
        raise ChatbotError(
            f"DuckDuckGo gave no answer ({why}). Try again, or set SEARXNG_URL or TAVILY_API_KEY."
        ) from error
    return [{"url": r["link"], "title": r["title"], "content": r["snippet"]} for r in rows]
