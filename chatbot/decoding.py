"""Bytes become text."""

import io

from chatbot.errors import ChatbotError

# What editors and spreadsheets write. Among more encodings, a guess would garble text silently.
ENCODINGS = ["utf_16", "cp1252"]


def decode(data: bytes, name: str) -> str:
    """The text of a file as it was saved, with plain line ends. Valid UTF-8 is never guessed at."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        text = str(from_bytes(data, cp_isolation=ENCODINGS).best() or "\0")
    if text.count("\0") * 4 > len(text):  # a log may have a few; UTF-16 and programs have many
        raise ChatbotError(f"{name} is a binary file, or text in an encoding other than UTF-8.")
    return io.StringIO(text.replace("\0", ""), newline=None).read().removeprefix("\ufeff")
