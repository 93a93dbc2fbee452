"""A warm start cannot be told from a cold one. The other tests of the command run both ways too."""

import json
import os
import shutil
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
        chatbot.env |= {"CHATBOT_WARM": "1", "XDG_RUNTIME_DIR": folder}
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


def test_changed_code_and_a_folder_that_others_can_enter_mean_a_cold_start(
    chatbot, provider, sockets
):
    copy = shutil.copytree(Path(package.__file__).parent, chatbot.folder / "code/chatbot")
    chatbot.env["PYTHONPATH"] = str(copy.parent)
    probe(chatbot, provider), until_waiting(sockets)
    assert probe(chatbot, provider)[0]
    [folder] = sockets.iterdir()
    folder.chmod(0o777)
    assert not probe(chatbot, provider)[0]
    folder.chmod(0o700)
    (copy / "limits.py").write_text((copy / "limits.py").read_text() + "\n")
    assert not probe(chatbot, provider)[0]
