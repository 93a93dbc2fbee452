"""The check. Code decides all that code can; the model can only veto."""

import asyncio
import re
from collections.abc import Sequence

from chatbot.events import Progress, Status, report
from chatbot.stages.research.state import Claim, Source, Verdict
from chatbot.stages.research.writer import Writer
from chatbot.storage.terms import term_stems
from chatbot.text import fold

SHORTEST_QUOTE = 15
SHARED_WORDS = 0.2
NOT_READ, NOT_QUOTED = "its source was not read", "its quote is not in the source"
LINK = re.compile(
    r"(?i)://|\bwww\.|\]\s*[(:]|\b[\w-]+\.(com|org|net|edu|gov|io)\b|\b[\w-]+\.[a-z]{2,}/\w"
)
_NUMBER = re.compile(r"\d+(?:[.,·]\d+)*")
_SPELLED = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SCALES = (
    r"\b(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh"
    r"|nine)ty|hundred|thousand|[mb]illion|trillion)\b"
)
_NAME = re.compile(r"\b[^\W\d]+-?\d{1,2}(?![\d.,]?\d)\w*")  # such as p53 or IL-6: no quantity


def numbers(text: str) -> set[str]:
    text = fold(text)
    digits = {re.sub(r",(?=\d{3}\b)", "", n).replace("·", ".") for n in _NUMBER.findall(text)}
    spelled = {str(n) for n, word in enumerate(_SPELLED, 2) if re.search(rf"\b{word}\b", text)}
    return digits | spelled | set(re.findall(_SCALES, text))


def _plain(text: str) -> str:
    """Without the differences that copying makes: spaces, kinds of quotes and dashes, emphasis."""
    text = re.sub(r"[‐‑–—−]", "-", fold(text))
    return " ".join(re.sub(r"[*_`\"'“”‘]", "", text).split())


def quoted(quote: str, page: str) -> bool:
    """Word for word, and not starting or ending inside a number: 25% is not in 125%."""
    quote = _plain(quote).strip(". ")
    whole = rf"(?<!\d)(?<!\d[.,]){re.escape(quote)}(?![.,]?\d)"
    return len(quote.encode()) >= SHORTEST_QUOTE and bool(re.search(whole, _plain(page)))


def passage(claim: Claim, sources: Sequence[Source]) -> str:
    """The quote after its source's title and its context, which name what it speaks of."""
    title = next((source["title"] for source in sources if source["url"] == claim["url"]), "")
    return " ".join(filter(None, [title, claim.get("context"), claim["quote"]]))


def problem(claim: Claim, sources: Sequence[Source]) -> str | None:
    """Why a claim fails, as far as that can be told without a model."""
    pages = [source["text"] for source in sources if source["url"] == claim["url"]]
    if not pages:
        return NOT_READ
    if not any(quoted(claim["quote"], page) for page in pages):
        return NOT_QUOTED
    if LINK.search(claim["text"]) or re.search(r"\[\d+\]", claim["text"]):
        return "it holds a link or a citation of its own"
    if numbers(_NAME.sub(" ", claim["text"])) - numbers(claim["quote"]):
        return "it has a number that the passage does not"
    claimed, quoted_words = term_stems(claim["text"]), term_stems(passage(claim, sources))
    if not claimed or len(claimed & quoted_words) < len(claimed) * SHARED_WORDS:
        return "it is not about the passage"
    return None


def harmless(text: str, known: str) -> bool:
    """For a heading or a gap, which cite nothing: no link, and no number that `known` lacks."""
    return bool(text.strip()) and not LINK.search(text) and not numbers(text) - numbers(known)


async def check(
    writer: Writer, claims: Sequence[Claim], sources: Sequence[Source]
) -> list[Verdict]:
    turn, done = asyncio.Semaphore((await writer.model.abilities()).requests_at_once), 0

    async def verdict(claim: Claim) -> Verdict:
        nonlocal done
        found = problem(claim, sources)
        if not (found or claim.get("passed")):
            async with turn:
                supported = await writer.supports(passage(claim, sources), claim["text"])
            found = None if supported else "the passage does not support it"
        done += 1
        report(Progress(f"checking claims: {done} of {len(claims)}"))
        return {"text": claim["text"], "problem": found}

    verdicts = await asyncio.gather(*map(verdict, claims))
    report(Status(f"checked {len(claims)} claims: {sum(not v['problem'] for v in verdicts)} hold"))
    return verdicts
