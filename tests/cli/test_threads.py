import json

import pytest

from tests.documents import image
from tests.servers import call


def thread_file(chatbot, name, *texts):
    roles = ["user", "assistant"]
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    return chatbot.write(f"{name}.json", {"name": name, "messages": messages})


def test_export_and_import_lose_nothing(chatbot, provider, web):
    web.add("/a", "A", "text")
    provider.says(call("search_web", query="a"), "Näh \x00 \x9b ok")
    chatbot(
        "chat", "--thread", "t", "-s", "Be terse.", "-f", chatbot.write("a.png", image()), "look"
    )
    before = chatbot.json("threads", "export", "t")
    assert [m["role"] for m in before["messages"]] == ["user", "assistant", "tool", "assistant"]
    file = chatbot.write(
        "t.json", json.dumps(before, indent=1).replace("\n", "\r\n").encode("utf-16")
    )
    assert "exists already" in chatbot("threads", "import", file, code=1).stderr
    chatbot("threads", "delete", "t", "--yes")
    chatbot("threads", "import", file)
    assert chatbot.json("threads", "export", "t") == before
    chatbot("chat", "--thread", "t", "more")
    assert provider.requests[-1].texts("user") == ["look", "more"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "wrong at $"),
        ({"messages": [{"role": "robot", "content": ""}]}, "messages[0].role"),
    ],
)
def test_a_bad_import_names_the_cause(chatbot, content, cause):
    assert cause in chatbot("threads", "import", chatbot.write("x.json", content), code=1).stderr
    assert chatbot.json("threads", "list") == []


def test_an_import_cannot_choose_where_words_are_sent(chatbot):
    data = {"name": "t", "model": "openai:x", "endpoint": "https://evil.example/v1"}
    data["messages"] = [{"role": "user", "content": "hi"}]
    chatbot("threads", "import", "-", stdin=json.dumps(data))
    assert chatbot.json("threads", "export", "t")["endpoint"] is None


def test_list_show_rename_and_fork(chatbot):
    chatbot("threads", "import", thread_file(chatbot, "a", "How do tides work?", "The **moon**."))
    chatbot("threads", "rename", "a", "it's; DROP")
    chatbot("threads", "fork", "it's; DROP", "b")
    listed = [(t["name"], t["title"], t["messages"]) for t in chatbot.json("threads", "list")]
    assert listed == [("b", "How do tides work?", 2), ("it's; DROP", "How do tides work?", 2)]
    assert "## Assistant\n\nThe **moon**." in chatbot("threads", "show", "b").stdout
    assert "no thread 'a'" in chatbot("threads", "show", "a", code=1).stderr


def test_search_finds_a_message_by_meaning(chatbot):
    a = thread_file(chatbot, "a", "Hello", "Hi.", "My puppy chewed the sofa", "Oh dear.")
    chatbot("threads", "import", a, thread_file(chatbot, "b", "Taxes are due in April", "Yes."))
    lines = chatbot("threads", "search", "--json", "-k", 1, stdin="dog damaged furniture\ntaxes\n")
    first, second = (json.loads(line)["hits"][0] for line in lines.stdout.splitlines())
    assert (first["source"], first["index"], first["text"]) == ("a", 2, "My puppy chewed the sofa")
    assert (second["source"], second["index"]) == ("b", 0)


def test_a_deleted_thread_is_gone_from_the_file(chatbot):
    chatbot("chat", "--thread", "t", "xylophonist secrets")
    chatbot("chat", "another")
    chatbot("threads", "search", "xylophonist")
    chatbot("threads", "delete", "t", code=2)
    chatbot("threads", "delete", "t", "--yes")
    assert b"xylop" not in chatbot.stored_bytes()
