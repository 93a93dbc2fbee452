"""What every format's text has in common: raised digits, tables, and marks for what is missing."""

import re
import warnings
from html import escape, unescape

UNREAD = re.compile(r"\[not read: ([^\]\n]+)\]")
SHORTEST_ARTICLE = 250  # below this, trafilatura gives up headings and tables
_PLAIN = "0123456789+-−–=()n "
_RAISED = str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ ")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ₙ ")
_CSS_SHIFT = r"vertical-align:\s*(super|sub)"


def unread(what: str) -> str:
    """The model reads this mark, and the user is told of each."""
    return f"[not read: {what}]"


def shifted(text: str, up: bool) -> str:
    """A superscript or subscript, which must not run into the number before it."""
    if re.fullmatch(r"\s*(st|nd|rd|th|\[.*\]|[^\w+−–-]*)\s*", text):
        return text
    if set(text) <= set(_PLAIN):
        return text.translate(_RAISED if up else _LOWERED)
    return f"{'^' if up else '_'}({text})"


def header_row(rows: list[list[str]]) -> int:
    """Titles above it fill at most half of the columns. Its own first cell may be empty."""
    filled = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows[:10]]
    return next((n for n, count in enumerate(filled) if count * 2 > max(filled)), 0)


def table(rows: list[list[str]]) -> str:
    rows = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    if not (rows := [row for row in rows if any(row)]):
        return ""
    at = header_row(rows)
    titles = [" ".join(filter(None, row)) for row in rows[:at]]
    ruled = [rows[at], ["---"] * len(rows[at]), *rows[at + 1 :]]
    return "\n".join(titles + [f"| {' | '.join(row)} |" for row in ruled]) + "\n"


def unescaped(markdown: str) -> str:
    """A quote must be the document's own characters, without the backslashes of Markdown."""
    kept = r"(`{1,3})[\s\S]+?\1|\$\$[^$]+\$\$|\$[^$\s][^$\n]*(?<![\s\\])\$"  # code and formulas
    return re.sub(kept + r"|\\([^\w\s|]|_)", lambda match: match[2] or match[0], markdown)


def with_shifts(html: str, styles: str = "") -> str:
    """Converters drop the tags and styles that raise or lower text, so characters say it."""
    rules = re.findall(r"\.([\w-]+)\s*\{[^{}]*?" + _CSS_SHIFT, styles + html)
    classes = dict(rules)

    def replace(tag: re.Match[str]) -> str:
        styled = [classes[word] for word in re.findall(r"[\w-]+", tag[2]) if word in classes]
        way = [*re.findall(_CSS_SHIFT, tag[2]), *styled, tag[1].lower()][0]
        if way == "span":
            return tag[0]
        return escape(shifted(unescape(re.sub(r"<[^>]*>", "", tag[3])), way != "sub"))

    for names in ("su[pb]", "span"):
        html = re.sub(rf"(?is)<({names})\b([^>]*)>((?:(?!<\1).){{0,999}}?)</\1>", replace, html)
    return html


def main_text(html: str) -> str:
    """A page without its menus and footers."""
    with warnings.catch_warnings(action="ignore"):  # about a proxy library that is not used
        import trafilatura

    html = with_shifts(html)
    text = trafilatura.extract(html, output_format="markdown", include_comments=False)
    if text and len(text) > SHORTEST_ARTICLE:
        return unescaped(text)
    return all_text(re.sub(r"(?is)<(nav|footer|aside|title)\b.*?</\1>", "", html)) or text or ""


def all_text(html: str) -> str:
    from markdownify import markdownify

    return markdownify(
        html,
        heading_style="atx",
        strip=["a", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
