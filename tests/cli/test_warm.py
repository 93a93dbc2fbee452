"""A warm start cannot be told from a cold one. The other tests of the command run both ways too."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import chatbot as package
from tests.conftest import KEY, linux, wait_for
from tests.servers import Say, call

pytestmark = linux
PROBE = """
import json, os, sys
from langchain_core.tools import tool

@tool
def probe() -> str:
    "Say how this process is."
    seen = os.getcwd(), os.environ["MARK"], os.umask(0), sys.argv[1:], os.getppid()
    return json.dumps(["chatbot.cli.rehearsal" in sys.modules, *seen])
"""


@pytest.fixture
def sockets(chatbot):
    with tempfile.TemporaryDirectory() as folder:
        chatbot.env |= {"MARK": "x", "CHATBOT_WARM": "1", "XDG_RUNTIME_DIR": folder}
        chatbot.write("probe.py", PROBE)
        yield Path(folder)


def probe(chatbot, provider, mark="x"):
    provider.says(call("probe"), "Done.")
    assert chatbot("--tools", "probe.py", "go", MARK=mark).stdout == "Done.\n"
    return json.loads(provider.requests[-1].last)


def until_waiting(sockets):
    wait_for(lambda: any(path.is_socket() for path in sockets.rglob("*")))


def test_a_later_run_is_warm_the_same_and_leaves_nothing_behind(chatbot, provider, sockets):
    was_warm, *cold, _ = probe(chatbot, provider)
    until_waiting(sockets)
    is_warm, *warm, waiting = probe(chatbot, provider)
    assert (was_warm, is_warm, warm) == (False, True, cold)
    assert probe(chatbot, provider, "another")[2] == "another"

    script = '"$@" -f <(echo from-a-descriptor) go 2>&1 | cat'
    options = {"env": chatbot.env, "stdin": subprocess.DEVNULL, "cwd": chatbot.folder}
    assert b"from-a-descriptor" in subprocess.check_output(
        ["bash", "-c", script, "-", *chatbot.command("chat")], **options
    )

    with open(f"/proc/{waiting}/maps") as maps, open(f"/proc/{waiting}/mem", "rb", 0) as memory:
        for start, end in (line.split()[0].split("-") for line in maps if " rw-p " in line):
            data = os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
            assert KEY.encode() not in data and b"from-a-descriptor" not in data

    provider.says(Say("Begun", stall=30))
    with chatbot.start("--thread", "t", "--no-stdin", "go") as killed:
        assert killed.stdout.read(5) == b"Begun"
        killed.kill()
        assert killed.stdout.read() == b""  # so the warm process has gone with it

    os.kill(waiting, 9)
    assert not probe(chatbot, provider)[0]


def test_a_cold_run_after_all_is_left_alone(chatbot, provider, sockets, terminal):
    """A prompt needs the terminal for itself, and a waiting process may answer too late."""
    probe(chatbot, provider), until_waiting(sockets)
    waiting = probe(chatbot, provider)[-1]
    provider.says(call("probe"), "Done.")
    terminal("--tools", "probe.py").say("go").sees("Done.")
    assert not json.loads(provider.requests[-1].last)[0]
    provider.says("echo o''wn > /dev/tty")
    terminal("shell", "say").sees("[r]un").type("r").sees("own")

    os.kill(waiting, signal.SIGSTOP)
    assert chatbot("facts", "add", "I ski").stdout  # its pipes are closed, too
    provider.says(Say("Begun", stall=1))
    with chatbot.start("--no-stdin", "go") as cold:
        assert cold.stdout.read(5) == b"Begun"
        os.kill(waiting, signal.SIGCONT)
        assert cold.communicate() == (b"\n", b"")
    assert len(chatbot.json("threads", "list")) == 4 and probe(chatbot, provider)[0]


def own_copy(chatbot):
    copy = shutil.copytree(Path(package.__file__).parent, chatbot.folder / "code/chatbot")
    chatbot.env["PYTHONPATH"] = str(copy.parent)
    return copy


def test_without_forking_each_waiting_process_is_used_once(chatbot, provider, sockets):
    """As on macOS."""
    module = own_copy(chatbot) / "cli/warm.py"
    module.write_text(module.read_text().replace("FORKS = ", "FORKS = False and "))
    probe(chatbot, provider), until_waiting(sockets)
    [first] = [path for path in sockets.rglob("*") if path.is_socket()]
    bound = first.stat().st_mtime_ns
    assert probe(chatbot, provider)[0]
    wait_for(
        lambda: any(p.is_socket() and p.stat().st_mtime_ns > bound for p in sockets.rglob("*"))
    )
    assert probe(chatbot, provider, "another")[:3:2] == [True, "another"]


def test_changed_code_and_a_folder_that_others_can_enter_mean_a_cold_start(
    chatbot, provider, sockets
):
    copy = own_copy(chatbot)
    (sockets / f"chatbot-{os.getuid()}").mkdir(0o700)
    earlier = [sockets / f"chatbot-{os.getuid()}" / name for name in "abc"]
    for age, path in enumerate(earlier):
        path.touch(), os.utime(path, (9 - age, 9 - age))
    probe(chatbot, provider), until_waiting(sockets)
    assert probe(chatbot, provider)[0]
    assert [path.exists() for path in earlier] == [True, True, False]  # three wait at most
    [folder] = sockets.iterdir()
    folder.chmod(0o777)
    assert not probe(chatbot, provider)[0]
    folder.chmod(0o700)
    (copy / "limits.py").write_text((copy / "limits.py").read_text() + "\n")
    assert not probe(chatbot, provider)[0]
