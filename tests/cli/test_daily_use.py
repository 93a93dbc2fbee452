"""Providers, keys, roles, options and the bare command."""

import json
import sys

import pytest

from tests.conftest import KEY
from tests.servers import Provider, call

NO_KEY = dict.fromkeys(("OPENAI_API_KEY", "CHATBOT_MODEL"))
OWN = "own-key-0123456789"


@pytest.fixture
def other():
    yield (server := Provider())
    server.close()


def test_each_provider_gets_its_own_key_and_no_other(chatbot, provider, other):
    chatbot("providers", "add", "Work", f"{other.url}/v1/chat/completions")
    chatbot("-m", "work:qwen3:8b", "one")
    chatbot("keys", "set", "work", stdin=f"\ufeff{OWN}\r\n")
    result = chatbot("-m", "work:qwen3:8b", "--thread", "t", "--trace", OWN)
    assert [r.headers["authorization"] for r in other.requests] == ["Bearer none", f"Bearer {OWN}"]
    assert other.requests[0].body["model"] == "qwen3:8b" and OWN not in result.stderr
    assert sys.platform == "win32" or (chatbot.home / "keys.json").stat().st_mode & 0o77 == 0
    assert [row["provider"] for row in chatbot.json("keys", "list")] == ["openai", "work"]
    chatbot("providers", "add", "work", f"{provider.url}/v1")
    assert "is not sent to" in chatbot("-m", "work:m", "two").stderr
    assert OWN not in str(provider.requests)
    chatbot("providers", "remove", "work")
    chatbot("--thread", "t", "three")
    assert other.requests[-1].last == "three" and KEY not in str(other.requests)
    assert OWN.encode() not in (chatbot.home / "keys.json").read_bytes()


def test_a_key_is_asked_for_without_echo_and_picks_the_provider(chatbot, provider, terminal):
    screen = terminal("keys", "set", "anthropic")
    screen.until(lambda: "Key for anthropic" in screen.text).type(f"{OWN}\r")
    assert screen.exit_code() == 0 and OWN.encode() not in screen.raw
    chatbot("hi", **NO_KEY)
    assert OWN in str(provider.requests[0].headers)


def test_models_are_listed_named_and_completed(chatbot, provider):
    price = {"prompt": "0.000001", "completion": "0.000002"}
    provider.models = [{"id": "gpt-4.1"}, {"id": "own", "context_length": 99, "pricing": price}]
    chatbot("models", "alias", "fast", "openai:own")
    chatbot("models", "default", "fast")
    rows = {row.pop("name"): list(row.values()) for row in chatbot.json("models", "list")}
    assert rows["openai:own"] == [99, 1, 2, ["fast"]] and rows["openai:gpt-4.1"][1:3] == [2, 8]
    assert rows["anthropic:own"] and rows["ollama:own"][1:3] == [0, 0]
    assert sum(KEY in str(headers) for headers in provider.listings) == 1
    chatbot("hi", CHATBOT_MODEL=None)
    assert provider.requests[0].body["model"] == "own"
    bash = {"_CHATBOT_COMPLETE": "bash_complete", "COMP_WORDS": "chatbot chat -m openai : g"}
    assert chatbot(**bash, COMP_CWORD="5").stdout == "plain,gpt-4.1\n"


def test_a_running_ollama_is_pointed_out_once(terminal):
    screen = terminal("chat", "-m", "local", size=(200, 24)).say("/new")
    assert screen.text.count("-m ollama:scripted") == screen.text.count("runs on your") == 1


def test_a_role_sets_the_prompt_model_and_options_and_the_thread_keeps_them(chatbot, provider):
    role = "\ufeff---\r\nmodel: openai:poet\r\ntemperature: 1.5\r\neffort: off\r\n---\r\nRhyme."
    chatbot.write("home/roles/Poet.md", role)
    chatbot("-r", "poet", "--option", 'stop=["x"]', "--thread", "t", stdin="a\nb\n")
    chatbot("-c", "--temperature", "0", "c")
    first, later = provider.requests
    assert first.turns[0][1].startswith("Rhyme.") and later.turns[0] == first.turns[0]
    sent = [
        [r.body[k] for k in ("model", "temperature", "reasoning_effort", "stop")]
        for r in provider.requests
    ]
    assert sent == [["poet", 1.5, "none", ["x"]], ["poet", 0, "none", ["x"]]]


def test_a_built_in_role_is_copied_to_be_edited(chatbot):
    editor = f"{sys.executable} -c \"import sys; open(sys.argv[1], 'a').write('In German.')\""
    chatbot("roles", "edit", "commit", VISUAL=editor)
    assert chatbot("roles", "show", "commit").stdout.endswith("fence.\nIn German.\n")


def test_slash_commands_change_role_options_and_model(provider, terminal):
    screen = terminal("chat", "-m", "gpt-4.1")
    for line in (
        "/role translate",
        "/set temperature 0.5",
        "a",
        "/role off",
        "/set temperature",
        "b",
    ):
        screen.say(line)
    first, second = provider.requests
    assert "translator" in first.text and first.body["temperature"] == 0.5 and not first.tools
    assert "translator" not in second.text and "temperature" not in second.body and second.tools
    assert "$0.00056" in screen.say("/tokens").text
    screen.type("/model openai:s\t").until(lambda: "/model openai:scripted" in screen.text)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["thread"], "chatbot threads"),
        (["model", "list"], "chatbot models"),
        (["-r", "nope", "hi"], "no role 'nope'"),
        (["--temperature", "7", "hi"], "from 0 to 2"),
        (["--option", "model=x", "hi"], "cannot be set"),
        (["keys", "set", "nope"], "no provider 'nope'"),
        (["keys", "set", "groq"], "Nothing was stored"),
        (["providers", "add", "x1", "host/v1"], "not an http"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(chatbot, provider, arguments, cause):
    assert cause in chatbot(*arguments, code=2).stderr and not provider.requests


def test_only_the_first_code_block_is_extracted(chatbot, provider):
    provider.says("Try:\n\n1. this\n   ````sh\n   echo '```'\n   ````\n\n```\nno\n```", "No code.")
    assert chatbot("-x", "how", "do", "I").stdout == "echo '```'\n"
    assert json.loads(chatbot("-x", "--json", "hello").stdout)["answer"] == "No code."


def test_a_call_reads_as_a_sentence_and_an_unknown_price_is_not_zero(chatbot, provider):
    tool = "from langchain_core.tools import tool\n@tool\ndef add(to_list: str, n: int):\n 'Add.'"
    provider.says(call("add", to_list="shopping", n=2))
    notes = chatbot("--tools", chatbot.write("t.py", tool), "-u", "go").stderr
    assert "· using add with to list “shopping”, n 2\n" in notes and "price unknown" in notes
