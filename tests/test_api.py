"""`chatbot.load_model` and `chatbot.Chat`, in this process."""

import asyncio
import math
import os
import subprocess
import sys
from unittest import mock

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from chatbot import Chat, ChatbotError, Paused, Turn, load_embeddings, load_model
from chatbot.events import Status, Text
from tests.servers import Say, call


@pytest.fixture(autouse=True)
def environment(chatbot, monkeypatch):
    monkeypatch.chdir(chatbot.folder)
    with mock.patch.dict(os.environ, chatbot.env, clear=True):
        yield


@tool
def double(n: int) -> int:
    """Double a number."""
    return 2 * n


class City(BaseModel):
    name: str


def test_importing_the_package_loads_nothing():
    script = (
        "import sys, chatbot; print([m for m in sys.modules if 'chatbot.' in m or 'lang' in m])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_model_works_in_every_way_that_langchain_calls_one(provider, protocol):
    model = load_model()
    provider.otherwise = Say("<think>hm</think>Hello there", chunk=4)
    assert model.invoke("a").text == "Hello there"
    assert [asyncio.run(model.ainvoke("a")).text for _ in range(2)] == ["Hello there"] * 2
    pieces = [chunk.text for chunk in model.stream("a")]
    assert len(pieces) > 2 and "".join(pieces) == "Hello there"
    assert len(provider.requests) == 4
    provider.says('{"name": 3}', '{"name": "Oslo"}')
    assert model.with_structured_output(City).invoke("a") == City(name="Oslo")


@pytest.mark.parametrize("mode", ["values", "messages"])
def test_an_agent_calls_a_tool(provider, protocol, mode):
    provider.says(call("double", n=21), "It is 42.")
    agent, usage = create_agent(load_model(), [double]), UsageMetadataCallbackHandler()
    assert list(agent.stream({"messages": "go"}, {"callbacks": [usage]}, stream_mode=mode))
    assert provider.requests[-1].texts("tool") == ["42"]
    assert usage.usage_metadata["scripted"]["total_tokens"] == 220


def test_the_model_repairs_retries_and_keeps_to_its_budget(provider):
    provider.says(Say("busy", status=429, headers={"Retry-After": "0.01"}), "Fine.")
    unanswered = AIMessage("", tool_calls=[{"id": "1", "name": "double", "args": {}}])
    model = load_model(budget=100)
    assert model.invoke(["a", unanswered, "b"]).text == "Fine."
    with pytest.raises(ChatbotError, match="budget"):
        model.invoke("more")


def test_a_chat_shares_threads_facts_and_documents_with_the_command(chatbot, provider):
    chatbot("facts", "add", "I keep bees")
    chatbot("docs", "add", notes := chatbot.write("hive.txt", "The hive was moved in May."))
    chatbot("chat", "--thread", "t", "one")
    provider.says(call("search_documents", query="hive"), "In May.")
    with Chat(thread="t") as chat:
        turn = chat.send("two")
    assert (turn.answer, turn.sources) == ("In May.", [str(notes)])
    assert turn.usage == {"input_tokens": 200, "output_tokens": 20}
    assert "I keep bees" in provider.requests[-1].text
    chatbot("chat", "-c", "three")
    assert provider.requests[-1].texts("user") == ["one", "two", "three"]


def test_a_stream_yields_typed_events_and_may_be_left(chatbot, provider):
    provider.says(call("double", n=2), "Four.", Say("So far", stall=30))
    with Chat("t", tools=[double]) as chat:
        *events, turn = chat.stream("go")
        assert Status("using double with n 2") in events and Text("Four.") in events
        assert isinstance(turn, Turn) and turn.answer == "Four."
        assert next(e for e in chat.stream("again") if isinstance(e, Text)).text == "So far"
        assert chat.send("last").answer == "You said: last"
    assert ("assistant", "So far") in chatbot.transcript("t")


def test_an_approval_is_asked_of_the_program_or_waits(chatbot, provider, web):
    url, asked = web.add("/a", "A", "text"), []
    provider.says(call("read_page", url=url), "Read.", call("read_page", url=url))
    with Chat(approve=lambda *request: not asked.append(request)) as chat:
        assert chat.send("go").sources == [url] and asked[0][0] == "read_page"
    with Chat("t") as chat, pytest.raises(Paused, match="approvals approve t"):
        chat.send("go")
    assert len(chatbot.json("approvals", "list")) == 1


def test_embeddings_are_near_for_a_near_meaning():
    dog, puppy, tax = load_embeddings().embed_documents(["a dog", "a puppy", "income tax"])
    assert math.sumprod(dog, puppy) > math.sumprod(dog, tax) + 0.3
