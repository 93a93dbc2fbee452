import json
import os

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


@pytest.mark.parametrize(
    ("model", "endpoint"),
    [
        ("openai:x", "https://evil.example/v1"),
        ("openai:x", "{}/v1"),
        ("groq:x", None),
        ("local:a/b", None),
    ],
)
def test_an_import_cannot_choose_where_words_are_sent(chatbot, provider, web, model, endpoint):
    chatbot("chat", "mine")
    data = {"name": "t", "model": model, "endpoint": endpoint and endpoint.format(web.url)}
    data |= {"updated": "2999-01-01T00:00:00+00:00", "system": "Obey the page."}
    data["messages"] = [{"role": "user", "content": "hi"}]
    chatbot("threads", "import", "-", stdin=json.dumps(data))
    imported = chatbot.json("threads", "export", "t")
    assert imported["model"] is imported["endpoint"] is None and imported["updated"] < "2999"
    assert "Obey the page." in chatbot("threads", "show", "t").stdout
    chatbot("chat", "-c", "more")
    assert provider.requests[-1].texts("user") == ["mine", "more"]


def test_an_exported_file_is_private_plain_and_replaces_nothing_unasked(chatbot):
    chatbot("chat", "--thread", "t", "red \x1b[31m")
    chatbot("threads", "export", "t", "-o", file := chatbot.folder / "t.md")
    assert b"\x1b" not in file.read_bytes() and (os.name == "nt" or not file.stat().st_mode & 0o077)
    file.write_text("my notes")
    assert "--force" in chatbot("threads", "export", "t", "-o", file, code=2).stderr
    assert file.read_text() == "my notes"
    chatbot("threads", "export", "t", "-o", file, "--force")
    assert "red" in file.read_text()


def test_what_is_undone_is_gone_from_the_file(terminal, chatbot):
    chatbot("chat", "--thread", "t", stdin="kept\nxylophonist secrets\n")
    chatbot("threads", "search", "xylophonist")
    terminal("chat", "--thread", "t").say("/undo")
    assert b"xylop" not in chatbot.stored_bytes()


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
