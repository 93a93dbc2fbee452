"""A URL becomes clean text, within limits of address, size and time."""

import asyncio
import mimetypes
import re
import ssl
from dataclasses import dataclass
from functools import cache

import httpx

from chatbot import limits
from chatbot.background import in_thread
from chatbot.errors import ChatbotError, cause
from chatbot.readers import guard
from chatbot.readers.formats import Section, by_heading, parse
from chatbot.settings import Settings

REDIRECTS = 5
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; chatbot)", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Page:
    url: str
    media_type: str
    charset: str | None
    data: bytes


@cache
def certificates() -> ssl.SSLContext:
    """Loaded once: it takes longer than a quick request."""
    return httpx.create_ssl_context()


async def read_page(url: str, settings: Settings) -> list[Section]:
    return await in_thread(extract, await fetch(url, settings))


async def fetch(url: str, settings: Settings) -> Page:
    allowed = re.split(r"[\s,;]+", (settings.get("CHATBOT_ALLOW_HOSTS") or "").lower())
    try:
        async with asyncio.timeout(limits.PAGE_SECONDS):
            target = httpx.URL(url)
            for _ in range(REDIRECTS + 1):
                result = await _get(target, allowed)
                if isinstance(result, Page):
                    return result
                target = result
    except TimeoutError as error:
        raise ChatbotError(f"{url} did not arrive within {limits.PAGE_SECONDS} s.") from error
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ChatbotError(f"Cannot read {url}: {cause(error)}") from error
    raise ChatbotError(f"{url} redirects more than {REDIRECTS} times.")


def extract(page: Page) -> list[Section]:
    if page.media_type not in ("text/html", "application/xhtml+xml", ""):
        suffix = mimetypes.guess_extension(page.media_type)
        generic = page.media_type in ("application/octet-stream", "text/plain")
        return parse(page.data, page.url if generic or not suffix else f"{page.url} as {suffix}")
    import trafilatura

    try:
        html: str | bytes = page.data.decode()  # valid UTF-8, whatever the server says
    except UnicodeDecodeError:
        html = page.data.decode(page.charset, "replace") if page.charset else page.data
    text = trafilatura.extract(html, output_format="markdown", include_comments=False)
    if not text:  # a page too short to have a main part is kept whole
        return parse(page.data, f"{page.url} as .html")
    return [Section(_unescaped(s.place), _unescaped(s.text)) for s in by_heading(text)]


def _unescaped(markdown: str) -> str:
    """A quote must be the page's own characters, without the backslashes that Markdown adds."""
    return re.sub(r"(?s)(`{1,3}).+?\1|\\([^\w\s]|_)", lambda match: match[2] or match[0], markdown)


async def _get(url: httpx.URL, allowed: list[str]) -> Page | httpx.URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise ChatbotError(f"{url} is not an http:// or https:// URL.")
    host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
    addresses = await in_thread(guard.resolve, host, port, allowed)
    # Its own transport keeps the client off a proxy, which would look the name up again.
    transport = httpx.AsyncHTTPTransport(verify=await in_thread(certificates))
    timeout = httpx.Timeout(None, connect=limits.PAGE_SECONDS / 4)
    headers, extensions = HEADERS | {"Host": url.netloc.decode()}, {"sni_hostname": host}
    async with httpx.AsyncClient(transport=transport, timeout=timeout) as client:
        for address in addresses:
            pinned = url.copy_with(host=address)
            try:
                request = client.stream("GET", pinned, headers=headers, extensions=extensions)
                async with request as response:
                    return await _receive(url, response)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
    raise failure


async def _receive(url: httpx.URL, response: httpx.Response) -> Page | httpx.URL:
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
    return Page(str(url), media_type, response.charset_encoding and response.encoding, bytes(data))
