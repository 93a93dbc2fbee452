"""The process that keeps the embedded model loaded."""

import os
import select
import shutil
import signal
import socket
import stat
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from chatbot import background
from chatbot.models.embedded import resident
from chatbot.models.embedded.server import Server
from chatbot.settings import Settings
from tests.conftest import KEY, TINY, wait_for

linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at a process the Linux way")
FRANCE, ITALY = "What is the capital of France?", "What is the capital of Italy?"


class Process:
    """The one that this worker's runs start for a model file."""

    def __init__(self, cache, model):
        self.cache, self.folder = cache, resident.folder_for(cache, model)

    @property
    def address(self):
        """Each process makes up its own."""
        return resident.running(self.folder)

    @property
    def pid(self):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.address.socket)
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return struct.unpack("3i", peer)[0]

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        wait_for(lambda: not self.address)

    def remembers(self, text):
        pid = self.pid
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
                span, permissions, *_ = line.split()
                start, end = (int(place, 16) for place in span.split("-"))
                with suppress(OSError):  # unmapped since
                    if permissions.startswith("rw"):
                        memory.seek(start)
                        if text.encode() in memory.read(end - start):
                            return True
        return False


@pytest.fixture
def process(chatbot, cache, tiny):
    chatbot.env["CHATBOT_MODEL"] = TINY
    return Process(cache, tiny)


def test_runs_share_one_process_also_at_the_same_time(chatbot, process):
    resident.stop(process.folder)
    runs = [
        chatbot.start("basic", "-s", "Answer in English.", question) for question in (FRANCE, ITALY)
    ]
    for run in runs:
        run.stdin.close()
    wait_for(lambda: process.address)
    first = process.address
    france, italy = (run.stdout.read() for run in runs)
    assert [run.wait() for run in runs] == [0, 0]
    assert b"Paris" in france and b"Rome" in italy
    assert "Paris" in chatbot("basic", FRANCE).stdout and process.address == first


def test_it_is_stopped_on_request(chatbot, process):
    chatbot("basic", FRANCE)
    address = process.address
    assert "unloaded" in chatbot("models", "stop").stderr
    assert not process.address and not os.path.exists(address.socket or "")
    assert "No model is loaded" in chatbot("models", "stop").stderr


@linux
def test_after_a_crash_a_new_one_starts_also_in_an_open_chat(chatbot, terminal, process):
    screen = terminal("chat", "--no-tools").say(FRANCE)
    first = process.address
    process.kill()
    assert "Rome" in screen.say(ITALY).text and process.address not in (None, first)
    assert not Path(first.socket).parent.exists()
    screen.type("\x04").exit_code()
    process.kill()
    assert "Paris" in chatbot("basic", FRANCE).stdout


def test_another_version_replaces_it_also_under_an_open_chat(chatbot, terminal, cache, tiny):
    model = Path(shutil.copy(tiny, chatbot.folder))
    process, chatbot.env["CHATBOT_MODEL"] = Process(cache, model), f"local:{model}"
    screen = terminal("chat", "--no-tools").say(FRANCE)
    first = process.address
    os.utime(model, (0, 0))
    assert "Paris" in chatbot("basic", FRANCE).stdout
    second = process.address
    assert second.version != first.version and not os.path.exists(first.socket)
    assert "Rome" in screen.say(ITALY).text and process.address == second
    resident.stop(process.folder)


def test_it_leaves_when_it_is_idle(process, tiny, monkeypatch):
    resident.stop(process.folder)
    monkeypatch.setattr(resident, "IDLE_SECONDS", 2)
    address = resident.start(process.folder, tiny, 512)
    wait_for(lambda: not resident.is_locked(process.folder / "alive"))
    assert not (process.folder / "address").exists() and not os.path.exists(address.socket or "")


@linux
def test_only_its_owner_can_reach_it(chatbot, process):
    chatbot("basic", FRANCE)
    address = process.address
    for folder in (process.folder.parent, Path(address.socket).parent):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert address.key not in Path(f"/proc/{process.pid}/cmdline").read_text()
    with httpx.Client(**address.connection(httpx.HTTPTransport)) as http:
        assert http.get("/props").is_success
        del http.headers["Authorization"]
        refusal = http.post("/completion", json={}, headers={"Origin": "http://a.test"})
        assert refusal.status_code == 401 and http.get("/").is_error
        assert refusal.headers.get("access-control-allow-origin") not in ("*", "http://a.test")


@linux
def test_it_holds_none_of_the_users_keys(chatbot, process):
    resident.stop(process.folder)
    # Some begin like the settings that it does need.
    names = ("TAVILY_API_KEY", "HOMEBREW_GITHUB_API_TOKEN", "TEMPORAL_API_KEY", "LD_API_KEY")
    chatbot("basic", FRANCE, **dict.fromkeys(names, KEY))
    environment = Path(f"/proc/{process.pid}/environ").read_text().split("\0")
    assert f"PATH={os.environ['PATH']}" in environment
    assert not [setting for setting in environment if KEY in setting]


@linux
def test_it_keeps_no_pipe_of_its_starter_open(chatbot, process):
    resident.stop(process.folder)
    reading, writing = os.pipe()
    streams = dict.fromkeys(("stdout", "stderr"), writing) | {"stdin": subprocess.DEVNULL}
    command = chatbot.command("basic", FRANCE)
    subprocess.run(command, env=chatbot.env, cwd=chatbot.folder, pass_fds=[writing], **streams)
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe:
        assert b"Paris" in pipe.read(1 << 16)
        assert select.select([pipe], [], [], 0)[0] and pipe.read(1) == b""
    assert process.address


@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_it_counts_only_the_cores_that_it_may_use(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    code = "from chatbot.models.embedded.host import usable_cores; print(usable_cores())"
    core = str(min(os.sched_getaffinity(0)))
    assert subprocess.check_output(["taskset", "-c", core, sys.executable, "-c", code]) == b"1\n"


def test_it_keeps_to_the_usual_limit_on_threads(monkeypatch):
    from chatbot.models.embedded.host import usable_cores

    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    assert usable_cores() >= 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert usable_cores() == 1


class Secret:
    """A word that only this test says."""

    def __init__(self, chatbot, process):
        self.chatbot, self.process = chatbot, process
        self.word = f"quokka{os.urandom(4).hex()}"
        self.message = f"My password is {self.word}. {FRANCE}"

    def is_in_memory(self):
        return self.process.remembers(self.word)

    def is_on_disk(self):
        files = [file for file in self.process.cache.glob("r*/**/*") if file.is_file()]
        stored = self.chatbot.stored_bytes() + b"".join(map(Path.read_bytes, files))
        # A prompt cache holds tokens, not letters.
        with httpx.Client(**self.process.address.connection(httpx.HTTPTransport)) as http:
            tokens = http.post("/tokenize", json={"content": f" {self.word}"}).json()["tokens"]
        return self.word.encode() in stored or struct.pack(f"{len(tokens)}i", *tokens) in stored

    def is_erased(self):
        """By the process that read it, not by its end."""
        before = self.process.address
        wait_for(lambda: not (self.process.folder / "holder").exists())
        return not self.is_in_memory() and not self.is_on_disk() and self.process.address == before


@pytest.fixture
def secret(chatbot, process):
    if sys.platform != "linux":
        pytest.skip("reads the memory of a process")
    return Secret(chatbot, process)


def test_a_deleted_thread_is_erased(chatbot, secret):
    chatbot("chat", "--thread", "t", "--no-web", secret.message, code=None)
    assert secret.is_in_memory() and list(chatbot.home.glob("prompt-caches/thread-*"))
    chatbot("threads", "delete", "t", "--yes")
    assert secret.is_erased()


def test_an_undone_turn_is_erased(terminal, secret):
    screen = terminal("chat", "--no-tools").say(secret.message)
    assert secret.is_in_memory()
    screen.say("/undo")
    wait_for(lambda: not secret.is_in_memory())  # the open chat goes on reading ahead
    assert screen.type("\x04").exit_code() == 0 and not secret.is_on_disk()


def test_a_forgotten_fact_is_erased(chatbot, secret):
    chatbot("facts", "add", f"My cat is called {secret.word}")
    chatbot("chat", "--thread", "t", "--no-tools", "What is my cat called?")
    assert secret.is_in_memory()
    chatbot("facts", "forget", "1")
    wait_for(lambda: not secret.is_in_memory())
    # Not the whole disk: the thread is kept, and its answer may repeat the name.
    assert not list(chatbot.home.glob("prompt-caches/*"))


def test_an_unsaved_thread_is_erased_when_its_run_ends(terminal, secret):
    screen = terminal("chat", "--no-save", "--no-tools").say(secret.message)
    assert secret.is_in_memory() and not secret.is_on_disk()
    screen.child.close(force=True)
    assert secret.is_erased()


def test_an_unsaved_thread_is_erased_though_another_has_taken_over(chatbot, tiny, secret):
    unsaved = Server(Settings(), tiny, 8_192)
    unsaved.take_for("")
    background.finish(unsaved.read(secret.message, resident.ROUTING_SLOT))
    chatbot("chat", "--thread", "t", "--no-tools", ITALY)
    assert secret.is_in_memory()
    unsaved.leave("")
    assert secret.is_erased()


def test_an_unsaved_thread_is_not_saved_in_the_cache_of_another(chatbot, tiny, secret, monkeypatch):
    monkeypatch.setenv("CHATBOT_HOME", str(chatbot.home))
    unsaved, saved = (Server(Settings(), tiny, 8_192) for _ in range(2))
    unsaved.take_for("")
    saved.take_for("t")
    background.finish(saved.read(ITALY, resident.ANSWER_SLOT))
    background.finish(unsaved.read(secret.message, resident.ANSWER_SLOT))
    saved.leave("t")
    unsaved.leave("")
    assert secret.is_erased()
