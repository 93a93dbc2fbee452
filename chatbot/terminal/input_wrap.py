"""The input line breaks between words. prompt_toolkit would break it at the last column."""

import re
from bisect import bisect_right
from itertools import accumulate

from prompt_toolkit.formatted_text import StyleAndTextTuples, fragment_list_to_text
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from prompt_toolkit.layout.screen import Char
from prompt_toolkit.utils import get_cwidth

_SHOWN_AS = str.maketrans(Char.display_mappings)  # a tab is drawn as ^I
_WORD = re.compile("[^ ]+| ")


class WordWrap(Processor):
    """Fills the rest of a row with spaces, which are drawn but are no part of the message."""

    def __init__(self, indent: int) -> None:
        self.indent = indent

    def apply_transformation(self, line: TransformationInput) -> Transformation:
        text = fragment_list_to_text(line.fragments)
        gaps = _gaps(text, 0 if line.lineno else self.indent, max(1, line.width))
        starts, added = list(gaps), [0, *accumulate(gaps.values())]
        fragments: StyleAndTextTuples = []
        offset = 0
        for style, piece, *_ in line.fragments:
            done, end = 0, offset + len(piece)
            for start in starts[bisect_right(starts, offset - 1) : bisect_right(starts, end - 1)]:
                fragments += [(style, piece[done : start - offset]), ("", " " * gaps[start])]
                done = start - offset
            fragments.append((style, piece[done:]))
            offset = end
        return Transformation(fragments, lambda at: at + added[bisect_right(starts, at)])


def _gaps(text: str, column: int, width: int) -> dict[int, int]:
    """For each word that begins a row, how many columns the row before it leaves empty."""
    gaps = {}
    for word in _WORD.finditer(text):
        shown = word[0].translate(_SHOWN_AS)
        size = len(shown) if shown.isascii() else get_cwidth(shown)
        if column + size < width:  # with room for the space or the cursor after it
            column += size
        elif size < width and shown != " ":
            gaps[word.start()], column = width - column, size
        elif shown.isascii():
            column = (column + size) % width
        else:
            for size in map(get_cwidth, shown):  # a wide character is not cut in two
                column = size if column + size > width else column + size
    return gaps
