"""The screen drops nothing that a model meant, however the text is cut into chunks."""

import contextlib
import io
import itertools
import re
import unicodedata
from unittest import mock

import pyte
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatbot.stages.research.article import compose
from chatbot.terminal import screen as screen_module
from chatbot.terminal.clipboard import last_code
from tests.pty import lines_of

SIZE = 30, 8
PIECES = [
    *("\\[", "\\]", "$$", "ls -l \\", "# note", "> out.txt", "```md", "http://a.test/" + "x" * 40),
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


def written(chunks, lead="", raw=False, kind="text"):
    """What a terminal is sent, with a frame for every chunk."""
    with (
        contextlib.redirect_stdout(out := FakeTerminal()),
        mock.patch.object(screen_module, "size", lambda stream: SIZE),
        mock.patch.dict("os.environ", TERM="xterm", NO_COLOR=""),
    ):
        screen = screen_module.Screen()
        screen.lead, screen.raw = lead, raw
        for chunk in chunks:
            screen.reply(kind, chunk)
            screen._next_frame = 0
            if len(chunks) > 1:
                screen.frame()
        screen.end_reply()
    return out.getvalue()


def copied(text):
    """What selecting the answer gives: a line that the terminal folds is still one line."""
    return re.sub(r"\x1b\[[\d;]*m", "", written([text])).removesuffix("\n")


def show(chunks):
    """The screen, with its styles."""
    seen = pyte.HistoryScreen(*SIZE, history=10_000)
    pyte.Stream(seen).feed(written(chunks, "answer: ").replace("\n", "\r\n"))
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


NAMES = st.sampled_from(["a", "src", "old", "x1", "my_file"])
SHAPES = r"""@ *.@ @* *@* **/*.@ **/@/** __@__.py _@_ ~/@ ~~ \; {} "\.@$" '^\(@\)\1' \\@\share\*
    C:\@\_@ $@ $@/$@ ${@} `@` @[0](@) ?@=1&copy=2 &amp; <@> 2*3*4 * | > \[@\] "**@**" $$"""
WORDS = st.builds(str.replace, st.sampled_from(SHAPES.split()), st.just("@"), NAMES)
PROGRAMS = st.sampled_from(["ls -l", "grep -r", "rsync -a", "docker run --rm", "./build -j"])
COMMANDS = st.builds(lambda p, words: " ".join([p, *words]), PROGRAMS, st.lists(WORDS, max_size=9))


@given(COMMANDS, st.sampled_from(["@", "Run:\n@\nDone.", "- @", "1. Run:\n\n   @", "# Note\n@"]))
def test_a_command_can_be_copied_as_it_was_written(command, place):
    assert command in copied(place.replace("@", command))


@given(COMMANDS)
def test_a_command_in_backticks_stays_on_one_line(command):
    assert command in copied(f"For this you should run `` {command} `` and then wait.")


@given(
    COMMANDS, st.lists(st.sampled_from(["- x", "> out", "* y", "+ 1", "# z", "---"]), min_size=1)
)
def test_a_continued_command_keeps_its_lines(command, lines):
    text = " \\\n  ".join([command, *lines])
    assert copied(text) == text


def combinations(parts):
    """Pairs of a formula and the same calculation in Python."""
    forms = [
        ("{0} + {1}", "{0} + {1}"),
        ("({0}) - ({1})", "({0}) - ({1})"),
        (r"\left({0}\right) \cdot ({1})", "({0}) * ({1})"),
        (r"\frac{{{0}}}{{{1}}}", "({0}) / ({1})"),
        (r"a/\frac{{{0}}}{{{1}}}", "a / (({0}) / ({1}))"),
        ("({0})^{{12}}", "({0}) ** 12"),
        ("a^{{b + 1}}", "a ** (b + 1)"),
    ]
    return st.builds(
        lambda form, x, y: (form[0].format(x[0], y[0]), form[1].format(x[1], y[1])),
        *(st.sampled_from(forms), parts, parts),
    )


LEAVES = st.sampled_from([("a", "a"), ("b", "b"), ("17", "17"), (r"\pi", "π")])
FORMULAS = st.recursive(LEAVES, combinations, max_leaves=5)
DELIMITERS = st.sampled_from(["$@$", "$$@$$", r"\(@\)", r"\[ @ \]", "\\[\n@\n\\]", "$$\n@\n$$"])


def value(calculation):
    try:
        return eval(calculation, {"a": 1.25, "b": 2.5, "π": 3.14})
    except ArithmeticError:
        return None


@given(FORMULAS, DELIMITERS)
def test_a_formula_in_unicode_has_the_same_value(formula, delimiters):
    shown = copied(delimiters.replace("@", formula[0])).replace("·", "*")
    lowered = re.sub("[¹²⁺ᵇ]+", lambda m: f"**({unicodedata.normalize('NFKC', m[0])})", shown)
    assert value(lowered) == pytest.approx(value(formula[1]))


@given(FORMULAS, DELIMITERS, st.sampled_from([r"\odd{a}*b*c", "x^10", r"2\frac12", r"a \\ b", "{"]))
def test_any_other_formula_is_shown_as_written(formula, delimiters, odd):
    text = delimiters.replace("@", f"{formula[0]} + {odd}")
    assert copied(text) == text


@pytest.mark.parametrize(
    "text",
    [
        r'Use find . -exec ls {} \; and grep "\.py$" here.',
        "See __init__ and __main__.py, or _a and b.",
        "So 2*3*4 = 24, 2**3**4, a * b * c and 长*宽*高 = 24.",
        "Try *.py *.js, **/build/**, *args, **kwargs, or rm *old* now.",
        "It is $5 and $10, $5-$10, or $HOME/$USER.",
        r"Match \[INFO\] or 's/\(a\)/b/' in \\host\share.",
        "Call arr[i](x) with ~/a ~/b, &amp; and <br>.",
        "Set today=`date` first.",
        *("* * * * * backup", ">>> 1 + 1", "> out.txt", "3) a\n3) b\n7) c"),
        "# Install\npip install x\n# Run\nx",
        "def f():\n    a\n\n    b",
        "@@ -1 +1 @@\n- a\n- b\n+ c",
        "````\n```py\nx\n```\n````",
        "```markdown\n```py\nx\n```\ntext\n```",
    ],
)
def test_what_only_resembles_markup_is_shown(text):
    assert copied(text).split() == text.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**提示：**请看*这个*字", "<1>提示：</>请看<3>这个</>字"),
        ("A **b** *c* _d_ ~~e~~", "A <1>b</> <3>c</> <3>d</> <9>e</>"),
        ("**a *b*** ***c** d*", "<1>a </><1;3>b</> <1;3>c</><3> d</>"),
        ("**__init__.py**: **2*3**", "<1>__init__.py</>: <1>2*3</>"),
        ("# tides\n\nText", "<1;4>tides</>\n\nText"),
    ],
)
def test_emphasis_is_drawn(text, expected):
    assert (
        re.sub(r"\x1b\[([\d;]+)m", r"<\1>", written([text])).replace("<0>", "</>")
        == expected + "\n"
    )


def test_formulas_are_shown_in_unicode():
    assert copied(r"\(S = \{1, 2\}\), $x_1 \in \mathbb{R}$") == "S = {1, 2}, x₁ ∈ ℝ"
    assert copied("So:\n\\[\n\\sqrt{a+b}\n- c\n\\]") == "So:\n√(a+b) - c"


def test_a_table_keeps_every_cell():
    text = "| a | b |\n|-|-|\n| `ls | wc` | x<br>y |\n| `a \\| b` | $5 | $6 |"
    assert copied(text).split("\n")[2:] == ["ls | wc   x", "          y", "a | b     $5 | $6"]


@pytest.mark.parametrize("place", ["See @ now.", "- <@>", "> [It](@)", "| a |\n|-|\n| @ |"])
def test_a_long_address_is_unbroken_and_as_written(place):
    address = "https://a.test/%E2%82%AC/é/_a_/__b__?c=1&copy=" + "2" * 30
    assert address in copied(place.replace("@", address))


def test_prose_is_broken_between_words():
    text = "- The tide comes in twice a day, and goes out again."
    assert copied(text) == "• The tide comes in twice a\n  day, and goes out again."


def test_a_line_wider_than_the_window_is_seen_while_it_is_written():
    assert "END" in written(["x" * 50 + "END", "!"]).partition("\x1b[2K")[0]


@given(st.lists(WORDS, min_size=1, max_size=6))
def test_an_article_shows_its_sources_words(words):
    claim = {"text": " ".join(words) + " holds.", "url": "http://a.test", "quote": "", "passed": 1}
    source = {"url": "http://a.test", "title": "T"}
    article = compose({"claims": [claim], "sources": [source], "topic": "t", "title": "t"})
    assert claim["text"] in " ".join(copied(article["article"]).split())


def test_the_code_to_copy_is_the_block_on_the_screen():
    assert last_code("```md\n```py\nx\n```\n```\nDone.") == "```py\nx\n```\n"


def test_raw_answers_are_unrendered_but_hold_no_escape_codes():
    assert written(["# **a", "** $x^2$\x1b[2J"], raw=True) == "# **a** $x^2$[2J\n"
    assert written(["pondering"], raw=True, kind="reasoning") == ""
