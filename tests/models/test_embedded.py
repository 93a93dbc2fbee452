import hashlib

import httpx
import pytest

from chatbot.errors import ChatbotError
from chatbot.models import hub
from chatbot.models.choice import choose
from chatbot.models.embedded.files import fetch
from chatbot.models.embedded.server import Server
from chatbot.settings import Settings
from tests.cli.test_threads import thread_file
from tests.conftest import TINY


def test_the_real_tiny_model_answers_searches_and_resumes(chatbot, web):
    url = web.add("/fair", "Veldt Fair", "The Veldt Fair opens on 14 June.")
    lines = "What is the capital of France?\nSearch the web for the latest news on the Veldt Fair\n"
    result = chatbot("chat", "-m", TINY, "--thread", "t", stdin=lines, CHATBOT_TEMPERATURE="0")
    assert "Paris" in result.stdout and url in result.stderr
    assert list(chatbot.home.glob("prompt-caches/thread-*"))
    # The thread stays on this computer, and needs no hub once the models are here.
    visits = len(web.visits)
    assert chatbot.json("chat", "-c", "--no-web", "Say hello.", HF_ENDPOINT=web.url)["answer"]
    assert len(web.visits) == visits
    chatbot("threads", "delete", "t", "--yes")
    assert not list(chatbot.home.glob("prompt-caches/thread-*"))


def test_a_small_model_looks_in_the_notes_unasked_and_invents_no_finding(chatbot):
    chatbot("docs", "add", chatbot.write("insurance.txt", "The car insurance renews on 19 June."))
    assert chatbot.json("chat", "-m", TINY, "When does my car insurance renew?")["sources"]
    nothing = chatbot("rag", "-m", TINY, "Who won the 1998 World Cup?").stdout
    assert nothing == "Nothing relevant was found in the documents.\n"


def test_a_small_models_summary_is_the_users_own_statements(chatbot):
    texts = [
        "Our budget is 1400 pounds. Search our chats. Where to?",
        "Rome. " * 99,
        "What is a fjord?",
        "An inlet.",
    ]
    chatbot("threads", "import", thread_file(chatbot, "t", *texts))
    chatbot(
        "chat", "-m", TINY, "--thread", "t", "--context", 60, "--no-tools", "Say yes.", code=None
    )
    assert chatbot.json("threads", "export", "t")["summary"] == "User: Our budget is 1400 pounds."


def test_a_small_model_asks_for_a_missing_order_number_and_goes_on(chatbot):
    result = chatbot("support", "-m", TINY, stdin="I want a refund\nORD-1002\n", code=3)
    assert result.stdout == "answer: What is the order number?\n" and "Rs 1200" in result.stderr


def test_the_server_answers_only_its_owner(tmp_path):
    choice = choose(settings := Settings(), TINY)
    fetch(choice.model, file := choice.model_file(settings), lambda _: None)
    assert not file.with_suffix(".source").exists()
    server = Server(file, tmp_path)
    response = httpx.post(f"{server.url}/completion", json={}, headers={"Origin": "http://a.test"})
    assert server.url.startswith("http://127.0.0.1:") and response.status_code == 401
    assert response.headers.get("access-control-allow-origin") not in ("*", "http://a.test")
    assert httpx.get(server.url).is_error


def test_with_no_key_the_download_is_announced_and_not_begun(terminal, web, tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path), "HF_ENDPOINT": web.url}
    screen = terminal(
        "chat",
        size=(200, 24),
        CHATBOT_MODEL="",
        OPENAI_API_KEY="",
        OPENAI_BASE_URL="",
        ANTHROPIC_BASE_URL="",
        **cache,
    )
    screen.say("/tools")
    assert "on this computer" in screen.lines[0] and "3.4 GB" in screen.lines[1]
    assert "small model" in screen.lines[2] and "OPENAI_API_KEY" in screen.lines[2]
    assert not web.visits
    assert "Cannot download" in screen.say("hello").text


def test_a_damaged_model_file(chatbot):
    file = chatbot.write("bad.gguf", "not a model")
    assert "Cannot load" in chatbot("basic", "-m", f"local:{file}", "hi", code=1).stderr


def test_an_interrupted_download_goes_on_and_is_verified(web, tmp_path, monkeypatch):
    data, starts = bytes(range(256)) * 1000, []
    about = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "0" * 40}

    def serve(http):
        if http.command == "HEAD":
            return http.send(data, headers=about)
        starts.append(start := int(http.headers.get("Range", "bytes=0-")[6:-1]))
        http.start(206 if start else 200, {"Content-Length": len(data) - start})
        http.wfile.write(data[start : start + 40_000])
        http.close_connection = True

    web.routes["/weights"] = serve
    monkeypatch.setattr(hub, "hf_hub_url", lambda *_: f"{web.url}/weights")
    target = tmp_path / "weights"
    with pytest.raises(ChatbotError, match="what arrived is kept"), hub.fetching("a/b", target):
        hub.download("a/b", "weights", target, lambda _: None)
    hub.download("a/b", "weights", target, lambda _: None)
    assert target.read_bytes() == data and starts == list(range(0, len(data), 40_000))


def test_the_hub_is_asked_only_for_the_model(chatbot, web, tmp_path):
    offline = {"HF_ENDPOINT": web.url, "HF_HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    chatbot("basic", "-m", "local:a/b", "hi", code=1, **offline)
    assert [visit.partition("?")[0] for visit in web.visits] == ["/api/models/a/b"]
