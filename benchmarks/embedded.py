"""The default embedded model: how soon it answers, and whether it knows a goodbye.

python -m benchmarks.embedded DATA [latency] [one_shot] [goodbyes]   (a folder with clinc150/)

With `ollama` on the path, `one_shot` times it on the same model file.
"""

import asyncio
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from langchain_core.messages import HumanMessage

import chatbot as api
from benchmarks.bench import load, measure, medians, row, scratch
from chatbot.models.choice import choose
from chatbot.models.embedded.router import ACTION, Router
from chatbot.settings import Settings
from chatbot.stages.search import end_conversation
from chatbot.storage.database import Database
from chatbot.storage.facts import Facts
from chatbot.tools.calculate import calculate
from chatbot.tools.memory import memory_tools
from chatbot.tools.web import web_tools
from tests.conftest import wait_for
from tests.pty import Terminal

TURNS = [
    "My sister Imogen lives in Tromsø.",
    *(
        f"Tell me one thing about {topic}."
        for topic in ["owls", "Saturn", "Mozart", "glass", "tea", "chess"]
    ),
    "Why do leaves turn red?",
    "What is 17 plus 26?",
    "I am learning to knit.",
    "How do I stop a scarf from curling?",
    "Name three rivers in Africa.",
    "What rhymes with orange?",
    "Explain inflation in two sentences.",
    "Who painted The Starry Night?",
    "How do you say goodbye in French?",
    "Give me a tip for a job interview.",
    "What does a compiler do?",
    "Thanks, that is helpful.",
    "Where does my sister live?",
]
SECONDS_A_KEY = 0.2  # 60 words a minute
QUESTION = "What is the capital of {}? One word."
# Ollama does not read the file's own template. This is the same, with thinking off.
OLLAMA_RECIPE = '''TEMPLATE """<|im_start|>user
{{ .Prompt }}<|im_end|>
<|im_start|>assistant
<think>

</think>
"""
PARAMETER stop <|im_end|>
PARAMETER num_predict 40
'''
COUNTRIES = ["Peru", "Kenya", "Norway", "Japan", "Cuba", "Ghana", "Nepal", "Chile", "Spain", "Mali"]


def first_word(screen, text):
    screen.ready(600)
    for key in text:
        screen.type(key)
        time.sleep(SECONDS_A_KEY)
    mark, started = len(screen.raw), time.perf_counter()
    screen.type("\r").until(lambda: b"answer:" in screen.raw[mark:], 600)
    seconds = time.perf_counter() - started
    screen.ready(600)
    return seconds


def peak_memory(screen):
    """Of the terminal's process and the resident one."""
    pids = subprocess.check_output(["pgrep", "-f", "chatbot.models.embedded.host"]).split()
    reports = [Path(f"/proc/{int(pid)}/status").read_text() for pid in [screen.child.pid, *pids]]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", report)[1]) for report in reports) * 1024


def once_loaded(chatbot, *arguments):
    screen = Terminal(chatbot.command("chat", *arguments), chatbot.env, chatbot.folder, (120, 40))
    return screen.say("/tokens", 600)  # answers when the model has loaded


def latency(data):
    with scratch("local") as (chatbot, _, _):
        chatbot("chat", "hi")  # the routing examples are read once after the download
        screen = once_loaded(chatbot)
        times = [first_word(screen, text) for text in TURNS]
        row("first word, turns 1 to 20 (s)", " ".join(f"{seconds:.1f}" for seconds in times))
        row("turn 20, on what turn 1 told", screen.text.rpartition("answer: ")[2].split("\n")[0])
        row("peak memory of both processes", f"{peak_memory(screen) / 1e9:.2f} GB")
        screen.type("\x04").exit_code()
        screen = once_loaded(chatbot, "-c")
        row("first word after `-c`", f"{first_word(screen, 'What is the largest desert?'):.1f} s")
        screen.type("\x04").exit_code()


@contextmanager
def ollama(chatbot):
    """Yields the environment for a server of our own that has the model's file as `same`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = chatbot.env | {
        "OLLAMA_HOST": address,
        "HOME": str(chatbot.folder),
        "OLLAMA_NO_CLOUD": "1",
    }
    quiet = {"env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    file = choose(settings := Settings(), "local").model_file(settings)
    with subprocess.Popen(["ollama", "serve"], **quiet) as server:
        try:
            wait_for(lambda: subprocess.run(["ollama", "list"], **quiet).returncode == 0)
            recipe = chatbot.write("Modelfile", f"FROM {file}\n{OLLAMA_RECIPE}")
            subprocess.run(["ollama", "create", "same", "-f", recipe], check=True, **quiet)
            yield env
        finally:
            server.terminate()


def first_and_later(command, env):
    countries = iter(COUNTRIES)

    def ask():
        return measure([*command, QUESTION.format(next(countries))], env)[0]

    return ask(), *medians([ask], 3), ask


def one_shot(data):
    with scratch("local") as (chatbot, _, _):
        chatbot("chat", "hi"), chatbot("models", "stop")
        first, later, ask = first_and_later(chatbot.command("chat"), chatbot.env)
        row("a one-shot answer: the first, a later one, ratio", first, later, later / first)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            [slowed] = medians([ask], 3)
            busy.kill()
        row("beside one busy core, ratio", slowed, slowed / later)
        chatbot("models", "stop")
        if shutil.which("ollama"):
            with ollama(chatbot) as env:
                first, later, _ = first_and_later(["ollama", "run", "same"], env)
            row("`ollama run`: the first, a later one, ratio", first, later, later / first)


def goodbyes(data):
    """The examples were chosen on the even rows of CLINC150. These are the odd ones."""
    rows, chance = load(data / "clinc150/train.json.gz")[1::2], random.Random(5)
    leaving = [text for text, intent in rows if intent == "goodbye"]
    polite = [row for row in rows if row[1] in ("greeting", "thank_you")]
    rest = [row for row in rows if row[1] not in ("goodbye", "greeting", "thank_you")]
    others = [text for text, _ in chance.sample(polite, 20) + chance.sample(rest, 180)]
    memory = memory_tools(Facts(Database()), None, "")
    tools = [*web_tools(Settings()), end_conversation, calculate, *memory]
    backend = api.load_model("local").backend

    async def endings(texts):
        await backend.client()
        router = Router(tools)
        await backend.server.begin_routing_with(router.prefix)
        prompts = {text: router.prompt([HumanMessage(text)]) + ACTION for text in texts}
        names = [await router.choose(backend.server, prompts[text], text) for text in texts]
        return names.count("end_conversation")

    row("goodbyes that end the chat", f"{asyncio.run(endings(leaving))} of {len(leaving)}")
    row("other messages that end it", f"{asyncio.run(endings(others))} of {len(others)}")


if __name__ == "__main__":
    for part in sys.argv[2:] or ("latency", "one_shot", "goodbyes"):
        globals()[part](Path(sys.argv[1]).absolute())
    os._exit(0)
