"""Search quality and speed, through the command line.

python -m benchmarks.retrieval DATA   (a folder with scifact/, locomo/ and xquad/)
"""

import json
import math
import random
import re
import sys
import time
import unicodedata
from itertools import product
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import numpy as np

from benchmarks.bench import load, measure, row, scratch
from chatbot.models.embeddings import embedder_for
from chatbot.settings import Settings
from chatbot.storage import keywords, ranking
from chatbot.storage.database import Database
from chatbot.storage.index import Index, put
from chatbot.text import sentences

WEIGHTS = np.array(list(product((0, 0.3, 0.6, 0.9), repeat=len(ranking.CONTEXT_WEIGHTS))))


def search(chatbot, what, queries):
    lines = "\n".join(" ".join(query.split()) for query in queries)
    wait = ["--wait"] if what == "threads" else []
    output = chatbot(what, "search", *wait, "--json", "-k", 10, stdin=lines).stdout
    return [json.loads(line)["hits"] for line in output.splitlines()]


def ndcg(chatbot, relevant):
    """`relevant` is a list of (query, names of files)."""
    scores = []
    for (_, names), hits in zip(
        relevant, search(chatbot, "docs", [q for q, _ in relevant]), strict=True
    ):
        ranked = dict.fromkeys(Path(hit["source"]).stem for hit in hits)
        gain = sum(1 / math.log2(rank) for rank, name in enumerate(ranked, 2) if name in names)
        scores.append(gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(names)))))
    return f"{mean(scores):.3f}"


def scifact(data):
    queries = {q["_id"]: q["text"] for q in load(data / "scifact/queries.jsonl")}
    relevant = {}
    for line in (data / "scifact/qrels-train.tsv").read_text().splitlines()[1:]:
        relevant.setdefault(line.split()[0], set()).add(line.split()[1])
    with scratch() as (chatbot, _, _):
        for paper in load(data / "scifact/corpus.jsonl.gz"):
            chatbot.write(f"docs/{paper['_id']}.txt", f"{paper['title']}\n\n{paper['text']}")
        for name in ("adding SciFact's 5,183 abstracts", "adding them again"):
            seconds, megabytes = measure(
                chatbot.command("docs", "add", chatbot.folder / "docs"), chatbot.env, memory=True
            )
            row(name, f"{seconds:.1f} s, {megabytes:.0f} MB")
        row(
            "SciFact nDCG@10", ndcg(chatbot, [(queries[q], names) for q, names in relevant.items()])
        )


def paragraph_ndcg(file, spell=str):
    paragraphs = [p for article in load(file)["data"] for p in article["paragraphs"]]
    with scratch() as (chatbot, _, _):
        for number, paragraph in enumerate(paragraphs):
            chatbot.write(f"docs/{number}.txt", spell(paragraph["context"]))
        chatbot("docs", "add", "docs")
        asked = [(q["question"], str(n)) for n, p in enumerate(paragraphs) for q in p["qas"]]
        return ndcg(chatbot, [(spell(question), {name}) for question, name in asked])


def xquad(data):
    for file in sorted((data / "xquad").glob("*.json.gz")):
        row(f"XQuAD nDCG@10, {file.name.split('.')[1]}", paragraph_ndcg(file))


def respell(script, spaces):
    """English in the letters of another script, with its marks for vowels if it has any."""
    signs = [chr(n) for n in range(0x2000) if unicodedata.name(chr(n), "").startswith(script)]
    signs = [sign for sign in signs if unicodedata.is_normalized("NFKD", sign)]
    letters = [sign for sign in signs if unicodedata.category(sign) == "Lo"]
    marks = [s for s in signs if unicodedata.category(s) == "Mn" and not unicodedata.combining(s)]
    table = dict(zip(b"abcdefghijklmnopqrstuvwxyz", letters, strict=False))
    table |= zip(b"aeiou", marks, strict=False)
    return lambda text: re.sub("" if spaces else r"(?<=\w) ", "", text.lower()).translate(table)


def scripts(data):
    """For want of questions in scripts that the embedding model does not know."""
    for script, spaces in (("THAI", False), ("ETHIOPIC", True), ("THAANA", True)):
        score = paragraph_ndcg(data / "xquad/xquad.en.json.gz", respell(script, spaces))
        row(f"XQuAD nDCG@10, English in {script.title()} letters", score)


def shares_by_weights(chatbot, asked):
    """For each question, the share of its evidence that each of `WEIGHTS` would find."""
    database, shares = Database(chatbot.database), []
    index = Index(database, embedder_for(Settings()), print)
    names = dict(database.execute("SELECT id, name FROM threads"))
    for question, evidence in asked:
        with patch.object(ranking, "context", wraps=ranking.context) as context:
            index.search("thread", question, 10)
        table, scores, _ = context.call_args.args
        totals = scores + WEIGHTS @ ranking.context(*context.call_args.args)
        threads = np.array([names[owner] for owner in table.owners])[table.owner]
        best = np.argpartition(-totals, 10)[:, :10]
        found = [((threads == name) & (table.position == at))[best] for name, at in evidence]
        shares.append(np.any(found, axis=2).mean(axis=0))
    database.close()
    return np.array(shares)


def conversation(chatbot, sample):
    """Imports each session as a thread. Returns the questions, each with its evidence."""
    talk, places, files = sample["conversation"], {}, []
    for session, turns in talk.items():
        if isinstance(turns, list):
            name = f"{sample['sample_id']}-{session}"
            places |= {turn["dia_id"]: (name, at) for at, turn in enumerate(turns)}
            messages = [
                {
                    "role": "user" if t["speaker"] == talk["speaker_a"] else "assistant",
                    "content": f"{t['speaker']}: {t['text']}",
                }
                for t in turns
            ]
            files.append(chatbot.write(f"{name}.json", {"name": name, "messages": messages}))
    chatbot("threads", "import", *files)
    asked = [
        (q["question"], {places[e] for e in q["evidence"] if e in places}) for q in sample["qa"]
    ]
    return [(question, evidence) for question, evidence in asked if evidence]


def shares_found(chatbot, asked):
    results = search(chatbot, "threads", [question for question, _ in asked])
    return [
        len(evidence & {(hit["source"], hit["index"]) for hit in hits}) / len(evidence)
        for (_, evidence), hits in zip(asked, results, strict=True)
    ]


def split(data):
    """What eight keyword tables cost. These are far smaller than real ones, so it is the most."""
    with scratch() as (chatbot, _, _):
        samples = load(next((data / "locomo").glob("*.json.gz")))
        asked = [question for sample in samples for question in conversation(chatbot, sample)]
        whole, database = mean(shares_found(chatbot, asked)), Database(chatbot.database)
        with patch.object(keywords, "MANY_PASSAGES", 0), database.transaction():
            keywords.split_if_many(database.execute)
        row("all of LoCoMo in one table, and in eight", whole, mean(shares_found(chatbot, asked)))


def locomo(data):
    """Each question is asked of its own conversation."""
    shares, tried = [], []
    for sample in load(next((data / "locomo").glob("*.json.gz"))):
        with scratch() as (chatbot, _, _):
            asked = conversation(chatbot, sample)
            shares += shares_found(chatbot, asked)
            tried.append(shares_by_weights(chatbot, asked))
    row("LoCoMo, evidence turns in the top 10", f"{mean(shares):.3f}")
    totals = sum(one.sum(axis=0) for one in tried)
    left_out = [one[:, (totals - one.sum(axis=0)).argmax()] for one in tried]
    each = ", ".join(f"{one.mean():.3f}" for one in left_out)
    row("with weights from the other conversations", f"{np.hstack(left_out).mean():.3f} ({each})")
    row("the best weights for all", WEIGHTS[totals.argmax()])


def large(data):
    """Passages of SciFact's sentences, shuffled. The vectors are random: only time is measured."""
    chance = random.Random(1)
    pool = [s for paper in load(data / "scifact/corpus.jsonl.gz") for s in sentences(paper["text"])]
    with scratch() as (chatbot, _, _):
        chatbot("docs", "add", chatbot.write("first.txt", "first"))
        database = Database(chatbot.database)
        with database.transaction():
            for owner in range(10_000):
                parts = [(n, "", " ".join(chance.choices(pool, k=5))[:1000]) for n in range(10)]
                put(database, "document", f"https://example.test/{owner}", parts)
            for (row_id,) in database.execute("SELECT id FROM passages"):
                vector = (np.random.default_rng(row_id).normal(size=384) / 384**0.5).astype("<f2")
                database.execute(
                    "UPDATE passages SET vector = ? WHERE id = ?", [vector.tobytes(), row_id]
                )
        database.close()
        process, times = chatbot.start("docs", "search", "--json"), []
        for query in load(data / "scifact/queries.jsonl")[:101]:
            started = time.perf_counter()
            process.stdin.write(query["text"].encode() + b"\n"), process.stdin.flush()
            process.stdout.readline()
            times.append(1000 * (time.perf_counter() - started))
        process.communicate()
        slow = sorted(times[1:])[94]
        row(
            "a search over 100,000 passages",
            f"median {median(times[1:]):.0f} ms, 95th percentile {slow:.0f} ms; the first "
            f"{times[0]:.0f} ms",
        )


if __name__ == "__main__":
    for part in sys.argv[2:] or ("scifact", "xquad", "scripts", "locomo", "split", "large"):
        globals()[part](Path(sys.argv[1]).absolute())
