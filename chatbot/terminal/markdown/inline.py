"""The text within a block. A mark is hidden only where it clearly is markup.

CommonMark reads `__init__`, `2*3*4`, `\\;` and `&copy;` as markup. Here backslashes and entities
are always shown, and the other marks count only at the edges of words.
"""

import re
from itertools import accumulate

from rich.cells import cell_len
from rich.text import Text

from chatbot.terminal.markdown.code_or_prose import is_command, takes_argument
from chatbot.terminal.markdown.latex import to_unicode

CODE = "cyan"
WHOLE = "none"  # looks like any text, but is not broken between lines
CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`)(?P<code>[^\n]+?)(?<!`)(?P=ticks)(?!`)"
FORMULA = (
    r"(?<![A-Za-z0-9\\/$'\"^=])(?P<formula>\$\$(?:(?!\$\$).){1,2000}\$\$"
    r"|\$(?!\s)(?:[^$`\n\\]|\\.){1,500}(?<!\s)\$(?![A-Za-z0-9({])"
    r"|\\\((?:(?!\\\().){1,2000}?\\\)|\\\[(?:(?!\\\[).){1,2000}?\\\])(?![\\{$+])"
)
_LINK = (
    r"(?<![A-Za-z0-9\])\\])!?\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]*\])*)\]\((?P<target>"
    r"(?=<?(?:[a-z]+://|mailto:|\.{0,2}/\w|#\w|[\w%-]+[./][A-Za-z]))(?:[^()\n]|\([^()\n]*\))+)\)"
)
_MARKUP = re.compile(
    rf"(?=[`$\\!\[<*_~])(?:{CODE_SPAN}|{FORMULA}|{_LINK}|<(?P<address>https?://[^\s<>]+)>"
    r"|(?P<br><(?i:br) ?/?>)|\\[\\*_~]|(?P<marks>\*+|_+|~+))",
    re.DOTALL,
)
_STYLES = {
    "*": "italic",
    "**": "bold",
    "***": "bold italic",
    "~~": "strike",
    "_": "italic",
    "__": "bold",
    "___": "bold italic",
}


Emphasis = tuple[str, int, int]  # its marks, and where in the source its text starts and ends


def inline(source: str, in_table: bool = False) -> Text:
    lines = source.split("\n")
    in_command = b"".join(bytes([is_command(line)]) * (len(line) + 1) for line in lines)
    changes: list[tuple[int, int, Text | str]] = []
    runs = []
    for match in _MARKUP.finditer(source):
        if in_command[match.start()] and not match["br"]:
            continue
        if match["marks"]:
            runs.append(match)
        else:
            changes.append((*match.span(), _element(match, in_table)))
    emphases = _emphases(runs)
    for marks, start, end in emphases:
        changes += [(start - len(marks), start, ""), (end, end + len(marks), "")]

    pieces: list[Text | str] = []
    places, done = [], 0
    for start, end, shown in sorted(changes, key=lambda change: change[0]):
        pieces += [source[done:start], shown]
        places += [start, end]
        done = end
    on_screen = dict(zip(places, accumulate(map(len, pieces)), strict=True))
    text = Text.assemble(*pieces, source[done:])
    for marks, start, end in emphases:
        text.stylize(_STYLES[marks], on_screen[start], on_screen[end])
    return text


def _element(match: re.Match[str], in_table: bool) -> Text | str:
    source, before = match[0], match.string[max(0, match.start() - 2) : match.start()]
    if code := match["code"]:
        if before.endswith(("=", "= ")):  # today=`date`
            return Text.assemble((source, CODE))
        padded = code[0] == code[-1] == " " and code.strip()
        return Text.assemble((code[1:-1] if padded else code, CODE))
    if match["formula"]:
        return Text.assemble((_formula(source) or source, WHOLE))
    if match["address"]:
        return Text.assemble((match["address"], "underline"))
    if target := match["target"]:
        label = inline(match["label"])
        label.stylize("underline")
        # The address is written out: a link's text could pass itself off as another one.
        return label if target == label.plain else label.append(f" ({target})", "dim")
    return "\n" if match["br"] and in_table and source != match.string else source


def _formula(source: str) -> str | None:
    """Shells and regular expressions use the same delimiters, so the inside must look the part."""
    edge = 2 if source.startswith(("$$", "\\")) else 1
    body = source[edge:-edge].strip()
    if re.search(r"[\"`]|\.[*+]|\w-\w\]|[-+/=:,;]$", body) or body.count("\\|") % 2:
        return None
    if not re.search(r"\\[A-Za-z{]|[\w)}]\^|_\{| = ", body):
        escaped_brackets = source.startswith("\\[") and not re.search(r"[\s=]", source)
        if escaped_brackets or re.search(r"[A-Za-z]{3}|^-[a-z] ", body):
            return None
    return to_unicode(body)


def _emphases(runs: list[re.Match[str]]) -> list[Emphasis]:
    """Pairs runs of marks. One run can serve two pairs: **bold and *italic***."""
    found: list[Emphasis] = []
    opened: dict[str, int] = {}  # marks, and where the text after them starts
    for run in runs:
        marks, end = run[0], run.start()
        if marks == "***" and {"*", "**"} <= opened.keys():
            closing = sorted(["*", "**"], key=opened.__getitem__, reverse=True)
        else:
            closing = [marks] if marks in opened or marks[0] * 3 in opened else []
        paired = len(found)
        for part in closing if _can_close(run) else []:
            if part not in opened:
                opened[part] = opened.pop(part[0] * 3)
                opened[part[0] * (3 - len(part))] = opened[part] - len(part)
            start = opened.pop(part)
            if _is_emphasis(part, run.string[start:end]):
                found.append((part, start, end))
            end += len(part)
        if len(found) > paired:
            continue
        if marks in _STYLES and _can_open(run):
            opened[marks] = run.end()
        elif marks == "*":  # beside a literal star, the one before it is in doubt too
            opened.pop(marks, None)
    return found


def _around(run: re.Match[str]) -> tuple[str, str]:
    """The character before a run, and the two after it."""
    before = run.string[run.start() - 1] if run.start() else " "
    return before, run.string[run.end() : run.end() + 2].ljust(2)


def _is_boundary(character: str, run: re.Match[str]) -> bool:
    if character.isalnum():  # Chinese and Japanese have no spaces, but 长*宽*高 = 24 is a product
        nearby = run.string[max(0, run.start() - 20) : run.end() + 20]
        is_product = run[0] == "*" and "=" in nearby
        return cell_len(character) == 2 and run[0][0] != "_" and not is_product
    return character.isspace() or not character.isascii() or character in "*_~"


def _can_open(run: re.Match[str]) -> bool:
    before, after = _around(run)
    if after[0].isspace():
        return False
    if run[0].startswith("**"):
        joins_words = before in "/-" and after[0].isalpha()
        return _is_boundary(before, run) or before in "([\"'>:" or joins_words
    if takes_argument(run.string[max(0, run.start() - 30) : run.start()]):  # -name *old*
        return False
    starts_word = after[0].isalnum() or not after[0].isascii() or after[0] in "\"'([`*_$\\"
    return starts_word and (_is_boundary(before, run) or before in "(>")


def _can_close(run: re.Match[str]) -> bool:
    before, after = _around(run)
    if before.isspace() or run[0] not in _STYLES:
        return False
    if run[0].startswith("**"):
        return _is_boundary(after[0], run) or not after[0].isalnum() or before in ":："
    if before in "/\\(-=[" or re.match(r"\.[A-Za-z0-9*]", after):
        return False
    return _is_boundary(after[0], run) or after[0] in ".,;:!?)]'\"-<"


def _is_emphasis(marks: str, text: str) -> bool:
    if marks.startswith("__"):
        return not text.isidentifier() or text.istitle()  # __init__, __FILE__
    if marks.startswith("**"):
        return not (text.endswith("/") and (text.startswith("/") or " " in text))  # **/build/**
    return not re.search(r"^\w+(?: =|;|\)\.)", text)  # *p = a*
