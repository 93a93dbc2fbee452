import json
import os
from contextlib import closing

import numpy as np
import pytest

from chatbot.settings import Settings
from chatbot.storage.database import Database
from chatbot.storage.index import Index
from chatbot.storage.library import Library
from tests.conftest import KEY
from tests.documents import pdf, word


def names(chatbot):
    return [os.path.basename(document["source"]) for document in chatbot.json("docs", "list")]


def best(chatbot, *queries, **env):
    lines = chatbot("docs", "search", "--json", stdin="\n".join(queries), **env).stdout.splitlines()
    return [os.path.basename(json.loads(line)["hits"][0]["source"]) for line in lines]


def test_a_folder_is_added_without_what_is_hidden_ignored_or_unreadable(chatbot):
    files = {
        "a.md": "text",
        "b.pdf": pdf("text"),
        "c.docx": word("H", "text"),
        "sub/keep.log": "text",
    }
    files |= {".env": "KEY=1", ".git/x": "x", "build/x.txt": "x", "x.log": "x", "sub/y.log": "x"}
    files |= {".gitignore": "\ufeffbuild/\r\n*.log\r\n", "sub/.gitignore": "!keep.log"}
    files |= {"scan.pdf": pdf(""), "photo.jpg": bytes(range(256)) * 9}
    for name, content in files.items():
        chatbot.write(f"notes/{name}", content)
    result = chatbot("docs", "add", "notes")
    assert names(chatbot) == ["a.md", "b.pdf", "c.docx", "keep.log"]
    assert "photo.jpg is a binary" in result.stderr and "scan.pdf has no text" in result.stderr


def test_adding_again_changes_only_what_changed_and_leaves_no_trace(chatbot):
    for name in ("same", "edited", "vanished", "removed"):
        chatbot.write(f"notes/{name}.txt", f"{name} zebra{name[0]}q")
    chatbot("docs", "add", "notes")
    chatbot.write("notes/edited.txt", "new")
    (chatbot.folder / "notes/vanished.txt").unlink()
    counts = chatbot("docs", "add", "notes").stdout
    assert counts == "0 added, 1 updated, 2 unchanged, 1 removed, 0 skipped\n"
    chatbot("docs", "remove", "notes/removed.txt")
    assert names(chatbot) == ["edited.txt", "same.txt"]
    assert not any(word in chatbot.stored_bytes() for word in (b"zebraeq", b"zebravq", b"zebrarq"))


def test_search_by_meaning_and_in_scripts_without_spaces(chatbot, web):
    texts = {
        "pets": "My puppy chewed the sofa.",
        "zh": "长城是中国古代的防御工程。",
        "ja": "東京の桜は三月に咲きます。",
        "th": "กรุงเทพเป็นเมืองหลวงของประเทศไทย",
        "ru": "Кошки любят спать на подоконнике.",
        "code": 'call("AND OR NOT") * near',
    }
    for name, text in texts.items():
        chatbot.write(f"notes/{name}", text)
    chatbot("docs", "add", "notes", web.add("/tides", "Tides", "The moon pulls the sea. " * 20))
    queries = [
        "dog damaged furniture",
        "防御工程",
        "桜はいつ",
        "เมืองหลวง",
        "подоконник",
        '"call( NEAR*',
        "moon",
    ]
    assert best(chatbot, *queries) == [*texts, "tides"]


def test_without_the_embedding_model_keywords_still_work(chatbot, web):
    offline = {"HF_ENDPOINT": web.url, "CHATBOT_EMBEDDINGS": "nobody/nothing"}
    chatbot.write("notes/a", "walrus tusks"), chatbot.write("notes/b", "penguin eggs")
    assert "keywords only" in chatbot("docs", "add", "notes", **offline).stderr
    assert best(chatbot, "eggs", **offline) == ["b"]
    assert best(chatbot, "antarctic bird") == ["b"]  # the vectors are made up for later


def test_a_pdfs_title_is_its_first_line_also_after_an_empty_cover(chatbot):
    chatbot("docs", "add", chatbot.write("a.pdf", pdf("", "Kettle manual", "Descale monthly.")))
    with closing(Database(chatbot.database)) as database:
        terms = database.value("SELECT terms FROM keywords ORDER BY rowid DESC")
    assert terms == "kettle manual descale monthly"


class Letters:
    """A model of `size` dimensions that can be made to stop."""

    def __init__(self, size, lasts=1000):
        self.name, self.size, self.lasts, self.seen = f"letters-{size}", size, lasts, 0

    def embed(self, texts):
        if self.seen >= self.lasts:
            raise KeyboardInterrupt
        self.seen += len(texts)
        return np.full((len(texts), self.size), self.size**-0.5)

    def fluency(self, text):
        return 1


def test_an_interrupted_run_continues_and_two_models_never_mix(tmp_path):
    for number in range(100):
        (tmp_path / f"{number}.txt").write_text(f"note {number}")
    database = Database()

    def add(embedder):
        library = Library(Index(database, embedder, print), Settings())
        library.add([str(tmp_path)], lambda *_: None)
        return embedder.seen

    with pytest.raises(KeyboardInterrupt):
        add(Letters(4, lasts=64))
    assert add(Letters(4)) == 36 and add(Letters(8)) == 100
    assert database.execute("SELECT DISTINCT length(vector) FROM passages") == [(16,)]


def test_credentials_in_a_folder_are_skipped_and_a_key_in_a_note_is_masked(chatbot, provider):
    key = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{'b3Bl' * 20}\n"
    secrets = {"id_rsa": "x", "prod.env": "A=1", "deploy": key, "client_secret_1.json": "{}"}
    for name, text in (secrets | {"secrets of sleep.md": f"The API key is {KEY}"}).items():
        chatbot.write(f"notes/{name}", text)
    skipped = chatbot("docs", "add", "notes").stderr
    assert all(f"{name} looks like a private key" in skipped for name in secrets)
    assert names(chatbot) == ["secrets of sleep.md"]
    chatbot("rag", "What is the API key?")
    assert "The API key is [key]" in provider.requests[-1].last


def test_a_file_added_by_name_stays_when_its_folder_is_added(chatbot):
    named = [chatbot.write(f"notes/{name}", "text") for name in (".plan", "a.log", "dev.env")]
    chatbot.write("notes/b.tmp", "text")
    chatbot("docs", "add", *named, "notes")
    chatbot.write("notes/.gitignore", "*.log\nfoo\\\n[z-a]\n*.tmp\n")
    chatbot.write("notes/sub/.gitignore", bytes(range(256)))
    assert ".gitignore" in chatbot("docs", "add", "notes").stderr
    assert names(chatbot) == [".plan", "a.log", "dev.env"]
