"""A document's text in sections, each with the place where it stands."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import pairwise

from chatbot.readers.markup import header_row, table
from chatbot.readers.splitting import PASSAGE_BYTES, split

# Below the size of a passage, so that the index does not cut it again and blur its lines.
LINES_BYTES = PASSAGE_BYTES * 9 // 10


@dataclass(frozen=True)
class Section:
    place: str  # "page 3", "slide 2", "sheet Orders", "lines 5-9", a heading, or nothing
    text: str

    @property
    def is_labelled(self) -> bool:
        """Whether its place is a label of ours, not a heading in its text."""
        return bool(re.fullmatch(r"(page|slide|cell|lines) [\d-]+|sheet .+", self.place))

    @property
    def title(self) -> str:
        """Its heading, or else its first line."""
        heading = "" if self.is_labelled else self.place
        return heading or self.text.lstrip().partition("\n")[0]


def as_text(sections: list[Section]) -> str:
    return "\n\n".join(
        f"[{s.place}]\n{s.text}" if s.is_labelled else s.text.strip("\n") for s in sections
    )


def by_heading(markdown: str) -> list[Section]:
    from markdown_it import MarkdownIt

    # Front matter's closing dashes would make a heading of it. As a blank, it joins the first one.
    blanked = re.sub(r"(?s)\A--- *\n\w+:.*?\n--- *\n", lambda m: "\n" * m[0].count("\n"), markdown)
    tokens = MarkdownIt().disable("inline").parse(blanked)
    lines, blanked_lines = markdown.split("\n"), blanked.split("\n")
    sections, start, place, bare_until = [], 0, "", 0
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            # A heading with nothing under it stays with the next one.
            if "".join(blanked_lines[bare_until : token.map[0]]).strip():
                sections.append(Section(place, "\n".join(lines[start : token.map[0]])))
                start = token.map[0]
            place, bare_until = " ".join(tokens[number + 1].content.split())[:200], token.map[1]
    return [*sections, Section(place, "\n".join(lines[start:]))]


def by_lines(text: str) -> list[Section]:
    if len(pieces := split(text, LINES_BYTES)) < 2:
        return [Section("", text)]
    sections, offset, line = [], 0, 1
    for piece in pieces:
        start = text.index(piece, offset)
        first = line + text.count("\n", offset, start)
        offset, line = start + len(piece), first + piece.count("\n")
        sections.append(Section(f"lines {first}-{line}", piece))
    return sections


def by_rows(text: str) -> list[Section]:
    """A CSV file as short tables, each under the names of the columns."""
    head = text[:5_000].split("\n")[:20]
    delimiter = max("\t;|,", key=lambda mark: sum(mark in line for line in head))
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    body = header_row(rows) + 1
    cuts, size = [0], 0
    for number, row in enumerate(rows[body:], body):
        size += len(" | ".join(row).encode()) + 5
        if size > LINES_BYTES * 2 // 3 and number + 1 < len(rows):
            cuts.append(number + 1)
            size = 0
    return [
        Section(f"lines {ends[a] + 1}-{ends[b]}", table([rows[body - 1]] * bool(a) + rows[a:b]))
        for a, b in pairwise([*cuts, len(rows)])
    ]
