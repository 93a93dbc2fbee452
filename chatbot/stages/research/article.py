"""Checked claims become the article. Code writes every citation, so a model can invent none."""

import re
from itertools import groupby
from typing import Any

from chatbot.stages.research.check import LINK, harmless
from chatbot.stages.research.state import Research
from chatbot.text import is_url

CLAIMS_PER_PARAGRAPH = 4


def compose(state: Research) -> dict[str, Any]:
    """The result as `--json` prints it."""
    claims = [claim for claim in state["claims"] if claim.get("passed")]
    known = " ".join([state["topic"], *(claim["quote"] for claim in claims)])
    urls = list(dict.fromkeys(claim["url"] for claim in claims))
    titles = {s["url"]: "" if LINK.search(s["title"]) else s["title"] for s in state["sources"]}
    gaps = [gap for gap in state.get("gaps", []) if harmless(gap, known)]
    if failures := len(state.get("failures", [])):
        gaps.append(f"{failures} of the searches and pages failed, so sources may be missing.")
    title = state["title"] if harmless(state["title"], known) else state["topic"]
    parts = [f"# {_text(title)}"]
    for heading, group in groupby(claims, lambda claim: claim.get("heading", "")):
        parts += [f"## {_text(heading)}"] if harmless(heading, known) else []
        cited = [f"{_text(claim['text'])} [{urls.index(claim['url']) + 1}]" for claim in group]
        starts = range(0, len(cited), CLAIMS_PER_PARAGRAPH)
        parts += [" ".join(cited[at : at + CLAIMS_PER_PARAGRAPH]) for at in starts]
    listed = [
        f"{_text(titles[url])} <{url}>".strip() if is_url(url) else _text(url) for url in urls
    ]
    repaired = sum(claim.get("repaired", False) for claim in claims)
    parts += [
        "## What could not be established",
        "\n".join(f"- {_text(gap)}" for gap in gaps) or "No open question was noted.",
        "## Sources",
        "\n".join(f"{number}. {source}" for number, source in enumerate(listed, 1)),
        f"*Claims that passed the check against their sources: {len(claims)}, {repaired} of them "
        f"repaired. Claims removed: {state.get('removed', 0)}.*",
    ]
    return {
        "article": "\n\n".join(parts),
        "claims": [{"text": c["text"], "url": c["url"], "quote": c["quote"]} for c in claims],
        "sources": [{"url": url, "title": titles[url]} for url in urls],
        "gaps": gaps,
    }


def _text(text: str) -> str:
    """A page's or a model's words, which must not become markup.

    A word that could is set as code. A backslash would do for a file, but the screen shows it.
    """

    def as_code(word: re.Match[str]) -> str:
        ticks = "`" * (1 + max(map(len, re.findall("`+", word[0])), default=0))
        padding = " " if "`" in word[0] else ""
        return f"{ticks}{padding}{word[0]}{padding}{ticks}"

    markup = r"[\\`*\[\]]|<[A-Za-z/!?]|\b_|~~|\$(?!\w)|&#?\w+;|^[#>]|^[+-]+(?!\S)"
    return re.sub(rf"(?<!\S)(?=\S*?(?:{markup}))\S+", as_code, " ".join(text.split()))
