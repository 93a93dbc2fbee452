"""Text becomes passages short enough to embed whole."""

import math
import re

PASSAGE_BYTES = 1_000
TABLE = re.compile(r"(?m)^(\|.*\n\|[-:| ]+\n)((?:\|.*\n?)+)")  # its head, and its rows


def split(text: str, most_bytes: int = PASSAGE_BYTES) -> list[str]:
    """Each piece of a long table begins with the names of its columns."""
    pieces, start = [], 0
    for table in TABLE.finditer(text):
        if len(table[0].encode()) > most_bytes // 2 and len(text.encode()) > most_bytes * 1.1:
            before = _split_prose(text[start : table.start()], most_bytes)
            rows = _split_rows(table[1], table[2], most_bytes)
            if before and len(before[-1].encode()) < most_bytes // 5:  # a heading or a caption
                rows[0] = f"{before.pop()}\n\n{rows[0]}"
            pieces += before + rows
            start = table.end()
    return pieces + _split_prose(text[start:], most_bytes)


def _split_rows(head: str, rows: str, most_bytes: int) -> list[str]:
    room = max(most_bytes - len(head.encode()), len(head.encode()))
    groups = [""]
    for row in rows.splitlines():
        for piece in _split_prose(row, max(room, most_bytes)):
            if groups[-1] and len((groups[-1] + piece).encode()) > room:
                groups.append("")
            groups[-1] += f"{piece}\n"
    return [head + group.rstrip() for group in groups]


def _split_prose(text: str, most_bytes: int) -> list[str]:
    """Pieces of about equal size, cut between paragraphs or sentences where it can."""
    size = len(text.encode())
    if size <= most_bytes * 1.1:
        return [text.strip()] if text.strip() else []
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    characters = len(text) / math.ceil(size / most_bytes)
    splitter = RecursiveCharacterTextSplitter(
        # Eight words at a time before single ones, which the splitter is slow to join.
        [r"\n\n|[.!?]\s|[。！？]", r"\n", r"\s(?:\S{1,30}\s){7}", r"\s", ""],
        keep_separator="end",
        is_separator_regex=True,
        chunk_size=int(characters * 1.2),
        chunk_overlap=0,
    )
    return splitter.split_text(text)
