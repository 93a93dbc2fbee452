"""Bytes become text."""

import io

from chatbot.errors import ChatbotError

# What editors and spreadsheets write. Among more encodings, a guess would garble text silently.
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]


def decode(data: bytes, name: str) -> str:
    """The text of a file as it was saved, with plain line ends."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=ENCODINGS).best()
    if match is None or "\0" in str(match):
        raise ChatbotError(f"{name} is a binary file, or text in an encoding other than UTF-8.")
    return io.StringIO(str(match), newline=None).read().removeprefix("\ufeff")
