import asyncio
import gzip
import itertools
import socket
import time

import pytest

from chatbot import limits
from chatbot.errors import ChatbotError
from chatbot.readers.guard import is_public, resolve
from chatbot.readers.pages import read_page
from chatbot.settings import Settings
from chatbot.tools import engines
from tests.documents import pdf
from tests.proxies import HttpProxy, SocksProxy, secure
from tests.servers import Web


@pytest.fixture
def settings(chatbot, monkeypatch):
    monkeypatch.chdir(chatbot.folder)
    for name in ("CHATBOT_HOME", "CHATBOT_ALLOW_HOSTS", "SEARXNG_URL"):
        monkeypatch.setenv(name, chatbot.env[name])
    return Settings()


@pytest.fixture
def read(settings):
    return lambda url: " ".join(section.text for section in asyncio.run(read_page(url, settings)))


@pytest.fixture
def names(monkeypatch):
    """What this machine's resolver answers. It knows no other name."""
    known, real = {}, socket.getaddrinfo

    def look_up(host, port, *_, **__):
        addresses = known.get(host, [host])
        flags = {"type": socket.SOCK_STREAM, "flags": socket.AI_NUMERICHOST}
        return [entry for address in addresses for entry in real(address, port, **flags)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.fixture(params=[HttpProxy, SocksProxy])
def proxy(request, web, names, monkeypatch):
    with request.param(web, "me:s3cret") as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        yield proxy


def test_the_guard_on_values():
    private = (
        "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 224.0.0.1"
    )
    private += (
        " ::1 :: fe80::1 fc00::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: ::10.0.0.1 ff02::1"
    )
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["8.8.8.8", "2606:4700::1111", "64:ff9b::808:808"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_also_after_a_redirect(read, web, host):
    inner = Web()
    url = inner.url.replace("127.0.0.1", host)
    web.routes["/go"] = lambda http: http.send("", 302, headers={"Location": url})
    for start in (url, f"{web.url}/go"):
        with pytest.raises(ChatbotError, match=r"private address|Cannot find"):
            read(start)
    assert not inner.visits
    inner.close()


def test_where_only_a_proxy_or_a_vpn_knows_the_address_the_name_is_judged(names):
    private = "wiki nas.local db.corp. 127.0.0.1. 10-0-0-1.a.test a.192.168.0.1.a.test 198.18.0.9"
    for answers in ([], ["198.18.0.9", "fc00::9"]):
        names.update(dict.fromkeys([*private.split()[:-1], "news.test"], answers))
        assert resolve("news.test", 80, [], proxied=not answers) == answers[:1]
        for host in private.split():
            with pytest.raises(ChatbotError, match="private address"):
                resolve(host, 80, [], proxied=not answers)
    names["news.test"] = ["198.18.0.9", "10.0.0.1"]
    with pytest.raises(ChatbotError, match="private address"):
        resolve("news.test", 80, [])


def test_behind_a_proxy_pages_are_read_and_the_guard_holds(read, web, proxy, names):
    web.add("/a", "A", "Hello")
    assert "Hello" in read("http://news.test/a")
    names["inner.test"] = ["127.0.0.1"]
    for host in ("inner.test", "127.0.0.1", "wiki.corp"):
        where = {"Location": f"http://{host}/a"}
        web.routes["/go"] = lambda http, where=where: http.send("", 302, headers=where)
        with pytest.raises(ChatbotError, match="private address"):
            read("http://news.test/go")
    assert set(proxy.asked) == {"news.test:80"}


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_refuses_is_named_without_its_password(read, proxy, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("s3cret", "wr0ng"))
    with pytest.raises(ChatbotError, match=r"through the proxy 127.*Check ALL_PROXY") as caught:
        read(f"{scheme}://news.test/a")
    assert "wr0ng" not in str(caught.value)


def test_a_networks_own_authority_is_trusted_once_named(read, web, proxy, tmp_path, monkeypatch):
    web.add("/a", "A", "Hello")
    authority = secure(web, "news.test", tmp_path)
    with pytest.raises(ChatbotError, match=r"certificate of news.test is not trusted.*SSL_CERT"):
        read("https://news.test/a")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert "Hello" in read("https://news.test/a")


def test_search_goes_through_the_proxy(settings, web, proxy, monkeypatch):
    web.add("/a", "A", "Hello")
    monkeypatch.setenv("SEARXNG_URL", "http://searx.test")
    assert asyncio.run(engines.Engine(Settings()).search("x"))[0].title == "A"
    assert proxy.asked == ["searx.test:80"]


def test_duckduckgo_goes_through_the_proxy(settings, web, proxy, tmp_path, monkeypatch):
    page = '<div class="body"><h2>A</h2><a href="https://a.test">Hello</a></div>'
    web.routes["/html/"] = lambda http: http.send(page)
    authority = secure(web, "html.duckduckgo.com", tmp_path)
    for name in ("SEARXNG_URL", "TAVILY_API_KEY", "DDGS_PROXY"):
        monkeypatch.setenv(name, "")  # so that it is restored
        monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert asyncio.run(engines.Engine(Settings()).search("x"))[0].snippet == "Hello"
    proxy.login = "me:changed"
    with pytest.raises(ChatbotError, match=r"no answer \(the proxy failed\)"):
        asyncio.run(engines.Engine(Settings()).search("x"))


def test_a_redirects_cookie_goes_back_to_its_own_host_only(web, names, settings, monkeypatch):
    def gate(http):
        if http.headers["Cookie"]:
            return http.send("", 302, headers={"Location": f"http://b.news.test:{port}/echo"})
        cookie = "seen=1; Domain=news.test"
        return http.send("", 302, headers={"Location": "/gate", "Set-Cookie": cookie})

    port = web.http.server_port
    web.routes["/gate"] = gate
    web.routes["/echo"] = lambda http: http.send(f"got {http.headers['Cookie']}", kind="text/plain")
    names.update(dict.fromkeys(["a.news.test", "b.news.test"], ("127.0.0.1",)))
    monkeypatch.setenv("CHATBOT_ALLOW_HOSTS", ",".join(names))
    page = asyncio.run(read_page(f"http://a.news.test:{port}/gate", Settings()))
    assert page[0].text == "got None"


def test_only_the_web_is_read(read, web):
    web.routes["/go"] = lambda http: http.send("", 302, headers={"Location": "file:///etc/hosts"})
    web.routes["/loop"] = lambda http: http.send("", 302, headers={"Location": "/loop"})
    for path, cause in (("/go", "not an http"), ("/loop", "redirects"), ("/none", "404")):
        with pytest.raises(ChatbotError, match=cause):
            read(web.url + path)


def test_size_and_time_are_capped(read, web, monkeypatch):
    bomb = gzip.compress(b"a" * 30_000_000)
    web.routes["/endless"] = lambda http: http.stream(
        itertools.repeat("a" * 100_000, 500), "text/html"
    )
    web.routes["/bomb"] = lambda http: http.send(bomb, headers={"Content-Encoding": "gzip"})
    web.routes["/drip"] = lambda http: http.stream(time.sleep(0.1) or "a" for _ in range(50))
    for path in ("/endless", "/bomb"):
        with pytest.raises(ChatbotError, match="limit of 10 MB"):
            read(web.url + path)
    monkeypatch.setattr(limits, "PAGE_SECONDS", 0.5)
    with pytest.raises(ChatbotError, match="did not arrive"):
        read(f"{web.url}/drip")


def test_other_kinds_of_page(read, web):
    latin = "<p>Grüße aus Köln</p>".encode("latin-1")
    web.routes["/latin"] = lambda http: http.send(latin, kind="text/html; charset=ISO-8859-1")
    web.routes["/paper"] = lambda http: http.send(pdf("A paper"), kind="application/pdf")
    assert (read(f"{web.url}/latin"), read(f"{web.url}/paper")) == ("Grüße aus Köln", "A paper")


def test_a_pages_text_gains_no_backslashes(read, web):
    text = "The risk fell [95% CI] where a_b < 25 * n. " * 9
    assert text.strip() in read(web.add("/a", "A", text))


def test_a_search_that_hangs_says_so(settings, web, monkeypatch):
    web.delay = 5
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0.3)
    with pytest.raises(ChatbotError, match="did not answer within"):
        asyncio.run(engines.Engine(settings).search("x"))


def test_tavily(settings, web, monkeypatch):
    def answer(http):
        row = {"url": "https://a.test", "title": http.headers["Authorization"], "content": None}
        http.rfile.read(int(http.headers["Content-Length"]))
        http.send({"results": [row, {"url": "javascript:x"}]})

    web.routes["/tavily"] = answer
    monkeypatch.setattr(engines, "TAVILY", f"{web.url}/tavily")
    monkeypatch.delenv("SEARXNG_URL")
    monkeypatch.setenv("TAVILY_API_KEY", "tvly-123")
    results = asyncio.run(engines.Engine(Settings()).search("x"))
    assert results == [engines.Result("https://a.test", "Bearer tvly-123", "")]
    web.routes["/tavily"] = lambda http: http.send({"detail": {"error": "Query is too short"}}, 400)
    with pytest.raises(ChatbotError, match="too short"):
        asyncio.run(engines.Engine(Settings()).search("x"))


def test_duckduckgo_searches_all_time_and_doubts_an_empty_answer(settings, monkeypatch):
    from ddgs.ddgs import DDGS
    from ddgs.exceptions import DDGSException

    def text(self, query, **arguments):
        if query == "limited":
            raise DDGSException("No results found.")
        return [
            {
                "href": "https://a.test",
                "title": arguments["backend"],
                "body": str(arguments["timelimit"]),
            }
        ]

    monkeypatch.setattr(DDGS, "text", text)
    monkeypatch.delenv("SEARXNG_URL")
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    engine = engines.Engine(Settings())
    assert asyncio.run(engine.search("x")) == [
        engines.Result("https://a.test", "duckduckgo", "None")
    ]
    with pytest.raises(ChatbotError, match="rate-limiting"):
        asyncio.run(engine.search("limited"))


def test_valid_utf_8_wins_over_the_servers_word(read, web):
    web.routes["/a"] = lambda http: http.send("<p>Grüße ✓</p>", kind="text/html; charset=latin-1")
    assert read(f"{web.url}/a") == "Grüße ✓"
