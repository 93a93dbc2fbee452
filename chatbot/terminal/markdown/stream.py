"""Markdown that arrives in pieces: finished blocks are rendered once, the open one anew."""

from itertools import accumulate

from markdown_it.tree import SyntaxTreeNode as Node
from rich.cells import chop_cells
from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from chatbot.terminal.markdown import render
from chatbot.terminal.markdown.blocks import parse

Line = tuple[str, int]  # with its escape codes, and the columns it takes


class MarkdownStream:
    def __init__(self, console: Console, lead: str = "", style: str = "") -> None:
        self._console = console
        self._lead = Text(lead, "bold green") if lead else None
        self._style = style
        self._pending = ""
        self._started = False

    def feed(self, text: str) -> None:
        self._pending += text

    def finished(self, last: bool = False) -> str:
        """The blocks that no later text can change. Each is returned once."""
        source = self._pending if last else self._pending[: self._pending.rfind("\n") + 1]
        blocks = parse(source) if last else parse(source)[:-1]
        if not blocks:
            return ""
        self._pending = "" if last else self._pending.split("\n", (blocks[-1].map or (0, 0))[1])[-1]
        lines = self._lines(blocks)
        self._started = True
        return "".join(f"{self._codes(line)}\n" for line in lines)

    def preview(self, height: int) -> list[Line]:
        """The end of the open block. It must fit the screen, or it could not be erased."""
        lines = self._pending[-height * self._console.width * 2 :].split("\n")
        if len(lines) > height + 2 or len(self._pending) > height * self._console.width * 2:
            # Its first lines say what it is: a fence's language, a table's header.
            head = self._pending[:2000].lstrip("\n").split("\n")[:2]
            lines = [*head, *lines[-height:]]
        shown = self._lines(parse("\n".join(lines)))[-height:]
        rows = [row for line in shown for row in self._rows(line)][-height:]
        return [(self._codes(row), row.cell_len) for row in rows]

    def _rows(self, line: Text) -> list[Text]:
        """A line as the terminal will fold it, so that the rows to erase can be counted."""
        line.expand_tabs(8)
        if line.cell_len <= self._console.width:
            return [line]
        parts = chop_cells(line.plain, self._console.width)
        return list(line.divide(accumulate(map(len, parts[:-1]))))

    def _lines(self, blocks: list[Node]) -> list[Text]:
        lines: list[Text] = []
        for number, block in enumerate(blocks):
            first = not (self._started or number)
            lines += [] if first else [Text()]
            lines += render.block(block, self._console.width, self._lead if first else None)
        return lines

    def _codes(self, line: Text) -> str:
        line = line if isinstance(line, render.Code) else line[: len(line.plain.rstrip())]
        parts = Text.assemble(line)
        parts.stylize(self._style)
        colours = None if self._console.no_color else ColorSystem.STANDARD
        return "".join(
            part.style.render(part.text, color_system=colours) if part.style else part.text
            for part in parts.render(self._console)
        )
