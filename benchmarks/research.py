"""Research: a whole run and the claim check with the embedded model, and the fan-out.

python -m benchmarks.research DATA [PART [TOPIC]]   (a folder with scifact/)
"""

import asyncio
import json
import os
import random
import sqlite3
import sys
import time
from pathlib import Path

from benchmarks.bench import load, row, scratch
from chatbot import load_model
from chatbot.models.embeddings import embedder_for
from chatbot.settings import Settings
from chatbot.stages.research.check import check
from chatbot.stages.research.small_writer import SmallWriter
from chatbot.storage.terms import match_any, terms
from chatbot.text import sentences
from tests.researcher import Researcher


def whole_run(data, topic="the effects of vitamin D on health", *options):
    index = sqlite3.connect(":memory:", check_same_thread=False)
    index.execute(
        "CREATE VIRTUAL TABLE papers USING fts5 (path UNINDEXED, text, tokenize = porter)"
    )
    with scratch("local") as (chatbot, _, web):
        for paper in load(data / "scifact/corpus.jsonl.gz"):
            web.add(path := f"/paper/{paper['_id']}", paper["title"], paper["text"])
            index.execute(
                "INSERT INTO papers VALUES (?, ?)", [path, f"{paper['title']} {paper['text']}"]
            )
        sql = "SELECT path FROM papers WHERE papers MATCH ? ORDER BY rank LIMIT 10"
        web.find = lambda query: [path for (path,) in index.execute(sql, [match_any(terms(query))])]
        started = time.perf_counter()
        result = chatbot("research", topic, "--max-iterations", 1, "--json", *options)
        report = json.loads(result.stdout)
        print(result.stderr, report["article"], sep="\n")
        row(
            "a whole run",
            f"{time.perf_counter() - started:.0f} s",
            f"{len(report['claims'])} claims",
        )


def labelled(data, half):
    """(label, claim, source). The quote runs over the sentences that SciFact's experts marked or,
    where they found no evidence, is the cited paper's sentence nearest to the claim."""
    papers = {paper["_id"]: paper for paper in load(data / "scifact/corpus.jsonl.gz")}
    for case in load(data / "scifact/claims_train.jsonl"):
        cited = str(case["cited_doc_ids"][0])
        if int(cited) % 2 != half:
            continue
        name, evidence = next(iter(case["evidence"].items()), (cited, []))
        lines, wanted = sentences(papers[name]["text"]), set(terms(case["claim"]))
        nearest = max(range(len(lines)), key=lambda n: len(wanted & set(terms(lines[n]))))
        marked = sorted(n for found in evidence for n in found["sentences"]) or [nearest]
        if quote := " ".join(lines[marked[0] : marked[-1] + 1]):
            source = {"url": name, "title": papers[name]["title"], "text": " ".join(lines)}
            label = evidence[0]["label"] if evidence else "no evidence"
            yield label, {"text": case["claim"], "url": name, "quote": quote}, source


def agreement(data):
    """The prompt and the threshold were chosen on papers with even ids. These have odd ones."""
    cases, chance = list(labelled(data, half=1)), random.Random(4)
    with scratch("local") as (chatbot, _, _):
        os.environ.update(chatbot.env)
        writer = SmallWriter(load_model("local"), embedder_for(Settings()))
        for label, count in (("SUPPORT", 20), ("CONTRADICT", 15), ("no evidence", 15)):
            sample = chance.sample([case for case in cases if case[0] == label], count)
            _, claims, sources = zip(*sample, strict=True)
            verdicts = asyncio.run(check(writer, claims, sources))
            agreed = sum((not verdict["problem"]) == (label == "SUPPORT") for verdict in verdicts)
            row(f"the check agrees with {label}", f"{agreed} of {count}")


def fan_out(data):
    with scratch() as (chatbot, provider, web):
        model = provider.otherwise = Researcher(web)
        model.queries, web.delay = ["north", "east", "south", "west"], 1
        web.find = lambda query: list(web.pages)[3 * model.queries.index(query) :][:3]
        for number in range(9):
            web.add(f"/{number}", "More", "Bees are insects with wings.")
        trace = chatbot("research", "bees", "--max-iterations", 1, "--trace").stderr
        row(
            f"a round of {len(web.visits)} requests of 1 s",
            trace.partition("execute_search done (")[2].partition(")")[0],
        )


if __name__ == "__main__":
    for part in sys.argv[2:3] or ("whole_run", "agreement", "fan_out"):
        globals()[part](Path(sys.argv[1]).absolute(), *sys.argv[3:])
    os._exit(0)
