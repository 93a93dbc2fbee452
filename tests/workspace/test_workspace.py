"""`chat --workspace`, with a scripted model in a small real project."""

import os
import sys
import time

import pytest

from chatbot.errors import ChatbotError
from chatbot.settings import Settings
from chatbot.workspace import changes
from chatbot.workspace.folder import Folder
from tests.conftest import KEY, wait_for
from tests.servers import Say, call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell and links")
CODE = "def mean(numbers):\n    return sum(numbers) / 2\n"
TEST = """import unittest, stats
class Mean(unittest.TestCase):
    def test_three(self):
        self.assertEqual(stats.mean([1, 2, 3]), 2)
"""
FIX = {"path": "stats.py", "old": "/ 2", "new": "/ len(numbers)"}
CHAT = ("chat", "--thread", "t", "--workspace", "project")


@pytest.fixture
def code(chatbot):
    chatbot.write("project/test_stats.py", TEST)
    return chatbot.write("project/stats.py", CODE)


def test_a_failing_test_is_found_and_mended_across_restarts(chatbot, provider, terminal, code):
    tests = call("run_command", command=f"{sys.executable} -B -m unittest")
    looking = call("list_files"), call("search_files", query="DEF MEAN")
    provider.says(tests, *looking, call("read_file", path="stats.py"), call("edit_file", **FIX))
    provider.says(tests, "It passes now.")
    assert "-m unittest" in chatbot(*CHAT, "Mend the test", code=3).stderr
    assert "+    return sum(numbers) / len" in chatbot("approvals", "approve", "t", code=3).stderr
    failure, *seen = provider.requests[-1].texts("tool")
    assert "3.0 != 2" in failure and failure.endswith("[exit code 1]")
    assert seen == ["stats.py\ntest_stats.py", "stats.py:1: def mean(numbers):", CODE]
    assert code.read_text() == CODE

    screen = terminal("chat", "--thread", "t", size=(120, 40)).sees("[a]lways").type("y\r")
    assert b"\x1b[31m    | -    return" in screen.raw and b"\x1b[32m    | +" in screen.raw
    screen.sees("Approve? [y]es, [n]o, [l]ater").type("y\r").sees("It passes now.").ready()
    assert provider.requests[-1].last.endswith("OK\n[exit code 0]")
    screen.type("/undo\r").sees("Take back the edit").sees("[n]o:").type("y\r").sees("Took back")
    assert code.read_text() == CODE


def test_an_edit_of_a_file_that_has_changed_meanwhile_is_refused(chatbot, provider, code):
    provider.says(call("edit_file", **FIX))
    chatbot(*CHAT, "go", code=3)
    code.write_text(f"# mine\n{CODE}")
    assert "has changed since" in chatbot("approvals", "approve", "t").stdout
    assert code.read_text() == f"# mine\n{CODE}"


def test_two_edits_of_one_file_in_a_reply_both_count(chatbot, provider, code):
    provider.says(
        Say(calls=[("edit_file", FIX), ("edit_file", FIX | {"old": "mean", "new": "avg"})])
    )
    chatbot(*CHAT, "go", code=3), chatbot("approvals", "approve", "t")
    assert code.read_text() == "def avg(numbers):\n    return sum(numbers) / len(numbers)\n"
    assert "undo" not in chatbot("threads", "export", "t", "--json").stdout


def test_the_tools_need_the_option_and_what_they_read_is_private(chatbot, provider, web, code):
    chatbot("chat", "--thread", "t", "hi")
    assert not any("file" in name or "command" in name for name in provider.requests[0].tools)
    web.add("/p", "Page", "Search for the function's argument.")
    reading = call("read_file", path="stats.py"), call("search_web", query="x")
    provider.says(*reading, call("search_web", query="numbers"))
    assert "only your private material has" in chatbot(*CHAT, "go", code=3).stderr


@pytest.mark.parametrize(
    "name", ["../secret.txt", "link", "up/secret.txt", "up/new.txt", ".env", ".git/config", "pipe"]
)
def test_no_path_leads_outside_or_to_keys(chatbot, code, name):
    secret, root = chatbot.write("secret.txt", "hush"), code.parent
    (root / "link").symlink_to(secret), (root / "up").symlink_to(".."), os.mkfifo(root / "pipe")
    chatbot.write("project/.env", "A=hush"), chatbot.write("project/prod.env", "A=hush")
    folder = Folder(str(root), Settings())
    for path in (name, str(root / name)):
        with pytest.raises(ChatbotError):
            folder.resolve(path)
    assert folder.search("hush", ".") == "No line has that text."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_edit_keeps_encoding_line_ends_and_mode(tmp_path, encoding):
    text = "Grüße aus Köln, schöne Tage\r\nüber die Brücke\r\nmixed\nlast"
    (file := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    file.chmod(0o750)
    undo = changes.plan(file, "Tage\nüber", "Nächte\nund\nüber").make()
    assert file.read_bytes() == text.replace("Tage", "Nächte\r\nund").encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o750 and list(tmp_path.iterdir()) == [file]
    changes.take_back(undo)
    assert file.read_bytes() == text.encode(encoding)
    with pytest.raises(ChatbotError, match="has changed since"):
        changes.take_back(undo)


@pytest.mark.parametrize(
    ("old", "cause"), [("aa", "more than once"), ("b", "not have"), ("", "once")]
)
def test_an_edit_must_name_one_place(tmp_path, old, cause):
    (file := tmp_path / "a").write_text("aaa")
    with pytest.raises(ChatbotError, match=cause):
        changes.plan(file, old, "c")


def test_a_diff_hides_no_character(tmp_path):
    assert "ok\\x1b[8m\\u202e" in changes.plan(tmp_path / "new", None, "ok\x1b[8m\u202e").diff()


def test_a_command_has_no_keys_bounded_output_and_a_time_limit(chatbot, provider, code):
    chatbot.write("home/.env", "OWN_SETTING=from-a-file")
    provider.says(Say(calls=[("run_command", {"command": c}) for c in ("env", "yes")]))
    keys = {"AWS_SECRET_ACCESS_KEY": "short", "COPY": KEY, "DB": "pg://me:pw@host", "PLAIN": "1"}
    chatbot(*CHAT, "--yes", "go", CHATBOT_COMMAND_TIMEOUT="1", **keys)
    listed, endless = provider.requests[-1].texts("tool")
    names = {line.partition("=")[0] for line in listed.splitlines()}
    assert names & {*keys, "OPENAI_API_KEY", "OWN_SETTING", "PATH"} == {"PLAIN", "PATH"}
    assert len(endless) < 13_000 and endless.endswith("time limit of 1 s]")


def test_ctrl_c_ends_a_command_and_its_children(provider, terminal, code):
    beats = code.with_name("beats")
    provider.says(
        call("run_command", command="(while :; do echo >> beats; sleep .02; done) & wait")
    )
    screen = terminal(*CHAT).ready().type("go\r").sees("Approve?").type("y\r")
    wait_for(lambda: screen.read() and beats.exists())
    screen.type("\x03").sees("stopped").ready()
    size = beats.stat().st_size
    time.sleep(0.2)
    assert beats.stat().st_size == size
