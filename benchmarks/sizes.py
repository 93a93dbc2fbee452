"""Time and memory at a usual size, at ten times that, and past each limit.

python -m benchmarks.sizes
"""

import io
import json
import re
import zipfile
from functools import partial
from pathlib import Path

from benchmarks.bench import measure, row, scratch
from benchmarks.speed import markdown, prose
from tests.documents import package, pdf
from tests.exports import chatgpt, node


def cost_of(chatbot, *arguments, stdin=b"", code=0):
    seconds, megabytes = measure(chatbot.command(*arguments), chatbot.env, stdin, code, memory=True)
    return f"{seconds:.{1 if seconds > 0.5 else 2}f} s, {megabytes:.0f} MB"


def main():
    with scratch() as (chatbot, _, web):

        def page(size):
            html = "<article>" + "".join(f"<p>{prose(500)}</p>" for _ in range(size // 500))
            web.routes["/page"] = lambda http: http.send(html, kind="text/html")
            return f"{web.url}/page"

        def thread(size):
            messages = [{"role": "user", "content": prose(500)} for _ in range(size // 530)]
            return chatbot.write("thread.json", {"messages": messages})

        def huge(name):
            with (chatbot.folder / name).open("wb") as file:
                file.truncate(10**10)
            return chatbot.folder / name

        cost = partial(cost_of, chatbot)
        ask, add = ("chat", "hi", "-f"), ("docs", "add")
        chatbot(*add, chatbot.write("first.txt", "first"))
        jobs = {
            "piped text": (700_000, lambda n: cost("chat", "hi", stdin=prose(n).encode())),
            "an attached PDF": (
                200_000,
                lambda n: cost(
                    *ask, chatbot.write("a.pdf", pdf(*(prose(100) for _ in range(n // 400))))
                ),
            ),
            "a document added": (
                100_000,
                lambda n: cost(*add, chatbot.write(f"{n}.md", markdown(n))),
            ),
            "a page": (300_000, lambda n: cost(*ask, page(n))),
            "an import": (9_000_000, lambda n: cost("threads", "import", thread(n))),
        }
        past = [
            cost("chat", "hi", stdin=b"a" * 50_000_000, code=1),
            cost(*ask, huge("huge.pdf"), code=1),
            cost(*add, huge("huge.md"), code=1),
            cost(*ask, page(11_000_000), code=1),
            cost("threads", "import", huge("huge.json"), code=1),
        ]
        for (name, (size, job)), refusal in zip(jobs.items(), past, strict=True):
            row(f"{name}, {size / 1e6:g} MB", job(size), job(10 * size), refusal)


FILES = Path(__file__).parents[1] / "tests/readers/files"
# The part of each sample that holds its text, and the element of it that is repeated.
REPEATED = {
    "docx": ("word/document.xml", "w:p"),
    "xlsx": ("xl/worksheets/sheet1.xml", "row"),
    "pptx": ("ppt/slides/slide1.xml", "a:p"),
    "odt": ("content.xml", "text:p"),
    "ods": ("content.xml", "table:table-row"),
    "odp": ("content.xml", "draw:page"),
    "epub": ("EPUB/c.xhtml", "p"),
}


def document(kind, count):
    """With `count` paragraphs, rows, slides or cells."""
    if kind in REPEATED:
        sample = zipfile.ZipFile(io.BytesIO((FILES / f"dose.{kind}").read_bytes()))
        parts = {name: sample.read(name) for name in sample.namelist()}
        path, tag = REPEATED[kind]
        xml = re.sub(r' r="\w+"', "", parts[path].decode())
        last = re.findall(f"(?s)<{tag}[ >].*?</{tag}>", xml)[-1]
        return package(parts | {path: xml.replace(last, last * count)})
    lines = [prose(100) for _ in range(count)]
    return {
        "md": lambda: markdown(count * 200),
        "txt": lambda: prose(count * 200),
        "csv": lambda: "\n".join(f'{n},"{line}"' for n, line in enumerate(lines)),
        "rtf": lambda: r"{\rtf1 " + r"{\super 6}\par ".join(lines) + "}",
        "eml": lambda: "Subject: a\nContent-Type: text/html\n\n<p>" + "</p><p>".join(lines),
        "html": lambda: "<html><body><article><p>" + "</p><p>".join(lines),
        "ipynb": lambda: json.dumps({"cells": [{"cell_type": "code", "source": s} for s in lines]}),
    }[kind]()


def formats():
    with scratch() as (chatbot, _, _):
        for kind in (*REPEATED, "rtf", "eml", "html", "ipynb", "csv", "md", "txt"):
            files = (chatbot.write(f"a.{kind}", document(kind, n)) for n in (2_000, 20_000))
            costs = [cost_of(chatbot, "chat", "hi", "-f", file) for file in files]
            row(f"an attached .{kind}, 2,000 paragraphs or rows", *costs, "")


def export(path, size):
    """ChatGPT's zip, in which half of the JSON is what was said."""
    answers = [prose(2000) for _ in range(999)]
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("conversations.json", "w") as file:
        for number in range(size // 44_000):
            turns = [
                message
                for turn in range(10)
                for message in (
                    node("user", prose(200)),
                    node("tool", answers[turn][:1600], name="web"),
                    node("assistant", answers[(number * 10 + turn) % 999]),
                )
            ]
            text = json.dumps(chatgpt(f"Talk {number}", *turns))
            file.write(f"{',' if number else '['}{text}".encode())
        file.write(b"]")
    return path


def exports():
    columns = []
    for size in (30_000_000, 300_000_000):
        with scratch() as (chatbot, _, _):
            take = ("threads", "import", export(chatbot.folder / "export.zip", size))
            jobs = take, take, ("threads", "search", prose(30))
            columns.append([cost_of(chatbot, *job) for job in jobs])
    names = ("ChatGPT's export, 30 MB", "the same again", "the first search after it")
    for name, *costs in zip(names, *columns, strict=True):
        row(name, *costs, "")


def deleting():
    with scratch() as (chatbot, _, _):
        chatbot("threads", "import", export(chatbot.folder / "export.zip", 190_000_000))
        size = chatbot.database.stat().st_size / 1e6
        chatbot("chat", "--thread", "new", "hi")
        imported = chatbot.json("threads", "list")[-1]["name"]
        for what, name in (("an indexed thread", imported), ("one not yet indexed", "new")):
            cost = cost_of(chatbot, "threads", "delete", "--yes", name)
            row(f"deleting {what} from a database of {size:.0f} MB", cost)


if __name__ == "__main__":
    main()
    formats()
    exports()
    deleting()
