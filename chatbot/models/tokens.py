"""An estimate of tokens that needs no tokenizer and so suits every model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

BYTES_PER_TOKEN = 4
PER_MESSAGE = 4
PER_IMAGE = 1_000


def text_tokens(text: str) -> int:
    # Bytes, not characters: Chinese or Russian take several times the tokens per character.
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


def tokens(messages: Iterable[BaseMessage]) -> int:
    total = 0
    for message in messages:
        content = message.content
        total += PER_MESSAGE + text_tokens(content if isinstance(content, str) else message.text)
        if isinstance(content, list):
            total += PER_IMAGE * sum(isinstance(b, dict) and b["type"] == "image" for b in content)
        if calls := getattr(message, "tool_calls", None):
            total += text_tokens(str(calls))
    return total


def clip(text: str, most: int) -> str:
    """The start of a text that fits in `most` tokens, with a note when the rest is left out."""
    if text_tokens(text) <= most:
        return text
    kept = text.encode(errors="replace")[: most * BYTES_PER_TOKEN].decode(errors="ignore")
    return f"{kept}\n[{len(text) - len(kept):,} more characters are left out]"
