import itertools
import socket
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessageChunk

from chatbot.events import Reasoning, Text
from chatbot.models.reply import Reply
from chatbot.models.services import PROVIDERS
from chatbot.models.thinking import Thinking
from tests.conftest import KEY
from tests.servers import Say, call, event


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


def test_a_long_wait_is_named_and_not_sat_out(chatbot, provider, protocol):
    provider.says(Say("wait", status=429, headers={"Retry-After": "600"}))
    assert "Try again in 600 s" in chatbot("basic", "hi", code=1).stderr


def test_an_error_within_a_stream_is_retried_while_nothing_is_shown(chatbot, provider):
    overloaded = event("error", error={"type": "overloaded_error", "message": "Overloaded"})
    provider.says(Say(edit=lambda events: [next(events), overloaded]), "Hello.")
    assert chatbot("basic", "hi", "-m", "anthropic").stdout == "Hello.\n"


def test_pings_keep_a_long_thought_alive(chatbot, provider):
    def thinking(events):
        yield next(events)
        yield from (time.sleep(0.2) or event("ping") for _ in range(15))
        yield from events

    provider.says(Say("Hello.", edit=thinking))
    assert chatbot("basic", "hi", "-m", "anthropic", CHATBOT_TIMEOUT="2").stdout == "Hello.\n"


def test_a_refusal_runs_no_tool_and_leaves_the_thread_usable(chatbot, provider, web, protocol):
    provider.says(Say("Well", [("search_web", {"query": "x"})], finish="content_filter"))
    result = chatbot("chat", stdin="bad\ngood\n", code=1)
    assert "would not answer" in result.stderr and not web.visits
    assert provider.requests[-1].texts("user") == ["good"]


def test_signed_thinking_that_is_refused_is_left_out(chatbot, provider):
    def thinking(events):
        yield next(events)
        yield event("content_block_start", index=9, content_block={"type": "thinking"})
        yield event(
            "content_block_delta", index=9, delta={"type": "thinking_delta", "thinking": "t"}
        )
        seal = {"type": "signature_delta", "signature": "SEAL"}
        yield event("content_block_delta", index=9, delta=seal)
        yield from events

    provider.says(Say(calls=[("search_web", {"query": "x"})], edit=thinking))
    provider.says(Say("The block is bound to a different conversation", status=400), "Done.")
    assert chatbot("chat", "go", "-m", "anthropic").stdout == "Done.\n"
    assert ["SEAL" in str(request.body) for request in provider.requests] == [False, True, False]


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


@pytest.mark.parametrize(
    "signal",
    [{"finish_reason": "length"}, {"stop_reason": "max_tokens"}, {"status": "incomplete"}],
)
def test_a_length_signal_counts_also_where_langchain_does_not_normalise_it(signal):
    reply = Reply()
    reply.add(AIMessageChunk(content="The beginning", response_metadata=signal))
    assert reply.message(set()).response_metadata["cut_off"]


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
    assert "".join(p.text for p in pieces if isinstance(p, Reasoning)) == "a < b </thin"
    assert "".join(p.text for p in pieces if isinstance(p, Text)) == "Use <think> tags"


def test_ollama_is_told_its_context_and_calls_tools(chatbot, provider, web):
    provider.says(call("search_web", query="x"), "Done.")
    assert chatbot("search", "-m", "ollama:qwen3:4b", "go").stdout == "Done.\n"
    body = provider.requests[0].body
    assert (body["model"], body["options"]["num_ctx"], len(web.visits)) == ("qwen3:4b", 16384, 1)
    assert body["truncate"] is False


@pytest.mark.parametrize(
    ("model", "status", "said"),
    [
        ("ollama:gemma", 400, "gemma does not support tools"),
        ("openai:x", 404, "No endpoints found that support tool use"),
        ("openai:x", 500, "tools param requires --jinja flag"),
    ],
)
def test_a_model_that_refuses_tools_still_chats(chatbot, provider, model, status, said):
    provider.says(Say(said, status=status), "Hello.")
    result = chatbot("chat", "-m", model, "hi")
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
