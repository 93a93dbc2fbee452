"""The embedded model's answers. TINY is too small to choose tools well: see test_router.py."""

import pytest

from chatbot.models.embedded.backend import is_looping
from tests.cli.test_threads import thread_file
from tests.conftest import TINY

pytestmark = pytest.mark.usefixtures("tiny")
SENTENCE = "The tide comes in, and then the tide goes out again over the sand.\n"


def choosing(chatbot, name, **arguments):
    """Settings for a run in which the model chooses this tool, once a turn, whatever it reads."""
    code = f"""
from chatbot.models.embedded.router import Router

async def next_call(self, server, messages, *_):
    if messages[-1].type == "human":
        return {{"name": {name!r}, "args": {arguments!r}, "id": None}}

Router.next_call = next_call
"""
    return {"PYTHONPATH": str(chatbot.write("forced/sitecustomize.py", code).parent)}


def test_the_real_tiny_model_answers_and_resumes(chatbot, web):
    question = "What is the capital of France?"
    assert "Paris" in chatbot("chat", "-m", TINY, "--no-tools", "--thread", "t", question).stdout
    # The thread stays on this computer, and needs no hub once the models are here.
    assert chatbot.json("chat", "-c", "--no-tools", "Say hello.", HF_ENDPOINT=web.url)["answer"]
    assert len(chatbot.transcript("t")) == 4 and not web.visits


def test_what_a_search_finds_is_named_as_a_source_or_as_the_nearest(chatbot, web):
    url = web.add("/fair", "Veldt Fair", "The Veldt Fair opens on 14 June.")
    forced = choosing(chatbot, "search_web", query="Veldt Fair")
    result = chatbot.json("chat", "-m", TINY, "When does the Veldt Fair open?", **forced)
    assert (url in str(result["sources"])) != (f"nearest source is {url}" in result["answer"])


def test_a_small_model_invents_no_finding(chatbot):
    chatbot("docs", "add", chatbot.write("insurance.txt", "The car insurance renews on 19 June."))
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


def test_an_orders_status_is_given_in_the_tools_own_words(chatbot):
    forced = choosing(chatbot, "get_order_status", order_id="ORD-1002")
    answer = chatbot("support", "-m", TINY, "Where is ORD-1002?", **forced).stdout
    assert answer.startswith("Order ORD-1002 is ") and "Rs 1200" in answer


def test_a_damaged_model_file(chatbot):
    file = chatbot.write("bad.gguf", "not a model")
    assert "Cannot load" in chatbot("basic", "-m", f"local:{file}", "hi", code=1).stderr


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        pytest.param("", False, id="nothing"),
        pytest.param("ha " * 20, False, id="short"),
        pytest.param(SENTENCE * 2, False, id="said twice"),
        pytest.param(SENTENCE * 8, True, id="a sentence"),
        pytest.param("Well. " + "no " * 150, True, id="a word"),
        pytest.param("".join(f"{n}. {SENTENCE}" for n in range(1, 9)), True, id="a list"),
        pytest.param("".join(f"{n} x 7 = {n * 7}\n" for n in range(99)), False, id="a table"),
        pytest.param(SENTENCE * 8 + "And that is all.", False, id="it has gone on"),
    ],
)
def test_a_loop_is_told_from_a_text_that_goes_on(text, loops):
    assert is_looping(text) == loops


def test_three_versions_of_a_program_are_no_loop():
    program = (
        "import json\n\nwith open('records.jsonl') as file:\n" + "    print(file.readline())\n" * 2
    )
    program += "# The same beginning stands in each of the versions.\n"
    assert not is_looping(
        "".join(f"{way}:\n{program}" for way in ("One", "Or else", "A third way"))
    )
