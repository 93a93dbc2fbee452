"""Breaking prose into lines, but never within what a user may copy.

An address or a command that is wider than the window is left for the terminal to fold, which
then copies it as one line.
"""

import re
from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from chatbot.terminal.markdown.code_or_prose import is_command, may_be_code
from chatbot.terminal.markdown.inline import CODE, WHOLE
from chatbot.text import URL

_WIDE = "\u3040-\u30ff\u3400-\u9fff"  # scripts that may be broken between any two letters
_WORD = re.compile(rf"(?<!\S)\S*[/\\]\S*|[{_WIDE}][^\w\s]*|[^\s{_WIDE}]+")
_SENTENCE = re.compile(r"\S.*?(?:\w[.!?](?= [A-Z\[])|[。！？]|$)")


def wrap(text: Text, width: int, lead: Text | None = None) -> list[Text]:
    lines: list[Text] = []
    for line in text.split("\n", allow_blank=True):
        lead = Text() if lines else lead or Text()
        if len(lead) + line.cell_len <= width:
            parts = [line]
        else:
            parts = list(line.divide(_breaks(line, width, len(lead))))
        for part in parts:
            part.rstrip()
        lines += [Text.assemble(lead, parts[0]) if lead else parts[0], *parts[1:]]
    return lines


def narrowest(text: Text) -> int:
    """The least width to which a text can be wrapped."""
    lines = text.split("\n", allow_blank=True)
    return max((cell_len(line.plain[a:b]) for line in lines for a, b in _units(line)), default=0)


def _breaks(line: Text, width: int, used: int) -> Iterator[int]:
    plain, done = line.plain, 0
    for start, end in _units(line):
        size = cell_len(plain[start:end])
        used += cell_len(plain[done:start])
        if used + size > width and size <= width and (done or not start):
            yield start
            used = 0
        used, done = used + size, end


def _units(line: Text) -> list[tuple[int, int]]:
    """Where each stretch that must stay on one line starts and ends."""
    plain = line.plain
    whole = [(span.start, span.end) for span in line.spans if span.style in (CODE, WHOLE)]
    letters = list(plain)
    for start, end in whole:  # code and addresses say nothing about the sentence around them
        letters[start:end] = "X" * (end - start)
    prose = URL.sub(lambda url: "X" * len(url[0]), "".join(letters))
    if is_command(prose):
        return [(0, len(plain))]
    whole += [found.span() for found in _SENTENCE.finditer(prose) if may_be_code(found[0])]
    units: list[tuple[int, int]] = []
    for start, end in sorted([*whole, *(word.span() for word in _WORD.finditer(prose))]):
        if units and start < units[-1][1]:
            units[-1] = units[-1][0], max(end, units[-1][1])
        else:
            units.append((start, end))
    return units
