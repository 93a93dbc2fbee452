"""A URL becomes clean text, within limits of address, size and time."""

import asyncio
import mimetypes
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import httpx2

from chatbot import limits, network
from chatbot.background import in_thread
from chatbot.decoding import Notify, as_utf_8, show_status
from chatbot.errors import ChatbotError, cause
from chatbot.readers import guard
from chatbot.readers.formats import parse
from chatbot.readers.sections import Section
from chatbot.settings import Settings
from chatbot.transport import explained, past_the_proxy

REDIRECTS = 5
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; chatbot)", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Page:
    url: str
    media_type: str
    charset: str | None
    data: bytes


async def read_page(url: str, settings: Settings, notify: Notify = show_status) -> list[Section]:
    data, name = as_file(await fetch(url, settings))
    return await in_thread(parse, data, name, notify)


async def fetch(url: str, settings: Settings) -> Page:
    allowed = re.split(r"[\s,;]+", (settings.get("CHATBOT_ALLOW_HOSTS") or "").lower())
    cookies: dict[str, httpx2.Cookies] = defaultdict(httpx2.Cookies)  # by host, for this page only
    try:
        async with asyncio.timeout(limits.PAGE_SECONDS):
            target = httpx2.URL(url)
            for _ in range(REDIRECTS + 1):
                with explained(str(target)):
                    result = await _get(target, allowed, cookies[target.host])
                if isinstance(result, Page):
                    return result
                target = result
    except TimeoutError as error:
        raise ChatbotError(f"{url} did not arrive within {limits.PAGE_SECONDS} s.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise ChatbotError(f"Cannot read {url}: {cause(error)}") from error
    raise ChatbotError(f"{url} redirects more than {REDIRECTS} times.")


def as_file(page: Page) -> tuple[bytes, str]:
    """Its bytes, and a name whose ending says their format."""
    suffix = mimetypes.guess_extension(page.media_type or "text/html")
    generic = page.media_type in ("application/octet-stream", "text/plain")
    name = page.url if generic or not suffix else f"{page.url} as {suffix}"
    if page.charset and page.media_type.startswith(("text/", "application/xhtml")):
        return as_utf_8(page.data, page.charset), name
    return page.data, name


async def _get(url: httpx2.URL, allowed: list[str], cookies: httpx2.Cookies) -> Page | httpx2.URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise ChatbotError(f"{url} is not an http:// or https:// URL.")
    host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
    connection = await in_thread(network.connection, str(url))
    addresses = await in_thread(guard.resolve, host, port, allowed, bool(connection["proxy"]))
    timeout = httpx2.Timeout(None, connect=limits.PAGE_SECONDS / 4)
    named = httpx2.Request("GET", url, headers=HEADERS, cookies=cookies)
    arguments: dict[str, Any] = {"headers": named.headers, "extensions": {"sni_hostname": host}}
    async with httpx2.AsyncClient(**connection, timeout=timeout) as client:
        # Proxies admit and route by name.
        for address in [host] if connection["proxy"] else addresses:
            try:
                pinned = url.copy_with(host=address)
                async with client.stream("GET", pinned, **arguments) as response:
                    cookies.extract_cookies(past_the_proxy(named, response))
                    return await _receive(url, response)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                failure = error
    raise failure


async def _receive(url: httpx2.URL, response: httpx2.Response) -> Page | httpx2.URL:
    if response.has_redirect_location:
        return url.join(response.headers["location"])
    if not response.is_success:
        raise ChatbotError(f"{url} answered {response.status_code} {response.reason_phrase}.")
    # Other encodings can unpack a few bytes into more memory than the limit.
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "utf-8"):
        raise ChatbotError(f"{url} is compressed in a way that was not asked for.")
    data = bytearray()
    async for block in response.aiter_bytes():
        data += block
        limits.check_size(str(url), len(data), limits.PAGE_BYTES)
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return Page(str(url), media_type, response.charset_encoding, bytes(data))
