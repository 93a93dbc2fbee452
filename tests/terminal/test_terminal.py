"""The conversation in a real pseudo-terminal."""

import base64
import re
import sys

import pytest

from tests.conftest import not_preloaded, wait_for
from tests.servers import Say, call


@not_preloaded
def test_a_conversation_from_the_opening_line_to_ctrl_d(terminal, provider):
    provider.says("Use `List<String>` or List<String>, **not** [red]x[/x] \x1b[2J.")
    screen = terminal("chat", "--thread", "t").say("hi").type("\x04")
    assert screen.exit_code() == 0
    assert re.match(r"chat · scripted on 127.0.0.1:\d+ · thread t", screen.lines[0])
    assert screen.lines[1:] == [
        "",
        "query: hi",
        "answer: Use List<String> or List<String>, not [red]x[/x] [2J.",
        "",
        "query:",
        "Resume with: chatbot chat --thread t",
    ]


def test_a_tall_code_block_is_in_the_scrollback_once_and_unpadded(terminal, provider):
    code = [f"value_{n} = {n}" for n in range(500)]
    provider.says(
        Say("1. Run:\n\n   ```python\n   " + "\n   ".join(code) + "\n   ```\n", gap=0.002)
    )
    screen = terminal("basic").say("go")
    assert [line for line in screen.lines if "value_" in line] == code


def test_narrow_windows_wide_characters_and_no_color(terminal, provider):
    provider.says(Say("汉字" * 40 + " **end**\n\n```py\nx = 1\n```", chunk=5, gap=0.02))
    screen = terminal("basic", size=(21, 8), NO_COLOR="1").say("go")
    assert screen.text.count("汉") == screen.text.count("字") == 40
    assert not re.search(rb"\x1b\[[\d;]*\b(3[0-8]|9[0-7])\b[\d;]*m", screen.raw)


def test_a_reply_follows_a_resized_window(terminal, provider):
    provider.says(Say("First.\n\n" + "word " * 40, chunk=8, gap=0.05))
    screen = terminal("basic", size=(40, 24)).ready().type("go\r").sees("First.")
    screen.resize(100, 24)
    assert screen.ready().text.count("word") == 40
    assert max(map(len, screen.lines)) > 90


def test_reasoning_is_dimmed(terminal, provider):
    provider.says("<think>pondering</think>Four.")
    screen = terminal("basic").say("2+2")
    assert screen.lines[3:5] == ["pondering", "answer: Four."]
    assert b"\x1b[2mpondering" in screen.raw


def test_ctrl_c_stops_a_reply_or_a_tool_and_the_chat_goes_on(terminal, chatbot, provider, web):
    web.delay = 30
    provider.says(Say("So far", stall=30), call("search_web", query="slow"))
    screen = terminal("chat", "--thread", "t").ready()
    screen.type("one\r").sees("So far").type("\x03").ready(10)
    screen.type("two\r").sees("searching the web: slow").type("\x03").ready(10)
    assert "answer: You said: three" in screen.say("three").lines
    assert provider.requests[-1].texts("assistant")[0] == "So far"


@not_preloaded
def test_keys_typed_during_start_up_are_kept(terminal):
    assert terminal("chat").type("early bird\r").sees("answer: You said: early bird")


def test_paste_ctrl_j_and_the_editor_make_one_message_each(terminal, chatbot, provider):
    script = chatbot.write("edit.py", "import sys; open(sys.argv[1], 'a').write(' edited')")
    editor = f"{sys.executable} {script}"
    screen = terminal("chat", EDITOR=editor, VISUAL=editor)
    screen.say("\x1b[200~one\rtwo\x1b[201~").say("three\nfour").type("five\x18\x05")
    screen.sees("answer: You said: five edited")
    assert provider.requests[-1].texts("user") == ["one\ntwo", "three\nfour", "five edited"]


def test_input_history_lasts_as_long_as_its_thread(terminal, chatbot, provider):
    terminal("chat", "--thread", "t").say("about walruses").type("\x04").exit_code()
    screen = terminal("chat", "--no-save").say("unsaved").type("\x04")
    screen.exit_code()
    screen = terminal("chat").ready().type("\x12walr").sees("about walruses").type("\x07\x04")
    screen.exit_code()
    chatbot("threads", "delete", "t", "--yes")
    terminal("chat").say("\x1b[Anothing before")
    assert provider.requests[-1].last == "nothing before"


def test_resuming_shows_the_last_turns_of_the_latest_thread_held_in_a_terminal(terminal, chatbot):
    terminal("chat").say("by hand").type("\x04").exit_code()
    chatbot("chat", "by script")
    assert terminal("chat", "-c").ready().lines[2:4] == [
        "query: by hand",
        "answer: You said: by hand",
    ]


def test_completion_of_commands_threads_and_paths(terminal, chatbot, provider):
    chatbot("chat", "--thread", "garden", "roses")
    chatbot.write("notes.txt", "compost")
    screen = terminal("chat").ready().type("/resu\t").sees("/resume").type(" gar\t")
    screen.sees("/resume garden").type("\r").sees("You said: roses").ready()
    screen.type("/file not\t").sees("/file notes.txt").type("\r").sees("attached notes.txt").say(
        "read"
    )
    assert "compost" in provider.requests[-1].last and "roses" in provider.requests[-1].text


def test_a_typo_is_not_sent_but_a_path_is(terminal, provider):
    screen = terminal("chat").say("/udno").say("/etc/hosts is what?")
    assert "Did you mean /undo?" in screen.text
    assert [request.last for request in provider.requests] == ["/etc/hosts is what?"]


def test_undo_retry_fork_and_new(terminal, chatbot, provider):
    provider.says("A", "B", "C", "C again", "D", "E")
    screen = terminal("chat")
    for line in ["/rename t", "a", "b", "/undo", "c", "/retry", "/fork copy", "d", "/new", "e"]:
        screen.say(line)
    assert [text for _, text in chatbot.transcript("t")] == ["a", "A", "c", "C again"]
    assert [request.texts("user") for request in provider.requests[-2:]] == [["a", "c", "d"], ["e"]]
    assert "copy" in screen.say("/threads").lines[-4]


def test_a_retry_that_fails_or_is_stopped_keeps_the_earlier_answer(terminal, chatbot, provider):
    provider.says("A", Say("nope", status=401), Say("So far", stall=30))
    screen = terminal("chat", "--thread", "t").say("a").say("/retry")
    screen.type("/retry\r").sees("So far").type("\x03").ready().say("b")
    assert [text for _, text in chatbot.transcript("t")] == ["a", "A", "b", "You said: b"]
    assert provider.requests[-1].texts("assistant") == ["A"]


def test_edit_keeps_attachments_and_loses_nothing_if_it_fails(terminal, chatbot, provider):
    provider.says("A", Say("nope", status=401), "B")
    chatbot("chat", "--thread", "t", "-f", chatbot.write("a.txt", "compost"), "read")
    screen = terminal("chat", "--thread", "t").ready()
    screen.type("/edit\r").sees("edit: read").type("\x03").sees("stopped").say("/edit fail")
    assert "The earlier answer stays." in screen.text
    screen.type("/edit\r").until(lambda: screen.lines[-1] == "edit: read")
    screen.type(" it\r").sees("answer: B").ready()
    (_, question), (_, answer) = chatbot.transcript("t")
    assert "compost" in question and question.endswith("\n\nread it") and answer == "B"


def test_pick_a_thread_and_take_back_several_turns(terminal, chatbot):
    chatbot("chat", "--thread", "garden", stdin="Roses\nb\nc\n")
    chatbot("chat", "--thread", "money", "Taxes")
    screen = terminal("chat").ready().type("/resume\r").sees("1 of 2").type("\x1b").ready()
    screen.type("/resume\r").sees("1 of 2").type("\x1b[B").sees("2 of 2")
    screen.type("ros gar").sees("1 of 1").type("\r").sees("You said: c")
    assert "Taxes" not in screen.text and "only 3" in screen.say("/undo 4").text
    assert "Took back 2 turns, from: b" in screen.say("/undo 2").text
    assert chatbot.transcript("garden") == [("user", "Roses"), ("assistant", "You said: Roses")]


def test_the_input_wraps_between_words(terminal, provider):
    text = "some words 汉字汉字 that wander " + "x" * 25 + " on"
    screen = terminal("basic", size=(20, 24)).ready().type(text).sees("x on")
    assert screen.lines[-4:] == [
        "query: some words",
        "汉字汉字 that",
        "wander " + "x" * 13,
        "x" * 12 + " on",
    ]
    screen.type("\r").sees("answer:")
    assert provider.requests[-1].last == text


def test_model_and_system_change_mid_thread(terminal, provider):
    provider.says(call("search_web", query="q"), "Found.")
    terminal("chat").say("one").say("/model anthropic:other").say("/system Rhyme.").say("two")
    request = provider.requests[-1]
    assert request.body["model"] == "other" and request.texts("user") == ["one", "two"]
    assert request.texts("system")[0].startswith("Rhyme.")


def test_naming_another_model_does_not_yet_open_a_local_thread_to_it(terminal, chatbot, provider):
    terminal("chat", "-m", "ollama:x").say("The diary says SECRET").say("/model openai:scripted")
    provider.says(call("search_threads", query="diary"), "No.")
    chatbot("chat", "What does the diary say?")
    assert "SECRET" not in provider.requests[-1].text


def test_compact_tokens_export_and_the_rest(terminal, chatbot, provider):
    provider.says("A", "Run:\n```sh\nls\n```", "GIST")
    screen = terminal("chat", DISPLAY="", WAYLAND_DISPLAY="").say("a").say("b")
    assert "Summary: GIST" in screen.say("/compact").text
    assert "used: 200 in, 20 out" in screen.say("/tokens").text
    assert "File exists" in screen.say("/export out.md").say("/export out.md").text
    assert "## User\n\na" in (chatbot.folder / "out.md").read_text()
    assert "run_tool" in screen.say("/graph").text and "search_web" in screen.say("/tools").text
    assert "/retry" in screen.say("/help").text and "Nothing is" in screen.say("/facts").text
    if sys.platform == "linux":  # elsewhere this would overwrite the developer's clipboard
        assert b"\x1b]52;c;" + base64.b64encode(b"ls\n") in screen.say("/copy code").raw
    screen.say("c")
    assert (
        provider.requests[-1].texts("user") == ["b", "c"] and "GIST" in provider.requests[-1].text
    )
    assert screen.type("/exit\r").exit_code() == 0


@pytest.mark.parametrize("stage", ["history", "chat"])
def test_an_error_is_shown_and_can_be_retried(terminal, provider, stage):
    provider.says(Say("nope", status=401))
    screen = terminal(stage).say("hi").say("/retry")
    assert "error:" in screen.text and screen.lines[-3] == "answer: You said: hi"
    assert provider.requests[-1].texts("user") == ["hi"]


@not_preloaded
def test_closing_the_window_keeps_the_partial_text(terminal, chatbot, provider):
    provider.says(Say("So far", stall=30))
    screen = terminal("chat", "--thread", "t").ready().type("go\r").sees("So far")
    screen.child.ptyproc.fileobj.close()
    wait_for(lambda: not screen.child.isalive())
    assert chatbot.transcript("t") == [("user", "go"), ("assistant", "So far")]


def test_raw_shows_the_models_own_marks(terminal, provider):
    provider.says("# Some **marks**")
    assert "answer: # Some **marks**" in terminal("basic", "--raw").say("go").lines
