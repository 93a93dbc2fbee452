"""Folders, patterns, @path, !command and `chatbot shell`."""

import pytest

from chatbot.errors import ChatbotError
from chatbot.readers.attachments import attached
from chatbot.readers.gathering import mentioned


@pytest.fixture
def project(chatbot, monkeypatch):
    for name in (
        "a.py",
        "sub/b.py",
        "notes.txt",
        "build/c.py",
        ".hidden.py",
        "prod.env",
        "a b.txt",
    ):
        chatbot.write(f"src/{name}", f"text of {name}")
    chatbot.write("src/.gitignore", "build/")
    monkeypatch.chdir(chatbot.folder)


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("src", ["a b.txt", "a.py", "notes.txt", "sub/b.py"]),
        ("src/*.py", ["a.py"]),
        ("**/*.py", ["a.py", "sub/b.py"]),
    ],
)
def test_ignored_hidden_and_credential_files_stay_out(chatbot, provider, project, source, names):
    notes = chatbot("-f", source, "Read").stderr
    assert [name for name, _ in attached(provider.requests[0].last)] == [f"src/{n}" for n in names]
    assert f"attached {source} ({len(names)} file" in notes and " tokens)" in notes


def test_a_pattern_that_matches_nothing_is_an_error(chatbot, provider, project):
    assert "no file to attach" in chatbot("-f", "*.rs", "Read", code=1).stderr
    assert not provider.requests


def test_only_a_path_that_exists_is_a_mention(project):
    text = 'Is @src/a.py, (@src/sub) or @"src/a b.txt" ok? Ask @sam, me@src or @. ```@src```'
    assert mentioned(text) == ["src/a.py", "src/sub", "src/a b.txt"]
    with pytest.raises(ChatbotError, match="may hold keys"):
        mentioned("see @src/prod.env")


def test_a_mention_is_completed_and_a_commands_output_attached(provider, terminal, project):
    screen = terminal("chat").say("!echo one; exit 4")
    assert "one\n[exit code 4]" in screen.text and not provider.requests
    screen.type("Read @src/no\t").sees("@src/notes.txt").type("\r").sees("You said")
    assert attached(provider.requests[0].last) == [
        ("!echo one; exit 4", "one\n[exit code 4]"),
        ("src/notes.txt", "text of notes.txt"),
    ]


def test_outside_a_terminal_a_command_is_only_printed(chatbot, provider):
    provider.says("Try this:\n```sh\n$ touch made\n```")
    assert chatbot("shell", "make it", stdin="r\n", SHELL="/bin/fish").stdout == "touch made\n"
    assert "for fish on " in provider.requests[0].text and not (chatbot.folder / "made").exists()


def test_a_command_is_explained_edited_and_run_only_at_its_key(chatbot, provider, terminal):
    provider.says("`touch one`", "It makes a file.")
    screen = terminal("shell", "make it").type("r\r")

    def press(key, times_asked):
        screen.until(lambda: screen.text.count("[c]ancel:") == times_asked).type(key)

    press("\rx", 1), press("e", 2)
    screen.sees("$ touch one").type("-more; exit 7\r")
    assert "It makes a file." in screen.text and not list(chatbot.folder.glob("one*"))
    press("r", 3)
    assert screen.exit_code() == 7 and (chatbot.folder / "one-more").exists()
