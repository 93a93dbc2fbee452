"""What the benchmarks share: a scratch installation, timing, and a table."""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import pexpect

from tests.conftest import Chatbot
from tests.servers import Provider, Web


@contextmanager
def scratch(model=None):
    """The command with an empty home. With no model named, it talks to the scripted provider."""
    with tempfile.TemporaryDirectory() as folder:
        chatbot = Chatbot(folder, provider := Provider(), web := Web())
        # Time and memory are a cold start's unless a benchmark says otherwise.
        chatbot.env |= {"CHATBOT_WARM": "0", "XDG_RUNTIME_DIR": folder}
        if model:
            for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"):
                del chatbot.env[name]
                chatbot.env |= {name: os.environ[name]} if name in os.environ else {}
            chatbot.env["CHATBOT_MODEL"] = model
        yield chatbot, provider, web
        provider.close(), web.close()


def load(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file] if ".jsonl" in path.suffixes else json.load(file)


def measure(command, env, stdin=b"", code=0, memory=False):
    """(seconds, peak megabytes) of one run."""
    command = _reporting_memory(command) if memory else command
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(stdin), given.seek(0)
        started = time.perf_counter()
        ended = subprocess.run(
            list(map(str, command)), env=env, stdin=given, stdout=subprocess.DEVNULL, stderr=errors
        )
        seconds, printed = time.perf_counter() - started, (errors.seek(0), errors.read())[1]
        assert ended.returncode == code, printed
    return seconds, float(printed.split()[-1]) if memory else None


def _reporting_memory(command):
    """A process inherits its parent's peak, so a small one has to start it."""
    script = (
        "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); "
        "_, status, usage = os.wait4(pid, 0); print(usage.ru_maxrss / 1000, file=sys.stderr); "
        "sys.exit(os.waitstatus_to_exitcode(status))"
    )
    return [sys.executable, "-S", "-c", script, *command]


def medians(works, times=7):
    """The works take turns, so that a busy moment of the machine hits them all."""
    rounds = [[work() for work in works] for _ in range(times)]
    return [statistics.median(results) for results in zip(*rounds, strict=True)]


def spawn(command, env):
    child = pexpect.spawn(
        command[0], command[1:], env=env, dimensions=(40, 120), timeout=600, maxread=1 << 16
    )
    child.delaybeforesend = child.delayafterread = None
    return child


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )
