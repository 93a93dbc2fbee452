"""Bytes become text."""

import io

from chatbot.errors import ChatbotError


def decode(data: bytes, name: str) -> str:
    """The text of a file in whatever encoding it was saved, with plain line ends."""
    from charset_normalizer import from_bytes

    match = from_bytes(data).best()
    if match is None or "\0" in str(match):
        raise ChatbotError(f"{name} is a binary file, not text.")
    return io.StringIO(str(match), newline=None).read().removeprefix("\ufeff")
