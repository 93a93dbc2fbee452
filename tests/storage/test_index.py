import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from chatbot.models.embeddings import embedder_for
from chatbot.settings import Settings
from chatbot.storage import keywords
from chatbot.storage.database import Database
from chatbot.storage.index import Index, put
from chatbot.storage.recall import Recall
from chatbot.storage.terms import terms
from chatbot.storage.threads import Thread, Threads


@pytest.fixture
def index(tmp_path, cache):
    with closing(Database(tmp_path / "a.db")) as database:
        yield Index(database, embedder_for(Settings()), print)


def talk(index, name, *texts):
    records = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    return Threads(index.database).create(Thread("chat", name), records)


def found(index, query, count):
    (recall := Recall(index)).catch_up(query, patience=60)
    return [(hit.source, hit.position) for hit in recall.search(query, count)]


@pytest.mark.parametrize("text", ["เมืองหลวงของประเทศไทย", "ភាសាខ្មែរ", "ሰላም ለዓለም", "தமிழ் மொழி"])
def test_letters_that_the_embedding_model_lacks_are_not_fluent(index, text):
    fluency = index.embedder.fluency
    assert fluency(text) < 0.1 and fluency(f"Bangkok {text}") < 0.5
    assert fluency("Which city is the capital of Thailand?") > 0.9


def test_a_word_is_not_cut_at_its_marks():
    assert terms("ދިވެހި") == ["0ދިވ", "ދިވެ", "ިވެހ", "ވެހި", "ެހި0"]
    assert terms("Café_au-lait ❤️ 2×3") == ["café", "au", "lait", "2", "3"]


def test_words_that_format_1_cut_are_found_whole(index):
    dump = Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(index.database.path)) as old:
        old.executescript(f"""{dump}
            UPDATE passages SET text = 'ދިވެހި' WHERE id = 1;
            UPDATE keywords SET terms = '0ދ0 0ވ0 0ހ0' WHERE rowid = 1;""")
    assert index.database.execute("SELECT rowid FROM keywords('ދިވެ')") == [(1,)]


def test_words_spread_over_neighbouring_messages_beat_one_of_them_repeated(index):
    talk(index, "spread", "We have a xolo.", "Nice.", "He was sick in Tartu.")
    talk(index, "dog", "A xolo, a xolo!")
    talk(index, "town", "Tartu, Tartu!")
    talk(index, "other", *(f"Note {n}." for n in range(9)))
    assert found(index, "xolo Tartu", 1)[0][0] == "spread"


def test_a_short_message_with_the_answer_beats_long_ones_around_it(index):
    long = (
        "Stretch before you run, drink enough water, and rest for a day after hard training. " * 3
    )
    talk(index, "gym", "Any tips for the gym?", long, "My locker code is 4521", long, "Ok", long)
    assert found(index, "locker code", 1) == [("gym", 2)]


def test_the_last_turn_is_taken_back_without_rewriting_the_index(index):
    thread = talk(index, "t", "first", "one", "second", "two")
    talk(index, "other", "third")
    while Recall(index, thread.id).catch_up_a_little():
        pass
    parts = index.database.execute("SELECT * FROM keywords_data")
    Threads(index.database).undo(thread)
    index.database.scrub()
    assert index.database.execute("SELECT * FROM keywords_data") == parts
    assert index.database.execute("SELECT terms FROM keywords") == [
        ("first",),
        ("one",),
        ("third",),
    ]


def test_a_deletion_that_was_cut_short_is_scrubbed_by_the_next(index):
    database = index.database
    put(database, "fact", "1", [(0, "", "zqxjkvw")])
    database.unindex("fact", "1")
    database.close()
    assert b"zqxjkvw" in database.path.read_bytes()
    database.scrub()
    assert b"zqxjkvw" not in database.path.read_bytes()


def test_many_messages_are_found_and_forgotten_in_tables_of_their_own(index, monkeypatch):
    monkeypatch.setattr(keywords, "MANY_PASSAGES", 10)
    database = index.database
    put(database, "fact", "1", [(0, "", "kept")])
    threads = [talk(index, f"t{n}", f"zqx{n}jkvw", "Noted.") for n in range(12)]
    assert [found(index, f"zqx{n}jkvw", 1) for n in range(12)] == [[(t.name, 0)] for t in threads]
    assert database.execute("SELECT terms FROM keywords") == [("kept",)]

    def contents():
        return [database.execute(f"SELECT * FROM {part}_data") for part in keywords.PARTS]

    for number in (0, 11):  # indexed after the move, and before it
        before = contents()
        Threads(database).delete(threads[number])
        database.scrub()
        assert sum(old != new for old, new in zip(before, contents(), strict=True)) == 1
        assert f"{number}jkvw".encode() not in database.path.read_bytes().replace(b"10j", b"")


def test_an_earlier_format_with_many_messages_is_split_as_it_opens(index, monkeypatch):
    monkeypatch.setattr(keywords, "MANY_PASSAGES", 1)
    with closing(sqlite3.connect(index.database.path)) as old:
        old.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    assert keywords.tables(index.database.execute, "thread") == keywords.PARTS
    assert found(index, "tulips", 1) == [("garden", 0)]
