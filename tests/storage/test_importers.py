import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from chatbot import limits
from chatbot.errors import ChatbotError
from chatbot.readers.attachments import attached
from chatbot.storage import recall
from chatbot.storage.database import Database
from chatbot.storage.importers import files
from chatbot.storage.importers.conversation import NOT_EXPORTED
from chatbot.storage.importers.merge import Merger
from chatbot.storage.index import Index
from chatbot.storage.threads import Thread, Threads, typed
from tests.exports import chatgpt, claude, node, zipped
from tests.servers import call


class Home(Threads):
    def take(self, data, path=Path("export")):
        self.notes = []
        merger = Merger(self, self.notes.append)
        data = json.dumps(data).encode() if isinstance(data, list) else data
        merger.add(files.conversations(io.BytesIO(data), path), str)
        return merger.counts

    def titled(self, title):
        (thread,) = [thread for thread in self.recent(99) if thread.title.startswith(title)]
        return thread

    def texts(self, title):
        return [typed(record) for record in self.messages(self.titled(title))]

    def attachments(self, title):
        return attached(self.messages(self.titled(title))[0]["content"])


@pytest.fixture
def home(tmp_path):
    with closing(Database(tmp_path / "chatbot.db")) as database:
        yield Home(database)


def test_chatgpt_gives_what_was_last_shown(home):
    cite = {"matched_text": "\ue200cite\ue202turn0\ue201", "alt": "([a](https://a.example))"}
    tree = chatgpt(
        "Tides \x1b[2J",
        node("system", "You are ChatGPT."),
        node("user", "my profile", is_visually_hidden_from_conversation=True),
        node("user", "Why?", attachments=[{"name": "sea.pdf"}, {"name": "lost.pdf"}]),
        node("tool", "The sea rises.", name="file_search"),
        node("assistant", "hmm", kind="thoughts"),
        node("assistant", "Looking."),
        node("assistant", "search('tides')", kind="code", recipient="web"),
        node("tool", "results", name="web"),
        node("assistant", f"Moon {cite['matched_text']}\ue200x\ue201", content_references=[cite]),
        node("user", {"content_type": "image_asset_pointer"}, kind="multimodal_text"),
        node("assistant", '{"content": "An essay."}', recipient="canmore.create_textdoc"),
    )
    tree["mapping"]["other"] = {"message": node("assistant", "Abandoned."), "parent": "n2"}
    home.take([tree])
    thread = home.titled("Tides [2J")
    assert home.texts("Tides") == [
        "Why?",
        "Looking.\n\nMoon ([a](https://a.example))",
        "",
        "An essay.",
    ]
    assert home.attachments("Tides") == [("sea.pdf", "The sea rises."), ("lost.pdf", NOT_EXPORTED)]
    assert (thread.created[:10], thread.updated[:10]) == ("2023-11-14", "2024-03-15")
    assert thread.imported


def test_claude_gives_the_latest_branch_with_attachments_and_artifacts(home):
    blocks = [
        {"type": "thinking", "thinking": "hmm"},
        {"type": "text", "text": "Here."},
        {"type": "tool_use", "name": "artifacts", "input": {"content": "print(1)"}},
        {"type": "tool_use", "name": "create_file", "input": {"file_text": "print(2)"}},
    ]
    pasted = [{"file_name": "a.txt", "extracted_content": "code 4711"}]
    question = ("q", "root", "human", "Write it", pasted)
    answers = ("a", "q", "assistant", "Old.", []), ("b", "q", "assistant", blocks, [])
    flat = claude("Flat", ("q", None, "human", "Hi", []), ("a", None, "assistant", "Ho", []))
    home.take([claude("Tree", question, *answers), flat])
    assert home.texts("Tree") == ["Write it", "Here.\n\nprint(1)\n\nprint(2)"]
    assert home.attachments("Tree") == [("a.txt", "code 4711")]
    assert home.texts("Flat") == ["Hi", "Ho"]


def test_llm_before_and_after_its_upgrade(home, tmp_path):
    def take(name):
        with closing(sqlite3.connect(path := tmp_path / f"{name} #1.db")) as log:
            log.executescript(Path(__file__).with_name(f"llm_{name}.sql").read_text())
        counts = home.take(before := path.read_bytes(), path)
        assert path.read_bytes() == before
        return counts

    assert take("old") == {"added": 2}
    assert take("current") == {"added": 2, "updated": 1, "unchanged": 1}
    assert home.texts("What causes") == [
        *("What causes tides?", "The moon.", "How often?", "Twice a day."),
        *("When are they highest?", "At full moon."),
    ]
    assert home.titled("What causes").system == "Be terse."
    assert home.titled("What causes").audience == "local"
    old, new = "The boiler code is 4711. Desc", "The boiler code is 4711. Which"
    assert home.texts(new) == ["Which code?", "It is 4711.", "Which version?", "Version 0.38."]
    notes = ("/home/ada/notes.txt", "The boiler code is 4711.")
    assert home.attachments(new) == [notes] and notes in home.attachments(old)


def test_importing_again_adds_only_what_is_new(home):
    home.take([chatgpt("One", "a", "A", "b", "B")])
    home.rename(thread := home.titled("One"), "mine")
    home.undo(thread)
    home.append(thread, [{"role": "user", "content": "x"}, {"role": "assistant", "content": "X"}])
    later = [chatgpt("One", "a", "A", "b", "B", "c", "C"), chatgpt("Two", "d")]
    with home.claim(thread):
        assert home.take(later) == {"added": 1, "skipped": 1} and "in use" in home.notes[0]
    assert home.take(later) == {"updated": 1, "unchanged": 1}
    later[0]["mapping"]["again"] = {"message": node("assistant", "C2"), "parent": "n4"}
    later[0]["current_node"] = "again"
    assert home.take(later)["updated"] == 1 and home.take(later) == {"unchanged": 2}
    assert home.texts("One") == ["a", "A", "x", "X", "c", "C", "c", "C2"]
    home.delete(home.get("mine"))
    assert home.take(later)["added"] == 1


def test_an_odd_conversation_is_skipped_by_name(home):
    loop = chatgpt("Loop", "a", "A")
    loop["mapping"]["n0"]["parent"] = "n1"
    odd = [loop, chatgpt("Empty"), chatgpt("Typed", "a") | {"mapping": 3}, None]
    odd.append(chatgpt("Robot", node("robot", "beep")))
    assert home.take([*odd, chatgpt("Fine", "a")]) == {"added": 1, "skipped": 5}
    for words in (
        "Loop: its messages form a loop",
        "Empty:",
        "Typed:",
        "conversation 4:",
        "Robot:",
    ):
        assert words in " ".join(home.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_arrives_whole_wherever_a_chunk_ends(home, monkeypatch, encoding):
    monkeypatch.setattr(files, "CHUNK", 64)
    text = "é😀 C:\\udc00 " * 40
    home.take(json.dumps([chatgpt("T", text, "a \udc00 b \ud83d c")]).encode(encoding))
    question, answer = home.texts("T")
    assert question == text and answer.split()[::2] == ["a", "b", "c"]


def test_a_bad_export_names_the_cause_and_keeps_what_came_before(home, monkeypatch):
    both = [chatgpt("Whole", "a"), chatgpt("Cut", "b")]
    archive = zipped({"conversations.json": both})
    monkeypatch.setattr(limits, "EXPORT_BYTES", limits.MB)
    for data, cause in [
        (json.dumps(both).encode()[:-50], "cut short"),
        (archive[:-30], "Cannot unpack"),
        (zipped({"user.json": []}), "no conversations.json"),
        (zipped({"conversations.json": [" " * limits.MB]}), "unpacked, is larger than the limit"),
    ]:
        with pytest.raises(ChatbotError, match=cause):
            home.take(data)
    assert [thread.title for thread in home.recent(9)] == ["Whole"]


def test_a_search_with_no_time_finds_by_keywords_and_says_so(home):
    class Embedder:
        name, fluency = "flat", staticmethod(lambda text: 1.0)
        embed = staticmethod(lambda texts: np.ones((len(texts), 1)))

    home.take([chatgpt(f"T{n}", f"imported word{n}") for n in range(50)])
    for n in range(50):
        home.create(Thread("chat", f"t{n}"), [{"role": "user", "content": f"written z{n}z"}])
    past = recall.Recall(Index(home.database, Embedder(), (notes := []).append))
    for query, title in [("word3", "T3"), ("z7z", "written z7z")]:
        past.catch_up(query, patience=0)
        assert past.search(query, 1)[0].title == title
    assert notes == [recall.BEHIND]


def test_a_zip_is_imported_searched_and_continued(chatbot, provider):
    parts = {
        "export/conversations-000.json": [chatgpt("Boiler", "The boiler code is 4711", "Noted.")],
        "export/conversations-001.json": [chatgpt("Tides", "Why?", "The moon.")],
        "export/shared_conversations.json": [{"title": "not this"}],
    }
    result = chatbot("threads", "import", chatbot.write("export.zip", zipped(parts)))
    assert result.stdout == "2 added, 0 updated, 0 unchanged, 0 skipped\n"
    hit = chatbot.json("threads", "search", "moon")["hits"][0]
    assert (hit["title"], hit["date"][:7]) == ("Tides", "2024-03")
    provider.says(call("search_threads", query="boiler code"), "4711")
    chatbot("chat", "--thread", hit["source"], "And the code?")
    assert provider.requests[-1].texts("user") == ["Why?", "And the code?"]
    assert f"{hit['date']} Boiler\nThe boiler code" in provider.requests[-1].last
