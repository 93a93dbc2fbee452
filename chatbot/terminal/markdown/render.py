"""A Markdown block becomes lines for a terminal.

Rich's own Markdown pads lines, indents code inside lists and drops `List<String>` as HTML. Here
code always starts at the left edge and is never wrapped, so that what is copied runs.
"""

from markdown_it.tree import SyntaxTreeNode as Node
from rich.syntax import Syntax
from rich.text import Text

from chatbot.terminal.markdown.inline import inline
from chatbot.terminal.markdown.table import table
from chatbot.terminal.markdown.wrap import wrap


class Code(Text):
    """A line that takes no indent."""


def block(node: Node, width: int, lead: Text | None = None) -> list[Text]:
    """`lead` goes before the block: on a paragraph's first line, else on a line of its own."""
    width = max(width, 8)
    if node.type == "paragraph":
        return wrap(inline(node.children[0].content), width, lead)
    if lead:
        return [lead, *block(node, width)]
    match node.type:
        case "heading":
            style = "bold underline" if node.tag == "h1" else "bold"
            return wrap(Text.assemble(inline(node.children[0].content), style=style), width)
        case "fence" | "code_block":
            return _code(node)
        case "blockquote":
            bar = Text("▌ ", "dim")
            return _indent(_blocks(node, width - 2), bar, bar)
        case "bullet_list" | "ordered_list":
            return _list(node, width)
        case "table":
            return table(node, width)
        case _:
            return [Text("─" * min(width, 40), "dim")]


def _blocks(parent: Node, width: int, tight: bool = False) -> list[Text]:
    lines: list[Text] = []
    for child in parent.children:
        lines += [Text()] if lines and not tight else []
        lines += block(child, width)
    return lines


def _list(node: Node, width: int) -> list[Text]:
    tight = all(c.hidden for item in node.children for c in item.children if c.type == "paragraph")
    lines: list[Text] = []
    for item in node.children:
        # A plus stays, since it may be a sum's or a diff's.
        mark = "• " if item.markup in "-*" else f"{item.info}{item.markup} "
        inner = _blocks(item, width - len(mark), tight)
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
    fence, label = node.markup or "```", node.info.strip()
    language = label.partition(" ")[0]
    source = node.content.removesuffix("\n")
    syntax = Syntax("", language or "text", theme="ansi_dark", tab_size=0)
    lines = syntax.highlight(source + "\n").split("\n", allow_blank=True)[: source.count("\n") + 1]
    body = [Code(line.plain, spans=line.spans) for line in lines]
    return [Code(fence + label, "dim"), *body, Code(fence, "dim")]
