import itertools
import json
import signal
import sys

import pytest

from tests.conftest import linux, wait_for
from tests.documents import image
from tests.servers import Say, call

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_help_lists_the_stages_in_order_and_loads_nothing_heavy(chatbot):
    result = chatbot("--help", PYTHONPROFILEIMPORTTIME="1")
    stages = [
        "gcd",
        "basic",
        "history",
        "search",
        "rag",
        "memory",
        "research",
        "chat",
        "support",
        "patterns",
    ]
    assert [
        w for line in result.stdout.splitlines() for w in line.split()[:1] if w in stages
    ] == stages
    listing = chatbot("threads", "list", PYTHONPROFILEIMPORTTIME="1")
    for heavy in ("langchain", "langgraph", "numpy", "rich", "httpx"):
        assert heavy not in result.stderr + listing.stderr


def test_version_and_completion(chatbot):
    assert chatbot("--version").stdout.startswith("chatbot, version ")
    assert "_CHATBOT_COMPLETE" in chatbot("completion", "zsh").stdout
    chatbot("chat", "--thread", "garden", "hi")
    asked = {"COMP_WORDS": "chatbot threads show ga", "COMP_CWORD": "3"}
    assert "garden" in chatbot(_CHATBOT_COMPLETE="bash_complete", **asked).stdout


def test_piped_text_is_attached(chatbot, provider):
    chatbot("chat", "-s", "review", stdin="line one\nline two\n")
    chatbot("chat", "explain", stdin="a diff")
    chatbot("chat", "explain", "--no-stdin", stdin="a diff")
    whole, attached, alone = (request.last for request in provider.requests)
    assert "line one\nline two" in whole and "a diff" in attached and alone == "explain"


def test_json_and_usage(chatbot, provider, web):
    url = web.add("/a", "A", "text")
    provider.says(call("search_web", query="a"), "One.", "Two.")
    result = chatbot("chat", "--thread", "t", "--json", "-u", stdin="a\nb\n")
    first, second = map(json.loads, result.stdout.splitlines())
    usage = {"input_tokens": 200, "output_tokens": 20}
    assert first == {
        "answer": "One.",
        "thread": "t",
        "sources": [url],
        "usage": usage,
        "cost": None,
    }
    assert second["sources"] == [] and "tokens: 100 in, 10 out" in result.stderr


def test_a_schema_is_enforced(chatbot, provider, protocol):
    provider.says('{"n": "three"}', '```json\n{"n": 3}\n```')
    result = chatbot("chat", "count", "--schema", chatbot.write("s.json", SCHEMA))
    assert json.loads(result.stdout) == {"n": 3}
    assert "json_schema" in json.dumps(provider.requests[0].body)


def test_tools_may_come_before_an_answer_that_fits(chatbot, provider, web, protocol):
    web.add("/a", "A", "There are three.")
    provider.says(Say("Let me look.", [("search_web", {"query": "n"})]), '{"n": 3}')
    result = chatbot("chat", "count", "--schema", chatbot.write("s.json", SCHEMA))
    assert json.loads(result.stdout) == {"n": 3} and "three" in provider.requests[-1].last
    assert provider.requests[0].texts("user") == provider.requests[1].texts("user")


def test_a_refused_response_format_is_done_without(chatbot, provider):
    provider.says(Say("response_format is unknown", status=400), '{"n": 3}')
    result = chatbot("basic", "count", "--schema", chatbot.write("s.json", SCHEMA))
    assert json.loads(result.stdout) == {"n": 3}
    assert "response_format" not in provider.requests[-1].body


def test_an_answer_that_never_fits_is_not_printed(chatbot, provider):
    result = chatbot("basic", "count", "--schema", chatbot.write("s.json", SCHEMA), code=1)
    assert not result.stdout and "fits the schema" in result.stderr
    provider.says(Say('{"n":', finish="length"))
    assert "length limit" in chatbot("basic", "count", "--schema", "s.json", code=1).stderr
    bad = chatbot.write("bad.json", {"type": "thing"})
    assert "not a JSON schema" in chatbot("basic", "x", "--schema", bad, code=2).stderr


def test_files_pages_and_images_are_attached(chatbot, provider, web, protocol):
    url = web.add("/a", "A", "From the page. " * 30)
    code = chatbot.write("a.py", "print('from code')")
    renamed = chatbot.write("a.png", image("JPEG"))
    chatbot("chat", "-f", code, "-f", url, "-f", renamed, "compare")
    request = provider.requests[-1]
    assert "from code" in request.last and "From the page" in request.last
    assert "image/jpeg" in json.dumps(request.body) and "/9j/" in json.dumps(request.body)
    assert "not a PNG" in chatbot("chat", "-f", chatbot.write("b.png", "x"), "x", code=1).stderr
    assert "Cannot read" in chatbot("chat", "-f", "missing.txt", "x", code=1).stderr


@linux
def test_input_past_a_limit_is_refused_within_a_gigabyte(chatbot, provider, web):
    for name in ("huge.txt", "huge.png", "huge.pdf"):
        with (chatbot.folder / name).open("wb") as file:
            file.truncate(10**10)
    web.routes["/endless"] = lambda http: http.stream(itertools.repeat("a" * 10**5), "text/html")
    for command, megabytes in (
        ("chat x", 8),
        ("chat", 8),
        ("chat x -f huge.txt", 100),
        ("chat x -f huge.png", 20),
        ("chat x -f /dev/zero", 100),
        (f"chat x -f {web.url}/endless", 10),
        ("docs add huge.pdf", 100),
        ("threads import huge.txt", 100),
    ):
        result = chatbot(*command.split(), stdin="a" * 9_000_000, code=1, limits={"AS": 10**9})
        assert f"limit of {megabytes} MB" in result.stderr
    assert not provider.requests


def test_odd_bytes_and_encodings_cause_no_traceback(chatbot, provider):
    provider.says("Grüße 你好 \x1b]0;title\x07\ud800")
    result = chatbot("chat", stdin=b"caf\xe9\n", PYTHONIOENCODING="cp1252")
    assert result.stdout.startswith("answer: Gr") and "\x1b" not in result.stdout
    assert provider.requests[0].last.startswith("caf")


def test_a_closed_pipe_causes_no_traceback(chatbot, provider):
    provider.says(Say("word " * 400, gap=0.005))
    process = chatbot.start("chat", "--no-stdin", "go")
    process.stdout.read(5)
    process.stdout.close()
    assert process.stderr.read() == b"" and process.wait() == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_ends_the_run_and_keeps_the_partial_text(chatbot, provider, name, code):
    provider.says(Say("So far", stall=30))
    process = chatbot.start("chat", "--thread", "t", "--no-stdin", "go")
    wait_for(lambda: process.stdout.read(6))
    process.send_signal(getattr(signal, name))
    assert process.wait(10) == code
    assert chatbot.transcript("t") == [("user", "go"), ("assistant", "So far")]


@pytest.mark.parametrize(
    "sample", [{"name": "string"}, {"title": "string"}, {"type": "object", "name": "string"}]
)
def test_a_schema_that_constrains_nothing_is_refused(chatbot, sample):
    file = chatbot.write("s.json", sample)
    assert "constrain nothing" in chatbot("basic", "x", "--schema", file, code=2).stderr


def test_a_schemas_references_are_not_fetched(chatbot, provider, web):
    provider.says("{}")
    file = chatbot.write("s.json", {"$ref": f"{web.url}/other.json"})
    assert "refers to" in chatbot("basic", "x", "--schema", file, code=2).stderr
    assert not web.visits


def test_escape_codes_in_a_page_or_a_title_stay_off_the_terminal(chatbot, provider, web):
    url = web.add("/a", "T\x1b]0;x\x07", "Bees \x1b[2J hum. " * 20)
    provider.says(call("search_web", query="\x1b[2J"), "\x9b2J")
    results = [
        chatbot("chat", "--thread", "t", "--trace", "\x1b[2Jtitle"),
        chatbot("docs", "add", url, chatbot.write("b.md", "# \x1b[2Jhum\n\x1b[2J")),
        *(
            chatbot(*words.split())
            for words in ("threads list", "threads show t", "docs search hum")
        ),
    ]
    assert not set("\x1b\x07\x9b") & set("".join(r.stdout + r.stderr for r in results))
