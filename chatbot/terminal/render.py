"""A Markdown block becomes lines for a terminal.

Rich's own Markdown pads lines, indents code inside lists and drops `List<String>` as HTML. Here
code always starts at the left edge and is never wrapped, so that what is copied runs.
"""

from markdown_it.tree import SyntaxTreeNode as Node
from rich import box
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from chatbot.text import printable

INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
ALIGNMENTS = {"text-align:right": "right", "text-align:center": "center"}


class Code(Text):
    """A line that takes no indent."""


def block(node: Node, console: Console, width: int, lead: Text | None = None) -> list[Text]:
    """`lead` goes before the block: on a paragraph's first line, else on a line of its own."""
    width = max(width, 8)
    if node.type == "paragraph":
        return _wrap(Text.assemble(lead or "", _inline(node)), console, width)
    if lead:
        return [lead, *block(node, console, width)]
    match node.type:
        case "heading":
            style = "bold underline" if node.tag == "h1" else "bold"
            return _wrap(Text.assemble(_inline(node), style=style), console, width)
        case "fence" | "code_block":
            return _code(node)
        case "blockquote":
            bar = Text("▌ ", "dim")
            return _indent(_blocks(node, console, width - 2), bar, bar)
        case "bullet_list" | "ordered_list":
            return _list(node, console, width)
        case "table":
            return _table(node, console, width)
        case _:
            return [Text("─" * min(width, 40), "dim")]


def _blocks(parent: Node, console: Console, width: int, tight: bool = False) -> list[Text]:
    lines: list[Text] = []
    for child in parent.children:
        lines += [Text()] if lines and not tight else []
        lines += block(child, console, width)
    return lines


def _list(node: Node, console: Console, width: int) -> list[Text]:
    tight = all(c.hidden for item in node.children for c in item.children if c.type == "paragraph")
    lines: list[Text] = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        mark = f"{number}. " if node.type == "ordered_list" else "• "
        inner = _blocks(item, console, width - len(mark), tight)
        inner = inner if inner and not isinstance(inner[0], Code) else [Text(), *inner]
        lines += [Text()] if lines and not tight else []
        lines += _indent(inner, Text(mark, "cyan"), Text(" " * len(mark)))
    return lines


def _indent(lines: list[Text], first: Text, rest: Text) -> list[Text]:
    return [
        line if isinstance(line, Code) else Text.assemble(rest if number else first, line)
        for number, line in enumerate(lines)
    ]


def _code(node: Node) -> list[Text]:
    language = printable(node.info).strip().partition(" ")[0] if node.type == "fence" else ""
    source = printable(node.content).removesuffix("\n")
    syntax = Syntax("", language or "text", theme="ansi_dark", tab_size=0)
    lines = syntax.highlight(source + "\n").split("\n", allow_blank=True)[: source.count("\n") + 1]
    body = [Code(line.plain, spans=line.spans) for line in lines]
    return [Code(f"```{language}", "dim"), *body, Code("```", "dim")]


def _table(node: Node, console: Console, width: int) -> list[Text]:
    head, *rows = [row.children for part in node.children for row in part.children]
    if width < 6 * len(head):  # columns would be squeezed to nothing
        joined = [Text(" │ ").join(_inline(cell) for cell in row) for row in [head, *rows]]
        return [line for row in joined for line in _wrap(row, console, width)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for cell in head:
        align = ALIGNMENTS.get(str(cell.attrs.get("style")), "left")
        table.add_column(_inline(cell), justify=align, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(_inline, row))
    lines = console.render_lines(table, console.options.update_width(width), pad=False)
    return [Text.assemble(*((part.text, part.style or "") for part in line)) for line in lines]


def _inline(node: Node) -> Text:
    if node.type in ("softbreak", "hardbreak"):
        return Text("\n")
    if node.type in ("text", "code_inline"):
        return Text.assemble((printable(node.content), "cyan" if node.type != "text" else ""))
    text = Text().join(map(_inline, node.children))
    text.stylize(INLINE_STYLES.get(node.type, ""))
    # The address is written out: a link's text could pass itself off as another one.
    target = printable(str(node.attrs.get("href") or node.attrs.get("src") or ""))
    if target and node.markup != "autolink" and target != text.plain:
        text.append(f" ({target})", "dim")
    return text


def _wrap(text: Text, console: Console, width: int) -> list[Text]:
    return list(text.wrap(console, width, overflow="fold"))
