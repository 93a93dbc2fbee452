"""Times every subcommand on one scripted server, beside `llm` where that has the same job.

python -m benchmarks.speed --llm PATH
"""

import argparse
import json
import os
import random
import time
from functools import partial
from pathlib import Path

from benchmarks.bench import measure, medians, row, scratch, spawn
from chatbot.storage.database import Database
from chatbot.storage.threads import Thread, Threads
from tests.conftest import wait_for
from tests.researcher import Researcher
from tests.servers import Say, call

ROOT = Path(__file__).absolute().parent.parent
CHANCE = random.Random(1)
WORDS = ["".join(CHANCE.choices("etaoinshrdlu", k=CHANCE.randint(2, 9))) for _ in range(3000)]
PROMPT, LLM_PROMPT = "query:", "\n> "


def prose(size):
    return " ".join(CHANCE.choices(WORDS, k=size // 5))[:size].strip()


def markdown(size):
    text = ""
    while len(text) < size:
        text += (
            f"## {prose(20)}\n\n{prose(200)} **{prose(20)}**\n\n- {prose(50)}\n- `{prose(20)}`\n\n"
        )
        text += (
            "```python\n"
            + "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(4))
            + "```\n\n"
        )
    return text[:size]


def cpu(child):
    fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Race:
    def __init__(self, chatbot, provider, web, llm):
        self.chatbot, self.provider, self.web, self.llm = chatbot, provider, web, llm
        entry = {"model_id": "scripted", "model_name": "scripted", "api_base": f"{provider.url}/v1"}
        responses = entry | {"model_id": "responses", "responses": True}
        chatbot.write("llm/extra-openai-models.yaml", json.dumps([entry, responses]))
        chatbot.write("llm/default_model.txt", "scripted")
        self.env = chatbot.env | {"LLM_USER_PATH": str(chatbot.folder / "llm")}
        os.chdir(chatbot.folder)

    def report(self, name, ours, theirs=None):
        row(
            name,
            f"{ours * 1000:.0f} ms",
            *((f"{theirs * 1000:.0f} ms", ours / theirs) if theirs else ("", "")),
        )

    def command(self, name, ours, theirs=None, stdin=b"", before=lambda: None, times=7):
        commands = [self.chatbot.command(*ours), *([[self.llm, *theirs]] if theirs else [])]
        works = [lambda c=c: (before(), measure(c, self.env, stdin)[0])[1] for c in commands]
        self.report(name, *medians(works, times))

    def first_prompt(self, command, prompt):
        started, child = time.perf_counter(), spawn(command, self.env)
        child.expect_exact(prompt)
        seconds = time.perf_counter() - started
        child.close(force=True)
        return seconds

    def turn(self, child, prompt):
        self.provider.requests.clear()
        time.sleep(0.02)
        started = time.perf_counter()
        child.send(prose(250) + "\r")
        child.expect_exact("END.")
        child.expect_exact(prompt)
        return time.perf_counter() - started

    def start_up(self):
        self.command("`--help`", ["--help"], ["--help"])
        self.command("one-shot answer", ["chat", "hi"], ["hi"])
        self.command(
            "one-shot, 100 KB piped in", ["chat", "hi"], ["hi"], stdin=prose(100_000).encode()
        )
        for name, protocol in (("Anthropic's", "anthropic:x"), ("Ollama's", "ollama:x")):
            self.command(f"one-shot, {name} protocol", ["chat", "hi", "-m", protocol], ["hi"])
        self.env["CHATBOT_OPENAI_API"] = "responses"
        self.command(
            "one-shot, OpenAI's Responses protocol", ["chat", "hi"], ["-m", "responses", "hi"]
        )
        del self.env["CHATBOT_OPENAI_API"]
        self.warm()
        self.provider.otherwise = Say(markdown(40_000), chunk=4)
        self.command("one-shot, a 40 KB answer in 10,000 chunks", ["chat", "hi"], ["hi"], times=3)
        self.provider.otherwise = "ok"
        rivals = (self.chatbot.command("chat"), PROMPT), ([self.llm, "chat"], LLM_PROMPT)
        self.report("first prompt", *medians([partial(self.first_prompt, *r) for r in rivals]))
        rivals = (["uv", "run", "--project", str(ROOT), "chatbot", "chat"], PROMPT), rivals[1]
        self.report(
            "first prompt through `uv run`",
            *medians([partial(self.first_prompt, *r) for r in rivals]),
        )

    def warm(self):
        self.env["CHATBOT_WARM"] = "1"
        measure(self.chatbot.command("hi"), self.env)
        wait_for(lambda: any(path.is_socket() for path in self.chatbot.folder.rglob("*")))
        name = "one-shot soon after another"
        self.command(name, ["hi"], ["hi"])
        self.command(f"{name}, Anthropic's protocol", ["hi", "-m", "anthropic:x"], ["hi"])
        self.env["CHATBOT_OPENAI_API"] = "responses"
        self.command(f"{name}, Responses", ["hi"], ["-m", "responses", "hi"])
        del self.env["CHATBOT_OPENAI_API"]
        name = "soon after a one-shot"
        self.command(f"`shell` {name}", ["shell", "list"], ["list"])
        self.command(f"`models list` {name}", ["models", "list"], ["models"])
        self.command(f"`-u` {name}", ["-u", "-m", "gpt-6-luna", "hi"], ["-u", "hi"])
        self.env["CHATBOT_WARM"] = "0"

    def long_thread(self):
        self.provider.otherwise = lambda request: Say(prose(495) + " END.", chunk=100)
        ours = spawn(self.chatbot.command("chat", "--thread", "long"), self.env)
        theirs = spawn([self.llm, "chat"], self.env)
        ours.expect_exact(PROMPT), theirs.expect_exact(LLM_PROMPT)
        works = [partial(self.turn, ours, PROMPT), partial(self.turn, theirs, LLM_PROMPT)]
        for skipped, name in ((4, "turn 10"), (479, "turn 500")):
            medians(works, skipped)
            self.report(f"{name} in a terminal (median of 11 around it)", *medians(works, 11))
        for child in (ours, theirs):
            child.sendeof(), child.read()
        row(
            "on disk after 500 turns of 750 bytes",
            f"{len(self.chatbot.stored_bytes()) / 1e6:.1f} MB",
            "",
            "",
        )
        self.command("`-c` on that thread, one-shot", ["chat", "-c", "hi"], ["-c", "hi"])
        self.command(
            "`threads export`, 500 turns",
            ["threads", "export", "long", "--json"],
            ["logs", "-c", "--json"],
        )

    def many_threads(self):
        threads, count = Threads(Database(self.chatbot.database)), 0
        for total in (10, 10_000):
            with threads.database.transaction():
                while (count := count + 1) <= total:
                    records = [
                        {"role": ("user", "assistant")[n % 2], "content": prose(300)}
                        for n in range(20)
                    ]
                    threads.create(Thread("chat", f"t{count}", interactive=1), records)
            threads.database.close()
            size = f"{total:,} threads"
            for words in (["list"], ["show", "t5"], ["export", "t5"]):
                self.command(f"`threads {words[0]}`, {size}", ["threads", *words], ["logs"])
            resume = partial(
                self.first_prompt, self.chatbot.command("chat", "--thread", "t5"), "\x1b[?2004h"
            )
            self.report(f"resuming in a terminal, {size}", *medians([resume]))
            self.command(f"resuming one-shot, {size}", ["chat", "--thread", "t6", "hi"])

    def the_rest(self):
        for number in range(200):
            self.chatbot.write(f"notes/{number}.md", markdown(2000))
        self.command("`gcd 64 240`", ["gcd", 64, 240])
        self.command("`graph chat`", ["graph", "chat"])
        self.command("`patterns loop`", ["patterns", "loop"])
        self.command("`docs add`, 200 files", ["docs", "add", "notes"], times=1)
        self.command("`docs add`, unchanged", ["docs", "add", "notes"])
        self.command("`docs search`", ["docs", "search", WORDS[0]])
        self.command("`threads search`", ["threads", "search", WORDS[0]])
        for words in (
            ["docs", "list"],
            ["facts", "add", "I ski"],
            ["facts", "list"],
            ["approvals", "list"],
            ["keys", "list"],
            ["roles", "list"],
        ):
            self.command(f"`{' '.join(words[:2])}`", words, ["logs"])
        self.command("`models list`", ["models", "list"], ["models"])
        self.command("`shell`", ["shell", "list"], ["list"])
        self.command("one-shot with its cost", ["-u", "-m", "gpt-6-luna", "hi"], ["-u", "hi"])
        self.command("`-f` with those 200 files", ["-f", "notes", "hi"])
        looking = partial(self.provider.says, call("search_files", query="zzz"))
        self.command("a workspace's search of them", ["--workspace", "notes", "hi"], before=looking)
        self.command("`doctor`", ["doctor"])
        for stage in ("basic", "history", "search", "rag", "memory", "support"):
            self.command(f"`{stage}`, one-shot", [stage, *WORDS[:3]], [" ".join(WORDS[:3])])
        search = partial(self.provider.says, call("search_web", query="q"))
        self.command("`chat`, one-shot with a search", ["chat", "hi"], before=search)
        self.provider.otherwise = Researcher(self.web)
        self.command("`research`", ["research", "bees"], times=3)
        self.provider.otherwise = "ok"

    def in_terminal(self):
        child, used = spawn(self.chatbot.command("chat"), self.env), []
        for size in (400, 4_000, 40_000):
            self.provider.says(Say(markdown(size) + "\n```\n\nEND.", chunk=4, gap=0.002))
            child.expect_exact(PROMPT)
            before = cpu(child)
            child.send("go\r")
            child.expect_exact("END.")
            time.sleep(0.2)
            used.append(cpu(child) - before)
        self.provider.says(Say("Waiting", stall=30))
        child.send("go\r")
        child.expect_exact("Waiting")
        started = time.perf_counter()
        child.sendintr()
        child.expect_exact(PROMPT)
        self.report("Ctrl-C to the next prompt", time.perf_counter() - started)
        child.close(force=True)
        self.report("CPU for 4,000 characters of Markdown", used[1])
        self.report("CPU for 40,000 characters (beside our 4,000)", used[2], used[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", required=True)
    parser.add_argument(
        "--only",
        nargs="*",
        default=["start_up", "long_thread", "many_threads", "the_rest", "in_terminal"],
    )
    arguments = parser.parse_args()
    row("job", "chatbot", "llm", "ratio")
    for part in arguments.only:
        with scratch() as world:
            race = Race(*world, arguments.llm)
            race.chatbot("chat", "warm up"), measure([race.llm, "warm up"], race.env)
            getattr(race, part)()


if __name__ == "__main__":
    main()
