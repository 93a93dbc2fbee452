"""However a text is cut into chunks, the final screen is that of the whole text."""

import contextlib
import io
import itertools
from unittest import mock

import pyte
from hypothesis import given, settings
from hypothesis import strategies as st

from chatbot.terminal import screen as screen_module
from tests.pty import lines_of

SIZE = 30, 8
PIECES = [
    *("# Title", "Setext", "===", "---", "plain words that wrap around the edge of the screen"),
    *("- item", "  - nested", "1. first", "2) second", "> quote", "> > deeper", "    indented"),
    *(
        "```python",
        "```",
        "~~~",
        'x = """doc',
        "\tif a < b:",
        "| a | b |",
        "|---|--:|",
        "| 1 | 汉 |",
    ),
    *(
        "**bold",
        "text** `code`",
        "[a](http://a.test)",
        "List<String>",
        "汉字" * 12,
        "a  ",
        "",
        "",
        "",
    ),
]


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def show(chunks):
    """The screen, with its styles, after a frame for every chunk."""
    with (
        contextlib.redirect_stdout(out := FakeTerminal()),
        mock.patch.object(screen_module, "size", lambda stream: SIZE),
        mock.patch.dict("os.environ", TERM="xterm", NO_COLOR=""),
    ):
        screen = screen_module.Screen()
        screen.lead = "answer: "
        for chunk in chunks:
            screen.reply("text", chunk)
            screen._next_frame = 0
            if len(chunks) > 1:
                screen.frame()
        screen.end_reply()
    seen = pyte.HistoryScreen(*SIZE, history=10_000)
    pyte.Stream(seen).feed(out.getvalue().replace("\n", "\r\n"))
    rows = [*seen.history.top, *(seen.buffer[y] for y in range(seen.lines))]
    return lines_of(seen), [
        cell for row in rows for _, cell in sorted(row.items()) if cell.data.strip()
    ]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14), st.data())
def test_chunks_make_no_difference(lines, data):
    text = "\n".join(lines)
    edges = [0, *sorted(data.draw(st.sets(st.integers(0, len(text)), min_size=1))), len(text)]
    assert show([text[a:b] for a, b in itertools.pairwise(edges)]) == show([text])


def test_a_link_definition_stays_visible():
    assert show(["See [1].\n\n[1]: http://a.test"])[0][-1] == "[1]: http://a.test"


def test_what_each_kind_of_block_looks_like():
    text = "Hi [x](http://a.test)\n\n- a\n  1. b\n\n> c\n\n| k | n |\n|---|--:|\n| tide | 12 |\n"
    assert show([text])[0] == [
        *("answer: Hi x (http://a.test)", "", "• a", "  1. b", "", "▌ c", ""),
        *("k       n", "─────────", "tide   12"),
    ]
