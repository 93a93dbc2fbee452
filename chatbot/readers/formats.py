"""The bytes of a file become text, by the reader that its format needs."""

import re
from collections import defaultdict
from pathlib import Path

from chatbot import limits
from chatbot.decoding import Notify, decode, show_status
from chatbot.errors import ChatbotError, cause
from chatbot.readers.markup import UNREAD, main_text
from chatbot.readers.sections import Section, as_text, by_heading, by_lines, by_rows
from chatbot.text import one_line

OFFICE_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf")
OFFICE_SUFFIXES = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub")
# Piped input and some downloads have no name to go by.
NAMELESS = {
    ".html": rb"(?i)\W*<(!doctype html|html[ >])",
    ".ipynb": rb'\s*\{\s*"cells":\s*\[',
    ".eml": rb"(?i)(?=[\w-]+: )([^\r\n].*\n)*?MIME-Version: ",
}


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        limits.check_size(str(path), path.stat().st_size, limit)
        with path.open("rb") as file:
            data = file.read(path.stat().st_size or limit + 1)  # a pipe or device has no size
    except OSError as error:
        raise ChatbotError(f"Cannot read {path}: {error.strerror}.") from error
    limits.check_size(str(path), len(data), limit)
    return data


def read_text(path: Path, limit: int = limits.TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def source_text(data: bytes, name: str) -> str:
    """As an editor would show it, markup included. A PDF or an office file has only its text."""
    is_document = data.startswith((b"%PDF-", *OFFICE_STARTS))
    return whole_text(data, name) if is_document else decode(data, name)


def parse(data: bytes, name: str, notify: Notify = show_status) -> list[Section]:
    """For the library: in sections that a source can name."""
    return _read(data, name, notify, whole=False)


def whole_text(data: bytes, name: str, notify: Notify = show_status) -> str:
    """For a message, which needs no search for headings or lines."""
    return as_text(_read(data, name, notify, whole=True))


def _read(data: bytes, name: str, notify: Notify, whole: bool) -> list[Section]:
    if not data:
        raise ChatbotError(f"{name} has no text.")
    nameless = (suffix for suffix, start in NAMELESS.items() if re.match(start, data[:20_000]))
    suffix = Path(name).suffix.lower() or next(nameless, "")
    try:
        found = _converted(data, name, suffix, notify)
        if found is None:
            limits.check_size(name, len(data), limits.MESSAGE_BYTES if whole else limits.TEXT_BYTES)
            text = decode(data, name, notify)
            cut = {".md": by_heading, ".markdown": by_heading, ".csv": by_rows, ".tsv": by_rows}
            if not text.strip():
                raise ChatbotError(f"{name} has no text.")
            return [Section("", text)] if whole else cut.get(suffix, by_lines)(text)
    except ChatbotError:
        raise
    except Exception as error:  # every parser has its own ways to fail on a damaged file
        raise ChatbotError(f"{name} is damaged or of another format: {cause(error)}") from error
    sections = [Section("", found)] if isinstance(found, str) else found
    limits.check_size(f"The text of {name}", sum(len(s.text) for s in sections), limits.TEXT_BYTES)
    if not any(UNREAD.sub("", section.text).strip() for section in sections):
        scanned = " It may be a scan." if data.startswith(b"%PDF-") else ""
        raise ChatbotError(f"{name} has no text.{scanned}")
    if gaps := _gaps(sections):
        notify(f"not read in {name}: {one_line(gaps, 400)}")
    if isinstance(found, str) and not whole:
        sections = by_heading(found)
    return [section for section in sections if section.text.strip()]


def _converted(data: bytes, name: str, suffix: str, notify: Notify) -> str | list[Section] | None:
    """Markdown, or a format's own sections. None for text that is read as it stands."""
    if data.startswith(b"%PDF-") or suffix == ".pdf":
        from chatbot.readers.pdf import read_pdf

        return read_pdf(data, name)
    if data.startswith(OFFICE_STARTS) or suffix in OFFICE_SUFFIXES:
        from chatbot.readers.office import read_office

        return read_office(data, name)
    if suffix in (".eml", ".mht", ".mhtml"):
        from chatbot.readers.mail import read_mail

        return read_mail(data, name, notify)
    if suffix == ".ipynb":
        from chatbot.readers.notebooks import read_notebook

        return read_notebook(decode(data, name, notify))
    if suffix in (".html", ".htm", ".xhtml"):
        limits.check_size(name, len(data), limits.TEXT_BYTES)
        return main_text(decode(data, name, notify))
    return None


def _gaps(sections: list[Section]) -> str:
    places = defaultdict(list)
    for section in sections:
        for what in UNREAD.findall(section.text):
            places[what].append(section.place)
    listed = []
    for what, found in places.items():
        where = one_line(", ".join(dict.fromkeys(found)), 100) or f"{len(found)}×"
        listed.append(what if found == [""] else f"{what} ({where})")
    return "; ".join(listed)
