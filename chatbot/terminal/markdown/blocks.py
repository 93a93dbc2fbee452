"""Markdown's blocks, read so that a line of a command or a formula does not start one.

Finished blocks are printed and forgotten. So no rule here looks back past its own block, and
whether a line ends a block never depends on the lines after it.
"""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt, rules_block
from markdown_it.parser_block import RuleFuncBlockType as Rule
from markdown_it.rules_block import StateBlock
from markdown_it.tree import SyntaxTreeNode as Node

from chatbot.terminal.markdown.code_or_prose import is_command, may_be_code

_FORMULA_EDGE = re.compile(r"\$\$|^\\\[|\\\[$|\\\]|\\begin\{|\\end\{")
_SCHEDULE = re.compile(r"(?:[*\d][*\d/,-]* +){4}\S")  # cron's `* * * * *`
_FENCE = re.compile(r"(`{3,}|~{3,})\s*([\w+#-]*)")


def parse(source: str) -> list[Node]:
    """The text within a block is left as written."""
    return Node(_PARSER.parse(source)).children


def _line(state: StateBlock, number: int) -> str:
    if number >= state.lineMax:
        return ""
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _paragraph(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    first = _line(state, start)
    underlined = re.fullmatch("={3,}|-{3,}", _line(state, start + 1))
    is_title = underlined and not (may_be_code(first) or ":" in first or first == "$$")
    if is_title and 0 <= state.sCount[start + 1] - state.blkIndent < 4 and start + 1 < end:
        return rules_block.lheading(state, start, end, silent)
    parent, state.parentType = state.parentType, "paragraph"
    state.line = _paragraph_end(state, start)
    state.parentType = parent
    state.push("paragraph_open", "p", 1).map = [start, state.line]
    text = state.getLines(start, state.line, state.blkIndent, False)
    state.push("inline", "", 0).content = text.strip(" \t")
    state.push("paragraph_close", "p", -1)
    return True


def _paragraph_end(state: StateBlock, start: int) -> int:
    last, in_formula, in_diff = start, False, False
    while True:
        in_diff = in_diff or _line(state, last).startswith("@@ ")
        for edge in _FORMULA_EDGE.findall(_line(state, last)):
            in_formula = not in_formula if edge == "$$" else edge in ("\\[", "\\begin{")
        following = state.skipEmptyLines(last + 1)
        if following >= state.lineMax:
            return last + 1
        if following > last + 1:
            # The indented body of a function goes on after an empty line.
            goes_on = state.is_code_block(last) and state.is_code_block(following)
        else:
            goes_on = _continues(state, following, in_formula or in_diff)
        if not goes_on:
            return last + 1
        last = following


def _continues(state: StateBlock, number: int, verbatim: bool) -> bool:
    if state.is_code_block(number) or state.sCount[number] < 0:  # negative: a quote's lazy line
        return True
    previous, line = _line(state, number - 1), _line(state, number)
    if _FENCE.match(line):
        return not rules_block.fence(state, number, state.lineMax, True)
    if verbatim:
        return True
    if state.sCount[number] >= state.blkIndent:
        if previous.endswith(" \\"):
            return True
        if line.startswith(("# ", ">")) and (may_be_code(previous) or previous.startswith("# ")):
            return True
    starts = state.md.block.ruler.getRules("paragraph")
    return not any(rule(state, number, state.lineMax, True) for rule in starts)


def _heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    line, below = _line(state, start), _line(state, start + 1)
    if not line.strip("#"):
        return False
    if line.startswith("# ") and not silent:
        is_prose = re.match(r"##|[-*+|>]|\d+[.)] |```|[^#a-z].*[.!?:。：]\W*$", below)
        if is_command(line[2:]) or (below and (not is_prose or is_command(below))):
            return False  # a comment
    return rules_block.heading(state, start, end, silent)


def _is_redirection(line: str) -> bool:
    """Or a prompt, as in `>>> 1 + 1`, or a comparison, as in `>= 3`."""
    if not line.startswith(">"):
        return False
    target = line[2:]
    return line[1:2].strip() != "" or bool(re.match(r"[a-z~./$]", target) and may_be_code(target))


def _unless(is_text: Callable[[str], object], rule: Rule) -> Rule:
    return lambda state, start, end, silent: (
        not is_text(_line(state, start)) and rule(state, start, end, silent)
    )


def _fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Models put fences into a `markdown` fence without making the outer one longer."""
    opening = _FENCE.fullmatch(_line(state, start))
    if silent or not opening or opening[2] not in ("markdown", "md"):
        return rules_block.fence(state, start, end, silent)
    inner_ends, inside = [], False
    for number in range(start + 1, end):
        fence = _FENCE.fullmatch(_line(state, number))
        if not fence or not fence[1].startswith(opening[1]):
            continue
        if not (fence[2] or inside):
            break
        inside = bool(fence[2])
        inner_ends += [] if inside else [number]
    for number in inner_ends:
        state.sCount[number] += 4  # a line that is indented so far closes no fence
    found = rules_block.fence(state, start, end, silent)
    for number in inner_ends:
        state.sCount[number] -= 4
    return found


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Each row keeps its line, since the library cuts code at a pipe and drops surplus cells."""
    known = len(state.tokens)
    found = rules_block.table(state, start, end, silent)
    for token in state.tokens[known:]:
        if token.type == "tr_open" and token.map:
            token.meta["line"] = _line(state, token.map[0])
    return found


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable("table")
    # A reference's definition would be hidden, although the text that uses it is printed already.
    parser.disable(["reference", "lheading", "inline", "text_join"])
    ends = ["paragraph", "blockquote", "list"]  # the blocks that a rule may cut short
    replace = parser.block.ruler.at
    replace("table", _table, {"alt": ends[:1]})
    replace("fence", _fence, {"alt": ends})
    replace("blockquote", _unless(_is_redirection, rules_block.blockquote), {"alt": ends})
    replace("hr", _unless(_SCHEDULE.match, rules_block.hr), {"alt": ends})
    replace("list", _unless(_SCHEDULE.match, rules_block.list_block), {"alt": ends[:2]})
    replace("heading", _heading, {"alt": ends[:2]})
    replace("paragraph", _paragraph)
    return parser


_PARSER = _parser()


def code_blocks(markdown: str) -> list[str]:
    nodes = [node for block in parse(markdown) for node in block.walk()]
    return [node.content for node in nodes if node.type in ("fence", "code_block")]


def first_code(markdown: str) -> str:
    """The first code block, or the whole text if it has none."""
    return next(iter(code_blocks(markdown)), markdown)
