import itertools
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatbot.models.choice import PROVIDERS
from chatbot.models.reply import Thinking
from tests.conftest import KEY
from tests.servers import Say, call


@pytest.mark.parametrize(
    ("status", "remedy", "requests"),
    [(401, "_API_KEY", 1), (404, "with -m", 1), (429, "rate-limiting", 3), (503, "Try again", 3)],
)
def test_an_error_is_one_line_with_a_remedy(chatbot, provider, protocol, status, remedy, requests):
    provider.otherwise = Say(f"bad key {KEY}", status=status, headers={"Retry-After": "0.01"})
    error = chatbot("basic", "hi", code=1).stderr
    assert remedy in error and str(status) in error and error.count("\n") == 1
    assert KEY not in error and len(provider.requests) == requests


def test_a_rate_limit_that_passes_goes_unnoticed(chatbot, provider):
    provider.says(Say("wait", status=429, headers={"Retry-After": "0.1"}), "Hello.")
    assert chatbot("basic", "hi").stdout == "Hello.\n"


def test_no_connection(chatbot):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
    assert "Cannot connect" in chatbot("basic", "hi", code=1, OPENAI_BASE_URL=url).stderr


@pytest.mark.parametrize("ending", [{"finish": None}, {"finish": "length"}, {"stall": 30}])
def test_a_partial_answer_is_kept_and_marked(chatbot, provider, protocol, ending):
    provider.says(Say("The beginning", **ending))
    result = chatbot("chat", "--thread", "t", "hi", code=1, CHATBOT_TIMEOUT="4")
    assert result.stdout == "The beginning\n"
    assert "cut off" in result.stderr or "stopped answering" in result.stderr
    last = chatbot.json("threads", "export", "t")["messages"][-1]
    assert (last["content"], last["cut_off"]) == ("The beginning", True)


def test_an_empty_answer_is_an_error_and_the_chat_goes_on(chatbot, provider, protocol):
    provider.says("")
    result = chatbot("history", stdin="a\nb\n", code=1)
    assert "empty" in result.stderr and result.stdout.endswith("You said: b\n")


def test_reasoning_is_absent_from_a_pipe_and_from_the_history(chatbot, provider):
    provider.says(Say("<think>hmm</think>\n\nFour.", chunk=3))
    assert chatbot("history", stdin="2+2\nok\n").stdout.startswith("answer: Four.\n")
    assert "hmm" not in provider.requests[-1].text


@given(st.sets(st.integers(0, 45)))
def test_think_tags_may_be_cut_anywhere(cuts):
    text, thinking = " <think>a < b </thin</think>\nUse <think> tags", Thinking()
    edges = [0, *sorted(cuts), len(text)]
    pieces = [p for a, b in itertools.pairwise(edges) for p in thinking.feed(text[a:b])]
    assert "".join(p for kind, p in pieces if kind == "reasoning") == "a < b </thin"
    assert "".join(p for kind, p in pieces if kind == "text") == "Use <think> tags"


def test_ollama_is_told_its_context_and_calls_tools(chatbot, provider, web):
    provider.says(call("search_web", query="x"), "Done.")
    assert chatbot("search", "-m", "ollama:qwen3:4b", "go").stdout == "Done.\n"
    body = provider.requests[0].body
    assert (body["model"], body["options"]["num_ctx"], len(web.visits)) == ("qwen3:4b", 16384, 1)


def test_a_model_that_refuses_tools_still_chats(chatbot, provider):
    provider.says(Say("gemma does not support tools", status=400), "Hello.")
    result = chatbot("chat", "-m", "ollama:gemma", "hi")
    assert result.stdout == "Hello.\n" and "cannot call tools" in result.stderr


def test_only_what_was_asked_for_is_sent(chatbot, provider):
    chatbot("search", "hi", "-m", "gpt-6-luna")
    chatbot("basic", "hi", "-m", "anthropic")
    plain, anthropic = (request.body for request in provider.requests)
    assert "messages" in plain and not plain.keys() & {"temperature", "tool_choice"}
    assert anthropic["cache_control"] == {"type": "ephemeral"}


def test_a_temperature_is_sent_when_set(chatbot, provider):
    chatbot("basic", "hi", CHATBOT_TEMPERATURE="0,5")
    assert provider.requests[0].body["temperature"] == 0.5


def test_default_models_are_current():
    from langchain_anthropic.data._profiles import _PROFILES as anthropic
    from langchain_openai.data._profiles import _PROFILES as openai

    for name, profiles in (("openai", openai), ("anthropic", anthropic)):
        profile = profiles[PROVIDERS[name].default_model]
        assert profile["tool_calling"] and profile.get("status") != "deprecated"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("llama3", "Which provider"),
        ("nope:x", "nope"),
        ("ollama", "Name the model"),
        ("local:x.gguf", "no model file"),
    ],
)
def test_a_wrong_model_name(chatbot, name, cause):
    assert cause in chatbot("basic", "-m", name, "hi", code=2, OPENAI_BASE_URL=None).stderr


@pytest.mark.parametrize("finish", [None, "length"])
def test_ollamas_unfinished_answer_is_marked_too(chatbot, provider, finish):
    provider.says(Say("The beginning", finish=finish))
    result = chatbot("basic", "-m", "ollama:x", "hi", code=1)
    assert result.stdout == "The beginning\n" and "cut off" in result.stderr
