import pytest

from chatbot.storage.database import Database
from chatbot.storage.facts import Facts


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I have hypertension", "I have hyperthyroidism"),
        ("I work at Siemens", "I work at night"),
        ("I live in Porto", "I moved to Linux"),
        ("My name is Priya", "Call me after 6pm"),
        ("I use C++", "I use C#"),
        ("I live in Paris", "I moved to Berlin"),
    ],
)
def test_a_new_fact_erases_no_other(old, new):
    facts = Facts(Database())
    facts.add(old), facts.add(new)
    assert [fact.text for fact in facts.all()] == [old, new]
    assert facts.match(old.split()[-1]).text == old


def test_a_repeated_fact_is_kept_once_as_the_newest():
    facts = Facts(Database())
    facts.add("I am vegetarian"), facts.add("I eat meat"), facts.add("i am vegetarian.")
    assert [fact.text for fact in facts.all()] == ["I eat meat", "I am vegetarian"]


def test_words_that_only_resemble_a_fact_do_not_erase_it(chatbot):
    chatbot("facts", "add", "I have hypertension")
    for words in ("hyperthyroidism", "I have hyperthyroidism", "have cats"):
        assert "No remembered fact" in chatbot("facts", "forget", words, code=1).stderr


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
