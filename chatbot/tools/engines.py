"""A query becomes results, from SearXNG, Tavily or DuckDuckGo."""

import asyncio
import os
import re
import warnings
from dataclasses import dataclass
from typing import Any

import httpx2

from chatbot import limits, network
from chatbot.background import in_thread
from chatbot.errors import ChatbotError, cause
from chatbot.settings import Settings, host
from chatbot.text import is_url, one_line, storable
from chatbot.transport import async_client

TAVILY = "https://api.tavily.com/search"
DUCKDUCKGO = "https://html.duckduckgo.com"
# ddgs says what went wrong only inside a long text, and reports a rate limit as an empty result.
_DUCKDUCKGO_CAUSES = {
    "No results": "it may be rate-limiting you",
    "certificate": "its certificate is not trusted; see SSL_CERT_FILE",
    "timed out": "it took too long",
    "proxy|tunnel|socks": "the proxy failed",
    "dns|connect": "it cannot be reached; check the network",
}
_SEARXNG_ADVICE = {
    401: "Put its user and password into SEARXNG_URL.",
    403: "It does so until `json` is among its `search.formats`.",
    429: "It is rate-limiting you. Its `server.limiter`, if on, lets hardly any program search.",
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
        except httpx2.HTTPError as error:
            raise ChatbotError(f"{self.name} is unreachable: {cause(error)}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ChatbotError(f"{self.name} did not answer with search results.") from error
        return list(results.values())[:count]

    async def _rows(self, query: str, count: int) -> Any:
        if self._searxng:
            return await self._ask_searxng(self._searxng, query)
        if key := self._settings.key("TAVILY_API_KEY"):
            asked = {"query": query[:400], "max_results": count}
            headers = {"Authorization": f"Bearer {key}"}
            return (await self._request("POST", TAVILY, json=asked, headers=headers))["results"]
        return await in_thread(_duckduckgo, query, count)

    async def _ask_searxng(self, address: str, query: str) -> Any:
        # Its syntax would choose an engine, a language or a timeout; `!!` even another site.
        asked = {"q": re.sub(r"(?<!\S)([!:]+|<(?=\d))", "", query), "format": "json"}
        body = await self._request("GET", f"{address.removesuffix('/search')}/search", params=asked)
        # Wikipedia's article comes as an infobox only.
        boxes = [
            {"url": box.get("id"), "title": box.get("infobox"), "content": box.get("content")}
            for box in body.get("infoboxes", [])
        ]
        if not (boxes or body["results"]) and (failed := body.get("unresponsive_engines")):
            raise ChatbotError(f"The engines behind {self.name} failed: {failed}")
        return boxes + body["results"]

    async def _request(self, method: str, url: str, **arguments: Any) -> Any:
        async with async_client(timeout=None) as client:
            response = await client.request(method, url, **arguments)
        if response.is_error:
            if self._searxng:
                why = _SEARXNG_ADVICE.get(response.status_code, "Try again later.")
            else:
                why = one_line(response.text, 300)  # Tavily says what is wrong
            raise ChatbotError(f"{self.name} answered {response.status_code}. {why}")
        return response.json()


def _field(row: dict[str, Any], name: str, width: int) -> str:
    return one_line(storable(str(row.get(name) or "")), width)


def _duckduckgo(query: str, count: int) -> list[dict[str, str]]:
    from ddgs.exceptions import DDGSException

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from langchain_community.utilities.duckduckgo_search import DuckDuckGoSearchAPIWrapper

    if proxy := network.proxy_for(DUCKDUCKGO):
        # The wrapper passes no proxy on. With plain socks5, ddgs would look the name up itself.
        os.environ.setdefault("DDGS_PROXY", proxy.replace("socks5://", "socks5h://"))
    # The defaults would search the past year only, and ask many other engines too.
    wrapper = DuckDuckGoSearchAPIWrapper(region="us-en", time=None, backend="duckduckgo")
    try:
        rows = wrapper.results(query, count)
    except DDGSException as error:
        known = (v for k, v in _DUCKDUCKGO_CAUSES.items() if re.search(k, str(error), re.I))
        why = next(known, one_line(cause(error)))
        raise ChatbotError(
            f"DuckDuckGo gave no answer ({why}). Try again, or set SEARXNG_URL or TAVILY_API_KEY."
        ) from error
    return [{"url": r["link"], "title": r["title"], "content": r["snippet"]} for r in rows]
