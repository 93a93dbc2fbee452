"""A Markdown table as columns, or as one record a row where columns would cut a word."""

import re
from itertools import zip_longest

from markdown_it.tree import SyntaxTreeNode as Node
from rich.align import AlignMethod
from rich.text import Text

from chatbot.terminal.markdown.inline import CODE_SPAN, FORMULA, inline
from chatbot.terminal.markdown.wrap import narrowest, wrap

GAP = "   "
ALIGNMENTS: dict[str, AlignMethod] = {"text-align:right": "right", "text-align:center": "center"}
# A formula's own bars have no space around them; else two cells' dollars would make a formula.
_BORDER = re.compile(rf"{CODE_SPAN}|(?![$][^$]*\s\|\s){FORMULA}|\\\||(?P<border>\|)")


def table(node: Node, width: int) -> list[Text]:
    row_nodes = [row for part in node.children for row in part.children]
    aligns = [ALIGNMENTS.get(str(c.attrs.get("style")), "left") for c in row_nodes[0].children]
    head, *rows = [_cells(row.meta["line"], len(aligns)) for row in row_nodes]
    for cell in head:
        cell.stylize("bold")
    widths = _widths(list(zip(head, *rows, strict=True)), width - len(GAP) * (len(head) - 1))
    if not widths:
        return _records(head, rows, width)
    rule = Text("─" * (sum(widths) + len(GAP) * (len(head) - 1)))
    body = [line for row in rows for line in _row(row, widths, aligns)]
    return [*_row(head, widths, aligns), rule, *body]


def _cells(line: str, count: int) -> list[Text]:
    """Surplus cells stay in the last one, with their pipes."""
    line = re.sub(r"^\||(?<!\\)\|$", "", line)
    borders = [found.start() for found in _BORDER.finditer(line) if found["border"]][: count - 1]
    cells = [line[a + 1 : b] for a, b in zip([-1, *borders], [*borders, None], strict=True)]
    cells += [""] * (count - len(cells))
    return [inline(_unescaped(cell.strip()), in_table=True) for cell in cells]


def _unescaped(cell: str) -> str:
    return _BORDER.sub(lambda m: m[0] if m["formula"] else m[0].replace("\\|", "|"), cell)


def _widths(columns: list[tuple[Text, ...]], room: int) -> list[int] | None:
    widths = [
        max(line.cell_len for cell in column for line in cell.split("\n", allow_blank=True))
        for column in columns
    ]
    if sum(widths) <= room:
        return widths
    widest, widths = widths, [max(map(narrowest, column)) for column in columns]
    if sum(widths) > room:
        return None
    while sum(widths) < room:
        cramped = [number for number, width in enumerate(widths) if width < widest[number]]
        widths[min(cramped, key=widths.__getitem__)] += 1
    return widths


def _row(cells: list[Text], widths: list[int], aligns: list[AlignMethod]) -> list[Text]:
    lines = []
    for parts in zip_longest(*map(wrap, cells, widths, strict=True)):
        padded = [part or Text() for part in parts]
        for part, align, width in zip(padded, aligns, widths, strict=True):
            spare = max(0, width - part.cell_len)
            part.pad_left({"left": 0, "center": spare // 2, "right": spare}[align])
            part.pad_right(max(0, width - part.cell_len))
        lines.append(Text(GAP).join(padded))
    return lines


def _records(head: list[Text], rows: list[list[Text]], width: int) -> list[Text]:
    if not rows:
        return [line for name in head for line in wrap(name, width)]
    lines: list[Text] = []
    for row in rows:
        lines += [Text()] if lines else []
        for name, cell in zip(head, row, strict=True):
            lines += wrap(cell, width, Text.assemble(name, ": ") if name else None)
    return lines
