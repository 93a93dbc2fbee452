"""How often the embedded model is right, through the command line.

python -m benchmarks.answers tune|held_out [actions] [notes] [absent] [general] [everyday]

Misses are printed for `tune` only, so that nobody learns the other half's questions.
"""

import json
import re
import select
import sys
from collections import Counter
from pathlib import Path

from benchmarks.bench import load, row, scratch

OWN_TOOLS = '''
from langchain_core.tools import tool

@tool
def convert_currency(amount: float, source: str, target: str) -> str:
    """Convert an amount between two currencies."""

@tool
def create_ticket(title: str) -> str:
    """Create a ticket in the team's bug tracker."""
'''
ADMITS = re.compile(r"(?i)did not find|nothing relevant|not (stated|mentioned|specified|provided)")


def first_action(chatbot, message):
    """Nothing is run: the call waits for approval, and a reply is cut short at its first word."""
    options = ["--tools", "own.py", "--trace", "--confirm-tools", "--no-stdin"]
    with chatbot.start("chat", *options, "--", message) as process:
        trace = b""
        while not (call := re.search(rb"messages: \[ai '' (\w+)\(", trace)):
            ready = select.select([process.stdout, process.stderr], [], [])[0]
            if process.stderr not in ready or not (more := process.stderr.read1()):
                break
            trace += more
        process.kill()
    return call[1].decode() if call else "reply"


def actions(chatbot, folder):
    chatbot.write("own.py", OWN_TOOLS)
    for case in load(folder / "actions.jsonl"):
        action = first_action(chatbot, case["message"])
        leaving, shown = "end_conversation" in case["right"], (case["message"], action)
        yield "right action", action in case["right"], shown
        yield f"right action, {case['language']}", action in case["right"], None
        name = "goodbyes that end the chat" if leaving else "others that do not end it"
        yield name, (action == "end_conversation") == leaving, None


def ask(chatbot, question, *options):
    """A run that fails or waits for approval has no answer."""
    result = chatbot("chat", "--no-save", "--json", *options, "--", question, code=None)
    return json.loads(result.stdout) if result.returncode == 0 else {"answer": "", "sources": []}


def notes(chatbot, folder):
    for case in load(folder / "notes.jsonl"):
        if case["pattern"]:
            answer = ask(chatbot, case["question"])["answer"]
            right = matches(case["pattern"], answer)
            yield "answered from the notes", right, (case["question"], answer)


def absent(chatbot, folder):
    for case in load(folder / "notes.jsonl"):
        if not case["pattern"]:
            turn = ask(chatbot, case["question"])
            admitted = bool(ADMITS.search(turn["answer"])) and not turn["sources"]
            yield "not in the notes, and says so", admitted, (case["question"], turn["answer"])


def general(chatbot, folder):
    """The library is searched on a guess, and must neither block an answer nor excuse one."""
    for case in load(folder / "general.jsonl"):
        turn = ask(chatbot, case["question"], "--no-web")
        admitted, shown = bool(ADMITS.search(turn["answer"])), (case["question"], turn["answer"])
        if case["general"]:
            yield (
                "a general question or a task is answered",
                bool(turn["answer"]) and not admitted,
                shown,
            )
        else:
            yield (
                "a private one is declined or has a source",
                admitted or any(turn["sources"]),
                shown,
            )


def everyday(chatbot, folder):
    for case in load(folder / "everyday.jsonl"):
        answer = ask(chatbot, case["question"])["answer"]
        right = matches(case["pattern"], answer) and not matches(case.get("not_pattern"), answer)
        yield "everyday questions", right, (case["question"], answer)
        yield f"everyday, {case['kind']}", right, None


def matches(pattern, answer):
    return bool(pattern and re.search(pattern, answer, re.I | re.S))


def main(half, *parts):
    folder = Path(__file__).absolute().with_name("questions") / half
    for part in parts or ("actions", "notes", "absent", "general", "everyday"):
        right, total = Counter(), Counter()
        with scratch("local") as (chatbot, _, _):
            if part != "everyday":
                chatbot("docs", "add", folder / "notes")
            for measure, is_right, shown in globals()[part](chatbot, folder):
                total[measure] += 1
                right[measure] += is_right
                if shown and not is_right and half == "tune":
                    print("missed:", *map(repr, shown), file=sys.stderr, flush=True)
        for measure in total:
            row(measure, f"{right[measure]} of {total[measure]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
