import pytest

from chatbot.storage.database import Database
from chatbot.storage.facts import Facts


@pytest.mark.parametrize(
    ("old", "new", "replaces"),
    [
        ("I am vegetarian", "i am vegetarian.", True),
        ("I am vegetarian", "I'm not vegetarian any more", True),
        ("I am vegetarian", "I eat meat again", True),
        ("I live in Paris", "I moved to Berlin", True),
        ("My favourite colour is red", "My favorite color is blue", True),
        ("I love olives", "I don't like olives", True),
        ("I like cats", "I like dogs", False),
        ("I am allergic to nuts", "I am allergic to bees", False),
        ("I live in Paris", "My sister lives in Berlin", False),
        ("My name is Ada and I keep bees", "My name is Grace", False),
    ],
)
def test_the_newer_of_two_rival_facts_remains(old, new, replaces):
    facts = Facts(Database())
    facts.add(old), facts.add(new)
    assert [fact.text for fact in facts.all()] == ([new] if replaces else [old, new])


def test_what_a_local_model_was_told_stays_local():
    facts = Facts(Database())
    facts.add("I am shy", "local"), facts.add("I ski", "localhost:8080"), facts.add("I swim")
    seen = {who: [f.text for f in facts.all(who)] for who in ("", "localhost:8080", "local")}
    assert seen == {
        "": ["I swim"],
        "localhost:8080": ["I ski", "I swim"],
        "local": ["I am shy", "I ski", "I swim"],
    }


def test_a_forgotten_fact_is_gone_from_the_file(chatbot):
    chatbot("facts", "add", "I play the xylophone"), chatbot("facts", "add", "I play chess")
    assert "Several facts" in chatbot("facts", "forget", "play", code=1).stderr
    chatbot("facts", "forget", "xylophone")
    assert chatbot("facts", "list").stdout == "2. I play chess\n"
    assert b"xylop" not in chatbot.stored_bytes()
