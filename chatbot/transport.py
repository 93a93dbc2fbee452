"""HTTP clients that choose the way anew for each request: a redirect may lead to another host."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

from chatbot import network
from chatbot.background import in_thread
from chatbot.errors import ChatbotError


def client(**arguments: Any) -> httpx2.Client:
    return httpx2.Client(transport=_Transport(), follow_redirects=True, **arguments)


def async_client(follow_redirects: bool = True, **arguments: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        transport=_Transport(), follow_redirects=follow_redirects, **arguments
    )


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        if problem := network.problem(error, url):
            raise ChatbotError(problem) from error
        raise


def past_the_proxy(request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
    """For an http:// address, a proxy's refusal looks like the server's answer."""
    response.request = request
    if response.status_code == httpx2.codes.PROXY_AUTHENTICATION_REQUIRED:
        response.raise_for_status()
    return response


class _Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._pools: dict[tuple[str, bytes], Any] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        pool = self._pool(httpx2.HTTPTransport, request.url)
        with explained(str(request.url)):
            return past_the_proxy(request, pool.handle_request(request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        pool = await in_thread(self._pool, httpx2.AsyncHTTPTransport, request.url)
        with explained(str(request.url)):
            return past_the_proxy(request, await pool.handle_async_request(request))

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    async def aclose(self) -> None:
        for pool in list(self._pools.values()):
            await pool.aclose()

    def _pool(self, kind: type, url: httpx2.URL) -> Any:
        if (origin := (url.scheme, url.netloc)) not in self._pools:
            self._pools.setdefault(origin, kind(**network.connection(str(url))))
        return self._pools[origin]
