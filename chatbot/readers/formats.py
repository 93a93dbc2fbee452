"""The bytes of a document become sections of text, each with the place where it stands."""

import io
import re
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

from chatbot import limits
from chatbot.decoding import decode
from chatbot.errors import ChatbotError, cause

_PDFIUM = threading.Lock()  # the library may not be entered by two threads at once


@dataclass(frozen=True)
class Section:
    place: str  # "page 3", a heading, or nothing
    text: str

    @property
    def is_page(self) -> bool:
        return bool(re.fullmatch(r"page \d+", self.place))

    @property
    def title(self) -> str:
        """Its heading, or else its first line."""
        heading = "" if self.is_page else self.place
        return heading or self.text.lstrip().partition("\n")[0]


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


def parse(data: bytes, name: str) -> list[Section]:
    suffix = Path(name).suffix.lower()
    try:
        if data.startswith(b"%PDF-") or suffix == ".pdf":
            sections = _pdf(data, name)
        elif suffix == ".docx":
            sections = _word(data, name)
        else:
            limits.check_size(name, len(data), limits.TEXT_BYTES)
            text = decode(data, name)
            if suffix in (".html", ".htm", ".xhtml"):
                sections = by_heading(_markdown(text))
            elif suffix in (".md", ".markdown"):
                sections = by_heading(text)
            else:
                sections = [Section("", text)]
    except ChatbotError:
        raise
    except Exception as error:  # every parser has its own ways to fail on a damaged file
        raise ChatbotError(f"{name} is damaged or of another format: {cause(error)}") from error
    sections = [section for section in sections if section.text.strip()]
    if not sections:
        scanned = " It may be a scan." if data.startswith(b"%PDF-") else ""
        raise ChatbotError(f"{name} has no text.{scanned}")
    return sections


def as_text(sections: list[Section]) -> str:
    return "\n\n".join(
        f"[{s.place}]\n{s.text}" if s.is_page else s.text.strip("\n") for s in sections
    )


def by_heading(markdown: str) -> list[Section]:
    from markdown_it import MarkdownIt

    # Front matter's closing dashes would make a heading of it. As a blank, it joins the first one.
    blanked = re.sub(r"(?s)\A--- *\n\w+:.*?\n--- *\n", lambda m: "\n" * m[0].count("\n"), markdown)
    tokens = MarkdownIt().disable("inline").parse(blanked)
    lines, blanked_lines = markdown.split("\n"), blanked.split("\n")
    sections, start, place, bare_until = [], 0, "", 0
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            # A heading with nothing under it stays with the next one.
            if "".join(blanked_lines[bare_until : token.map[0]]).strip():
                sections.append(Section(place, "\n".join(lines[start : token.map[0]])))
                start = token.map[0]
            place, bare_until = " ".join(tokens[number + 1].content.split())[:200], token.map[1]
    return [*sections, Section(place, "\n".join(lines[start:]))]


def _pdf(data: bytes, name: str) -> list[Section]:
    import pypdfium2

    sections, size = [], 0
    with _PDFIUM:
        try:
            document = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise ChatbotError(f"{name} is encrypted with a password.") from error
            raise
        with document:
            for number, page in enumerate(document, 1):
                # PDFium marks a hyphen at the end of a line with one of these two characters.
                text = re.sub(r"[\x02\ufffe\r\0]", "", page.get_textpage().get_text_bounded())
                page.close()
                size += len(text)
                limits.check_size(f"The text of {name}", size, limits.TEXT_BYTES)
                sections.append(Section(f"page {number}", text))
    return sections


def _word(data: bytes, name: str) -> list[Section]:
    import mammoth

    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ChatbotError(f"{name} is encrypted, or in Word's old format.")
    parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    unpacked = sum(part.file_size for part in parts if part.filename.endswith(".xml"))
    limits.check_size(f"The text of {name}", unpacked, limits.TEXT_BYTES)
    html = mammoth.convert_to_html(
        io.BytesIO(data), style_map="comment-reference => sup", convert_image=lambda image: []
    )
    return by_heading(_markdown(html.value))


def _markdown(html: str) -> str:
    from markdownify import markdownify

    return markdownify(
        html,
        heading_style="atx",
        strip=["a", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
