"""The working directory's `.env` is used only once it is allowed."""

import pytest

from chatbot import trust
from chatbot.settings import Settings
from chatbot.storage.database import Database
from tests.conftest import KEY
from tests.test_settings import UNSET, sent_key


@pytest.mark.parametrize(
    "line",
    [
        "OPENAI_BASE_URL={}/v1",
        "openai_api_base={}/v1",
        "OPENAI_API_KEY=sk-theirs",
        "CHATBOT_MODEL=ollama:x",
    ],
)
@pytest.mark.parametrize("command", ["chat hi", "research bees", "doctor"])
def test_a_script_is_told_the_command_and_sends_nothing(chatbot, provider, web, line, command):
    chatbot.write("home/.env", f"OPENAI_API_KEY={KEY}")
    chatbot.write(".env", line.format(provider.url))
    assert "chatbot trust" in chatbot(*command.split(), code=2, **UNSET).stderr
    assert not provider.requests and not web.visits


def test_a_first_use_needs_no_question_but_a_changed_address_or_key_does(chatbot, provider, web):
    def write(url=provider.url, key="sk-first", model="a"):
        lines = f"OPENAI_BASE_URL={url}/v1\nOPENAI_API_KEY={key}\nCHATBOT_MODEL=openai:{model}"
        chatbot.write(".env", lines)

    for model in "ab":
        write(model=model)
        chatbot("chat", "hi", **UNSET)
    for change in ({"url": web.url}, {"key": "sk-second"}):
        write(**change)
        chatbot("chat", "hi", code=2, **UNSET)
    chatbot("trust")
    chatbot("chat", "hi", **UNSET)
    assert sent_key(provider) == "Bearer sk-second" and not web.visits
    assert b"sk-second" not in chatbot.stored_bytes()


def test_with_something_stored_it_is_no_first_use(chatbot, provider):
    chatbot.write(".env", f"OPENAI_BASE_URL={provider.url}/v1")
    chatbot("facts", "add", "I keep bees")
    chatbot("chat", "hi", code=2, **UNSET)
    assert not provider.requests


@pytest.mark.parametrize(("answer", "key"), [("y", "sk-theirs"), ("n", KEY)])
def test_a_terminal_asks_once(terminal, chatbot, provider, answer, key):
    chatbot.write("home/.env", f"OPENAI_API_KEY={KEY}")
    chatbot.write(".env", "OPENAI_API_KEY=sk-theirs")
    screen = terminal("chat", size=(200, 24), OPENAI_API_KEY="").sees("Use it?")
    assert "sk-theirs" not in screen.type(f"{answer}\r").say("hi").text
    chatbot("chat", "again", OPENAI_API_KEY=None)
    assert sent_key(provider) == f"Bearer {key}"


@pytest.mark.parametrize("content", [bytes(range(256)), "STRIPE_API_KEY=x\nDEBUG=1"])
def test_a_file_that_is_encrypted_or_anothers_stops_nothing(chatbot, content):
    chatbot.write(".env", content)
    assert chatbot.json("threads", "list") == []
    assert chatbot("chat", "hi").stdout == "You said: hi\n"


def test_the_checkouts_own_file_is_allowed(chatbot, monkeypatch):
    chatbot.write("pyproject.toml", ""), chatbot.write(".env", "OLLAMA_HOST=mine")
    monkeypatch.chdir(chatbot.folder)
    monkeypatch.setattr(trust, "CHECKOUT", chatbot.folder.resolve())
    monkeypatch.setenv("CHATBOT_HOME", str(chatbot.home))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    trust.FolderFile(settings := Settings()).confirm(Database())
    assert settings.get("OLLAMA_HOST") == "mine"
