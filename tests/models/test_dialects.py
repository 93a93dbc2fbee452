"""Compatible servers' own fields, errors and refusals. The model runs in the test's process."""

import io
import json
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import chatbot as api
from chatbot.errors import ChatbotError, TooLong
from chatbot.events import Notice, Reasoning, Retracted, Text, listening
from chatbot.models import prices
from chatbot.models.choice import Choice
from chatbot.models.thinking import Thinking
from chatbot.settings import Settings
from tests.servers import Say, event


@pytest.fixture(autouse=True)
def services(here, provider):
    for name in ("OPENROUTER", "GEMINI", "GROQ", "DEEPSEEK", "MISTRAL"):
        os.environ[f"{name}_BASE_URL"] = f"{provider.url}/v1"


def deltas(*parts, usage=None, finish="stop"):
    chunks = [{"choices": [{"index": 0, "delta": part}]} for part in parts]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]} | (usage or {}))
    return Say(edit=lambda _: [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks])


def ask(model, **tuning):
    """The reply, and what was reported meanwhile."""
    events, loaded = [], api.load_model(model)
    loaded.tuning = tuning
    with listening(events.append):
        return loaded.invoke("hi"), events


def turn(model, text="go"):
    with api.Chat("t", model=model) as chat:
        return list(chat.stream(text))


def shown(events, kind):
    return "".join(one.text for one in events if isinstance(one, kind))


CALL = {"id": "c1", "function": {"name": "calculate", "arguments": '{"expression": "1+1"}'}}
SEALED = {"type": "reasoning.encrypted", "data": "SEAL", "index": 1}
PIECE = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "hmm"}]}


@pytest.mark.parametrize(
    ("model", "streamed", "expected"),
    [
        (
            "deepseek:m",
            [{"reasoning_content": "h"}, {"reasoning_content": "mm"}],
            {"reasoning_content": "hmm"},
        ),
        ("groq:m", [{"reasoning": "hmm"}], {"reasoning": "hmm"}),
        (
            "openrouter:a/m:free",
            [
                {"reasoning": "h", "reasoning_details": [PIECE | {"text": "h"}]},
                {"reasoning": "mm", "reasoning_details": [PIECE | {"text": "mm"}]},
                {"reasoning_details": [PIECE | {"signature": "S"}, SEALED]},
            ],
            {"reasoning_details": [PIECE | {"text": "hmm", "signature": "S"}, SEALED]},
        ),
        (
            "mistral:m",
            [{"content": [THOUGHT]}],
            {"content": [THOUGHT, {"type": "text", "text": ""}]},
        ),
    ],
)
def test_reasoning_is_shown_and_goes_back_to_its_own_provider_only(
    provider, model, streamed, expected
):
    provider.says(deltas(*streamed, {"tool_calls": [CALL | {"index": 0}]}), "Two.")
    events = turn(model)
    assert (shown(events, Reasoning), shown(events, Text)) == ("hmm", "Two.")
    turn(model), turn("gemini:m")
    _, within, later, elsewhere = (request.body["messages"] for request in provider.requests)
    assert expected.items() <= within[2].items() and later[2] == within[2]
    assert "hmm" not in str(elsewhere)


def test_geminis_calls_have_no_index_and_each_keeps_its_signature(provider):
    signed = CALL | {"extra_content": {"google": {"thought_signature": "S"}}}
    provider.says(deltas({"tool_calls": [signed]}, {"tool_calls": [CALL | {"id": "c2"}]}), "Two.")
    turn("gemini:m"), turn("gemini:m")
    calls = provider.requests[-1].body["messages"][2]["tool_calls"]
    assert [call.get("extra_content") for call in calls] == [signed["extra_content"], None]


def test_another_providers_turns_are_put_in_the_form_that_a_server_insists_on(provider):
    provider.says(deltas({"tool_calls": [CALL | {"index": 0}]}), "Two.")
    turn("groq:m"), turn("mistral:m"), turn("deepseek:m")
    mistral, deepseek = (request.body["messages"] for request in provider.requests[-2:])
    assert len(mistral[3]["tool_call_id"]) == 9 and deepseek[2]["reasoning_content"] == ""


def test_anthropics_thinking_is_shown_and_goes_back_in_later_turns(provider):
    def thinking(events):
        yield next(events)
        yield event(
            "content_block_start", index=9, content_block={"type": "thinking", "thinking": ""}
        )
        for delta in (
            {"type": "thinking_delta", "thinking": "hmm"},
            {"type": "signature_delta", "signature": "SEAL"},
        ):
            yield event("content_block_delta", index=9, delta=delta)
        yield from events

    provider.says(Say("One.", edit=thinking))
    assert shown(turn("anthropic"), Reasoning) == "hmm"
    turn("anthropic")
    assert provider.requests[-1].body["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "hmm", "signature": "SEAL"},
        {"type": "text", "text": "One."},
    ]


def test_openais_sealed_reasoning_goes_back_in_later_turns(provider):
    item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SEAL"}

    def thinking(events):
        yield next(events)
        yield event("response.output_item.added", output_index=7, item=item)
        yield event("response.output_item.done", output_index=7, item=item)
        yield from events

    os.environ["CHATBOT_OPENAI_API"] = "responses"
    provider.says(Say("One.", edit=thinking))
    turn("gpt-6-luna"), turn("gpt-6-luna")
    body = provider.requests[-1].body
    assert (
        item in body["input"]
        and body["include"]
        and provider.requests[-1].texts("assistant") == ["One."]
    )


def test_ollamas_thinking_is_shown_without_being_asked_for(provider):
    def thinking(lines):
        return [
            line.replace('"role"', '"thinking": "hmm", "role"', 1) for line in [next(lines)]
        ] + list(lines)

    provider.says(Say("One.", edit=thinking))
    assert shown(turn("ollama:m"), Reasoning) == "hmm"
    turn("ollama:m")
    body = provider.requests[-1].body
    assert "think" not in body and body["messages"][2]["thinking"] == "hmm"


def test_thinking_with_no_opening_tag_is_no_part_of_the_answer(chatbot, provider):
    provider.says(*[Say("I wonder.\n</think>\n\nFour.", chunk=3)] * 2, "Five.")
    assert chatbot("chat", "--thread", "t", "2+2").stdout == "Four.\n"
    assert chatbot.transcript("t")[1] == ("assistant", "Four.")
    assert shown(turn("openai:scripted"), Text) == "Four."  # known now, so never shown
    assert turn("openai:scripted")[-1].answer == "Five."


@given(st.integers(1, 12))
def test_a_closing_tag_that_is_spoken_of_stays(size):
    for text in ("End with `</think>` here.", "The </think> tag.", "```\n</think>\n```"):
        thinking = Thinking()
        pieces = [p for at in range(0, 40, size) for p in thinking.feed(text[at : at + size])]
        assert shown(pieces, Text) == text and Retracted() not in pieces


def test_a_running_token_count_is_not_added_up(provider):
    def counting(events):
        for n, text in enumerate(events):
            usage = json.dumps({"prompt_tokens": 100, "completion_tokens": n})
            yield text if "usage" in text else text.replace('"model"', f'"usage": {usage}, "model"')

    provider.says(Say("One two three.", chunk=4, edit=counting))
    usage = ask("openai:m")[0].usage_metadata
    assert (usage["input_tokens"], usage["output_tokens"]) == (100, 10)


RAW = json.dumps({"error": {"message": "the real cause"}})


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Provider returned error", "metadata": {"raw": RAW}}},
        [{"error": {"code": 400, "message": "the real cause", "status": "INVALID_ARGUMENT"}}],
        {"detail": [{"loc": ["body", "x"], "msg": "the real cause"}]},
        {"object": "error", "message": {"detail": [{"loc": ["x"], "msg": "the real cause"}]}},
        {"errors": [{"message": "the real cause"}]},
        "the real cause",
    ],
)
def test_an_error_is_in_the_servers_own_words(provider, body):
    provider.says(Say(status=400, body=body))
    with pytest.raises(ChatbotError, match=r"\(400: [^{]*the real cause\)"):
        ask("openai:m")


def test_geminis_wait_is_in_the_body(provider):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "120s"}]
    provider.says(Say(status=429, body=[{"error": {"message": "Quota", "details": details}}]))
    with pytest.raises(ChatbotError, match="in 120 s"):
        ask("gemini:m")


@pytest.mark.parametrize(
    ("error", "too_long"),
    [
        ({"message": "Bad request", "code": "context_length_exceeded"}, True),
        ({"message": "Please reduce the length of the messages or completion."}, True),
        ({"message": "This model's maximum prompt length is 8192"}, True),
        ({"message": "Input is too long for requested model."}, True),
        ({"message": "`inputs` tokens + `max_new_tokens` must be <= 4096"}, True),
        ({"message": "a must be greater than b. See https://a.test/context-window"}, False),
        ({"message": "seed: Input should be greater than 0"}, False),
        ({"message": "messages.0.content.0.image: image exceeds 5 MB maximum"}, False),
    ],
)
def test_a_request_that_is_too_long_is_known_by_any_words(provider, error, too_long):
    provider.otherwise = Say(status=400, body={"error": error})
    with pytest.raises(ChatbotError) as caught:
        ask("openai:m")
    assert isinstance(caught.value, TooLong) == too_long


def refusing(provider, name, body):
    provider.otherwise = lambda r: Say(status=422, body=body) if name in r.body else "Fine."


def test_a_refused_parameter_is_dropped_and_remembered(provider):
    refusing(provider, "stream_options", {"detail": [{"loc": ["stream_options"], "msg": "no"}]})
    assert [ask("mistral:m", temperature=t)[0].text for t in (0, 1)] == ["Fine."] * 2
    assert ["stream_options" in r.body for r in provider.requests] == [True, False, False]
    assert provider.requests[-1].body["temperature"] == 1


def test_a_refused_value_is_named_and_does_not_bar_another(provider):
    refusing(provider, "temperature", {"error": {"message": "Only 1", "param": "temperature"}})
    assert "does not take temperature" in shown(ask("groq:m", temperature=0.5)[1], Notice)
    provider.otherwise = "Fine."
    ask("groq:m", temperature=1)
    assert provider.requests[-1].body["temperature"] == 1


def test_a_limit_is_kept_under_its_other_name(provider):
    said = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    refusing(provider, "max_tokens", {"error": {"message": said}})
    ask("openai:deployment", max_tokens=9)
    assert provider.requests[-1].body["max_completion_tokens"] == 9


def test_a_model_that_takes_tools_only_through_responses(chatbot, provider):
    said = "Function tools are not supported in /v1/chat/completions. Use /v1/responses instead."
    provider.says(Say(said, status=400))
    assert "answers\n" in chatbot("doctor").stdout
    turn("openai:scripted")
    assert [r.path[4:8] for r in provider.requests] == ["chat", "resp", "resp"]
    assert all(request.tools for request in provider.requests)


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        ("openai:gpt-6-luna", "off", {"reasoning_effort": "none", "max_completion_tokens": 4000}),
        ("gemini:m", "low", {"reasoning_effort": "low", "max_tokens": 4000}),
        ("openrouter:m", "high", {"reasoning": {"effort": "high"}}),
        ("deepseek:m", "off", {"thinking": {"type": "disabled"}}),
        ("mistral:m", "low", {"reasoning_effort": "high"}),
        ("mistral:mistral-large-4", "low", {"reasoning_effort": "low"}),
        (
            "anthropic:claude-opus-4-5",
            "low",
            {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        ),
        ("anthropic", "low", {"output_config": {"effort": "low"}, "max_tokens": 4000}),
        ("anthropic", "off", {"thinking": {"type": "disabled"}}),
        (
            "anthropic:claude-haiku-4-5",
            "high",
            {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        ),
        (
            "ollama:m",
            "off",
            {"think": False, "options": {"num_ctx": 16384, "num_predict": 4000, "top_k": 3}},
        ),
    ],
)
def test_options_in_each_providers_spelling(provider, model, effort, expected):
    ask(model, effort=effort, max_tokens=4000, top_k=3)
    body = provider.requests[0].body
    assert expected.items() <= body.items() and body.get("options", body)["top_k"] == 3


def test_options_through_responses(provider):
    os.environ["CHATBOT_OPENAI_API"] = "responses"
    ask("openai", effort="low", max_tokens=50)
    body = provider.requests[0].body
    assert (body["reasoning"]["effort"], body["max_output_tokens"]) == ("low", 50)


@pytest.mark.parametrize(
    ("model", "tuning"),
    [("anthropic:claude-haiku-5-5", {"temperature": 0.3}), ("gpt-4.1", {"effort": "low"})],
)
def test_what_a_profile_rules_out_is_left_out_with_a_line(provider, model, tuning):
    [name] = tuning
    assert f"does not take {name}" in shown(ask(model, **tuning)[1], Notice)
    assert name not in json.dumps(provider.requests[0].body)


def test_a_query_in_the_address_is_kept(provider):
    os.environ["OPENAI_BASE_URL"] += "?api-version=preview"
    ask("qwen3:8b")
    [request] = provider.requests
    assert request.path == "/v1/chat/completions?api-version=preview"
    assert request.body["model"] == "qwen3:8b"


def test_ollamas_context_grows_with_the_option(chatbot, provider):
    chatbot("chat", "-m", "ollama:m", "--context", 64000, "Read it", stdin="word " * 30_000)
    assert provider.requests[0].body["options"]["num_ctx"] == 64000


@pytest.mark.parametrize(
    ("value", "url"),
    [
        ("box:99/", "http://box:99"),
        (":11434", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:5", "http://127.0.0.1:5"),
        ("[::]:5", "http://[::1]:5"),
        ("https://ollama.com", "https://ollama.com"),
    ],
)
def test_ollamas_address_as_its_server_takes_it(value, url):
    os.environ["OLLAMA_HOST"] = value
    assert Settings().address("OLLAMA_HOST") == url


def test_a_windows_path_is_a_model_file():
    with pytest.raises(ChatbotError, match="no model file"):
        api.load_model(r"C:\m\a.gguf")


def test_a_large_photo_is_shrunk_and_does_not_block_a_model_that_cannot_see(chatbot, provider):
    noise = Image.effect_noise((2400, 2400), 100).convert("RGB")
    noise.save(data := io.BytesIO(), "PNG", compress_level=0)
    with api.Chat("t", model="anthropic") as chat:
        chat.send("What is it?", [chatbot.write("photo.png", data.getvalue())])
    assert len(json.dumps(provider.requests[0].body)) < 5_000_000 < len(data.getvalue())
    unseeing = Say("unknown variant `image_url`", status=400)
    provider.otherwise = lambda request: unseeing if "image_url" in str(request.body) else "Fine."
    assert turn("deepseek:m")[-1].answer == "Fine."


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("gpt-4.1", {"usage": {"prompt_tokens_details": {"cached_tokens": 600}}}, 0.0019),
        ("openai:gpt-4.1", {"usage": {}}, 0.0028),
        ("openai:unheard-of", {"usage": {}}, None),
        ("lmstudio:m", {"usage": {}}, 0),
        ("gpt-4.1", {"usage": {"total_tokens": 1600}}, 0.0068),  # as Gemini counts its thinking
        ("openrouter:auto", {"usage": {"cost": 0.5}}, 0.5),
        ("openrouter:auto", {"usage": {"cost": 0.5, "is_byok": True}}, None),
    ],
)
def test_cost(provider, model, usage, dollars):
    """GPT-4.1 takes $2 for a million tokens, $0.50 if cached, and $8 for those that it writes."""
    usage["usage"] |= {"prompt_tokens": 1000, "completion_tokens": 100}
    provider.says(deltas({"content": "Hi."}, usage=usage))
    assert turn(model)[-1].cost == dollars


def test_a_reply_that_was_not_counted_has_no_price(provider):
    provider.says(deltas({"content": "Hi."}))
    assert turn("gpt-4.1")[-1].cost is None


def test_a_price_is_that_of_the_requests_hour_and_tier():
    def price(model, **terms):
        return prices.cost(
            [{"model": model, "place": "", "tokens": {"input_tokens": 1000}} | terms]
        )

    morning, noon = (int(datetime(2027, 1, 4, hour, tzinfo=UTC).timestamp()) for hour in (7, 12))
    flash = "deepseek:deepseek-flash"
    assert price(flash, when=morning) == 2 * price(flash, when=noon)
    assert price("openai:gpt-6-luna", tier="flex") < price("openai:gpt-6-luna")
    usage = {"input_tokens": 9, "output_tokens": 1}
    usage["input_token_details"] = {"flex": 4, "flex_cache_read": 5}
    bill = prices.bill(Choice("openai", "m"), usage)
    assert (bill["tier"], bill["tokens"]["cache_read_tokens"]) == ("flex", 5)


def test_a_short_limit_wins_over_thinking(provider):
    events = ask("anthropic:claude-haiku-4-5", effort="low", max_tokens=500)[1]
    body = provider.requests[0].body
    assert body["max_tokens"] == 500 and "thinking" not in body and "1024" in shown(events, Notice)


def test_gemini_refuses_an_effort_in_its_own_words(provider):
    said = "Budget 0 is invalid. This model only works in thinking mode."
    refusing(provider, "reasoning_effort", [{"error": {"message": said}}])
    assert ask("gemini:m", effort="off")[0].text == "Fine."
