"""Bytes become text."""

import codecs
import io
import re
from collections.abc import Callable
from contextlib import suppress

from chatbot.errors import ChatbotError
from chatbot.events import Status, report
from chatbot.text import COLOUR_CODE

Notify = Callable[[str], None]
# What editors and spreadsheets offer. Rarer ones would win the guess at a text with few accents.
ENCODINGS = """ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1250
    cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874 cp932 cp949 gb18030 big5hkscs
    euc_jis_2004 iso2022_jp_2 iso2022_jp_2004 iso2022_jp_ext iso2022_kr koi8-r koi8-u cp850 cp852
    cp866 mac-roman iso8859-1 iso8859-2 iso8859-5 iso8859-6 iso8859-7 iso8859-8 iso8859-15"""
# Logs hold colour codes and holes, for which the detector would call them binary.
_LOG_NOISE = re.compile(rf"{COLOUR_CODE.pattern}|(?:\0{{4}})+".encode())


def show_status(text: str) -> None:
    report(Status(text))


def encoding_of(data: bytes, name: str = "The file") -> str:
    """A codec that keeps the byte order. A byte-order mark reads as U+FEFF."""
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    is_iso_2022 = text.isascii() and "\x1b$" in text  # it spells other scripts in ASCII's bytes
    # For one stray byte the detector would rule UTF-8 out. And loading it takes 0.1 s.
    if len(data) - len(text) >= 10 * damaged and not (is_iso_2022 or _is_binary(text)):
        return "utf-8"
    import chardet

    sample = _LOG_NOISE.sub(b"", data)
    found = chardet.detect(
        sample,
        max_bytes=len(data),
        compat_names=False,
        prefer_superset=True,
        include_encodings=ENCODINGS.split(),
    )["encoding"]
    if not found or _is_binary(data.decode(found, "replace")):
        raise ChatbotError(f"{name} is a binary file.")
    if found in ("utf-16", "utf-32"):  # these would write this computer's byte order
        return found + ("-le" if data.startswith(codecs.BOM_LE) else "-be")
    return found.removesuffix("-sig")


def decode(data: bytes, name: str, notify: Notify = show_status) -> str:
    """The text of a file as it was saved, with plain line ends."""
    encoding = encoding_of(data, name)
    if not encoding.startswith("utf"):
        notify(f"{name} is read as {encoding}")
    text = data.decode(encoding, "replace").replace("\0", "")
    return io.StringIO(text, newline=None).read().removeprefix("\ufeff")


def as_utf_8(data: bytes, charset: str | None) -> bytes:
    """A page or a mail, by what its label means to a browser: Latin-1 is Windows-1252."""
    import webencodings

    with suppress(UnicodeDecodeError):
        if not data.decode().isascii():  # valid UTF-8, whatever the label says
            return data
    encoding = webencodings.lookup(charset or "")
    return bytes(webencodings.decode(data, encoding)[0].encode()) if encoding else data


def _is_binary(text: str) -> bool:
    """A log may have a few NULs. Programs, and UTF-16 taken for UTF-8, have many such codes."""
    return "\0" in text and sum(map(text.count, "\0\1\2\3\4\5\6\x0e")) * 4 > len(text)
