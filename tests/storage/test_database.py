import itertools
import os
import random
import re
import signal
import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from chatbot import Chat
from chatbot.errors import ChatbotError
from chatbot.storage.database import Database
from chatbot.storage.threads import Thread, Threads
from tests.conftest import linux, wait_for
from tests.researcher import Researcher
from tests.servers import Say, call

# `CHATBOT_TEST_KILLS=200` runs the long version.
KILLS = int(os.environ.get("CHATBOT_TEST_KILLS", "4"))


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
        return connection.execute("PRAGMA integrity_check").fetchone()[0]


@pytest.mark.skipif(sys.platform == "win32", reason="has no such modes")
def test_only_the_owner_can_read_it(chatbot):
    chatbot("chat", "hi")
    assert chatbot.database.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("cause", ["newer release", "not a database", "malformed"])
def test_a_database_that_cannot_be_used_is_named_and_left_alone(chatbot, cause):
    chatbot("chat", "hi")
    data = chatbot.database.read_bytes()
    if cause == "newer release":
        sql(chatbot.database, "PRAGMA user_version = 999")
    else:
        chatbot.database.write_bytes(b"junk" * 999 if cause == "not a database" else data[:6000])
    before = chatbot.database.read_bytes()
    error = chatbot("chat", "hi", code=1).stderr
    assert str(chatbot.database) in error and cause in error
    assert chatbot.database.read_bytes() == before


@linux
def test_a_disk_that_fills_up_in_a_conversation_loses_no_finished_turn(chatbot):
    chatbot("chat", "--thread", "t", "first")
    lines = "".join(f"{n} {'word ' * 2000}\n" for n in range(12))
    result = chatbot("chat", "-c", stdin=lines, code=1, limits={"FSIZE": 400_000})
    assert (
        f"Cannot use the database {chatbot.database}" in result.stderr and "full" in result.stderr
    )
    assert sql(chatbot.database, "") == "ok"
    chatbot("chat", "-c", "last")
    answers = [text for role, text in chatbot.transcript("t") if role == "assistant"]
    assert len(answers) >= 3 and answers[0].endswith("first") and answers[-1].endswith("last")


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 1", "full"), ("query_only = 1", "readonly")]
)
def test_a_write_that_fails_changes_nothing(tmp_path, pragma, cause):
    threads = Threads(database := Database(tmp_path / "a.db"))
    thread = threads.create(Thread("chat"), [{"role": "user", "content": "kept"}])
    database.execute(f"PRAGMA {pragma}")
    with pytest.raises(ChatbotError, match=f"a.db.*{cause}"):
        threads.append(thread, [{"role": "user", "content": c} for c in ("a", "b" * 10**6)])
    assert [record["content"] for record in threads.messages(thread)] == ["kept"]


def test_a_folder_that_takes_no_lock_is_the_databases_fault(chatbot):
    chatbot.write("home/locks", "not a folder")
    assert f"Cannot use the database {chatbot.database}" in chatbot("chat", "hi", code=1).stderr


def test_a_later_migration_runs_once_and_keeps_the_data(tmp_path):
    Threads(Database(tmp_path / "a.db")).create(Thread("chat", "t"))

    class Later(Database):
        migrations = [*Database.migrations, ("ALTER TABLE threads ADD COLUMN pinned INTEGER",)]  # noqa: RUF012

    for _ in range(2):
        assert Later(tmp_path / "a.db").execute("SELECT name, pinned FROM threads") == [("t", None)]


def test_format_1_opens_whole(chatbot, provider, web):
    chatbot.home.mkdir()
    sql(chatbot.database, Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    assert chatbot.transcript("garden") == [
        ("user", "When do tulips bloom?"),
        ("assistant", "In April."),
    ]
    assert [fact["text"] for fact in chatbot.json("facts", "list")] == ["I keep bees"]
    assert chatbot.json("threads", "search", "tulips")["hits"][0]["source"] == "garden"
    assert "Compost" in chatbot.json("docs", "search", "compost")["hits"][0]["text"]
    chatbot("chat", "--thread", "garden", "-m", "openai:scripted", "And roses?")
    assert provider.requests[-1].texts("user") == ["When do tulips bloom?", "And roses?"]
    sql(chatbot.database, f"UPDATE threads SET endpoint = '{provider.url}/v1'")
    chatbot("approvals", "approve", "refund")
    assert "Rs 200 on order ORD-1002 was approved" in provider.requests[-1].last


def test_eight_processes_write_at_once(chatbot):
    processes = [chatbot.start("chat", "--thread", f"t{n}") for n in range(8)]
    for process in processes:
        process.stdin.write(b"hello\n" * 25)
        process.stdin.close()
    assert [(process.stderr.read(), process.wait()) for process in processes] == [(b"", 0)] * 8
    assert [thread["messages"] for thread in chatbot.json("threads", "list")] == [50] * 8


def test_another_process_can_go_on_from_every_moment_of_a_first_run(chatbot, here, monkeypatch):
    """What is committed between any two statements is what a kill leaves, and what others see."""
    moments, connect = {}, sqlite3.connect

    def copy_what_is_committed(_):
        with closing(connect(chatbot.database)) as onlooker:
            moments["\n".join(onlooker.iterdump())] = onlooker.serialize()

    def connect_and_watch(*arguments, **named):
        (connection := connect(*arguments, **named)).set_trace_callback(copy_what_is_committed)
        return connection

    with patch("sqlite3.connect", connect_and_watch), Chat("first") as chat:
        chat.send("hello")
    assert len(moments) > 5
    for number, data in enumerate(moments.values()):
        monkeypatch.setenv("CHATBOT_HOME", str(chatbot.folder / str(number)))
        threads = Threads(database := Database(chatbot.write(f"{number}/chatbot.db", data)))
        with closing(database):
            threads.delete(threads.create(Thread("chat")))
        with Chat("first") as chat:
            assert chat.send("again").answer.endswith("again")


def running_in(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder.resolve():
                yield int(process.name)


@pytest.mark.timeout(300 + 10 * KILLS)
def test_kills_at_random_moments_lose_no_finished_turn(chatbot, provider):
    chance, finished = random.Random(7), {"a": set(), "b": set()}
    file, filler = chatbot.write("project/file", "start"), "x" * 50_000

    def answer(request):
        if request.turns[-1][0] == "tool" or (line := request.last)[-1] not in "?!:":
            return "ok"
        return {
            "?": call("search_web", query="q"),
            "!": call("write_file", path="file", text=f"{filler}{line}"),
            ":": call("remember_fact", fact=line),
        }[line[-1]]

    provider.otherwise = answer
    for kill in range(KILLS):
        name = chance.choice("ab")
        lines = [f"hat{kill}x{n}{chance.choice('?.!:')}" for n in range(200)]
        options = "--json", "--context", 300, "--workspace", file.parent, "--yes"
        process = chatbot.start("chat", "--thread", name, *options)
        process.stdin.write("\n".join(lines).encode() + b"\n")
        process.stdin.flush()
        # Mostly amid the turns; sometimes while it starts, opens the database and recovers.
        early = chance.random() < 0.2
        assert early or process.stdout.readline(), process.stderr.read()
        time.sleep(chance.random() * (1.5 if early else 0.3))
        # The command, or the warm process that runs for it.
        victims = [process.pid, *running_in(chatbot.folder)]
        os.kill(victims[-(kill % 2)], 9)
        finished[name] |= set(lines[: process.stdout.read().count(b"\n") + (not early)])
        process.communicate()
        assert re.fullmatch(rf"start|x{{{len(filler)}}}hat\w+!", file.read_text())
    assert sql(chatbot.database, "") == "ok"
    told = {line for lines in finished.values() for line in lines if line.endswith(":")}
    assert told <= {fact["text"] for fact in chatbot.json("facts", "list")}
    for name, lines in finished.items():
        chatbot("chat", "--thread", name, "next")
        turns = [m for m in chatbot.transcript(name) if m[0] != "tool" and m[1]]
        assert lines <= {a[1] for a, b in itertools.pairwise(turns) if b == ("assistant", "ok")}


def test_a_thread_in_memory_follows_a_rollback():
    threads = Threads(database := Database())
    thread = threads.create(Thread("chat"))
    with pytest.raises(ChatbotError), database.transaction():
        threads.append(thread, [{"role": "user", "content": "dropped"}])
        database.execute("no such statement")
    threads.append(thread, [{"role": "user", "content": "kept"}])
    assert database.execute("SELECT position FROM messages") == [(0,)] and thread.title == "kept"


@linux
def test_ctrl_c_does_not_wait_for_another_writer(chatbot, provider):
    provider.says(Say("So far", stall=1))
    process = chatbot.start("chat", "--no-stdin", "go")
    wait_for(lambda: provider.requests)
    with closing(sqlite3.connect(chatbot.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


def test_the_paused_runs_of_format_1_go_on(chatbot, provider, web):
    chatbot.home.mkdir()
    for name in ("format_1.sql", "format_1_paused.sql"):
        sql(chatbot.database, Path(__file__).with_name(name).read_text(encoding="utf-8"))
    sql(chatbot.database, f"UPDATE threads SET endpoint = '{provider.url}/v1'")
    provider.otherwise = Researcher(web)
    assert "waggle dance" in chatbot("approvals", "approve", "review").stdout
    chatbot("approvals", "approve", "quick", code=3)
    chatbot("approvals", "approve", "call")
    assert "About hives" in provider.requests[-1].last
    assert provider.requests[-1].texts("user") == ["Hello", "When is high tide?"]
    chatbot("approvals", "reject", "url")
    assert provider.requests[-1].last == "Declined."
    assert "waggle dance" in chatbot("approvals", "approve", "quick").stdout
