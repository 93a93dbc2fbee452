"""The default embedded model: how soon it answers, and how well it chooses tools.

python -m benchmarks.embedded DATA   (a folder with clinc150/)
"""

import os
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.bench import load, row, scratch
from chatbot.models.choice import choose
from chatbot.nodes.services import Services
from chatbot.settings import Options, Settings
from chatbot.stages import chat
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
TYPING_SECONDS = 1


def first_word(screen, text):
    screen.ready(600)
    time.sleep(TYPING_SECONDS)
    mark, started = len(screen.raw), time.perf_counter()
    screen.type(text + "\r").until(lambda: b"answer:" in screen.raw[mark:], 600)
    seconds = time.perf_counter() - started
    screen.ready(600)
    return seconds


def once_loaded(chatbot, *arguments):
    screen = Terminal(chatbot.command("chat", *arguments), chatbot.env, chatbot.folder, (120, 40))
    return screen.say("/tokens", 600)  # answers when the model has loaded


def latency(data):
    with scratch("local") as (chatbot, _, _):
        chatbot("chat", "hi")  # the routing examples are read once after the download
        screen = once_loaded(chatbot)
        times = [first_word(screen, text) for text in TURNS]
        children = " ".join(
            f.read_text() for f in Path(f"/proc/{screen.child.pid}").glob("task/*/children")
        )
        reports = [
            Path(f"/proc/{pid}/status").read_text() for pid in [screen.child.pid, *children.split()]
        ]
        peak = sum(int(re.search(r"VmHWM:\s*(\d+)", report)[1]) for report in reports)
        row("first word, turns 1 to 20 (s)", " ".join(f"{seconds:.1f}" for seconds in times))
        row("turn 20, on what turn 1 told", screen.text.rpartition("answer: ")[2].split("\n")[0])
        row("peak memory of both processes", f"{peak * 1024 / 1e9:.2f} GB")
        screen.type("\x04").exit_code()
        screen = once_loaded(chatbot, "-c")
        row("first word after `-c`", f"{first_word(screen, 'What is the largest desert?'):.1f} s")
        screen.type("\x04").exit_code()


def routing(data):
    """Thresholds were set on the even rows of CLINC150. These are the odd ones."""
    rows, chance = load(data / "clinc150/train.json.gz")[1::2], random.Random(5)
    goodbyes = [text for text, intent in rows if intent == "goodbye"]
    polite = [row for row in rows if row[1] in ("greeting", "thank_you")]
    rest = [row for row in rows if row[1] not in ("goodbye", "greeting", "thank_you")]
    others = chance.sample(polite, 50) + chance.sample(rest, 550)
    with scratch("local") as (chatbot, _, _):
        os.environ.update(chatbot.env)
        services = Services(settings := Settings(), Options(), choose(settings))
        chat.build(services), services.model.preload().result()

        def chosen(text):
            tool = services.model.router.choose([text], services.tools)
            return tool and tool.name

        ended = sum(chosen(text) == "end_conversation" for text in goodbyes)
        row("goodbyes that end the chat", f"{ended} of {len(goodbyes)}")
        picks = [(chosen(text), text) for text, _ in others]
        for name, count in Counter(name for name, _ in picks if name).items():
            row(
                f"of 600 others, {name}",
                count,
                "; ".join(text for pick, text in picks if pick == name),
            )


if __name__ == "__main__":
    for part in sys.argv[2:] or ("latency", "routing"):
        globals()[part](Path(sys.argv[1]).absolute())
    os._exit(0)
