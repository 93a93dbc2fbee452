"""A PDF's pages. PDFium has the text in its right order, and anydoc finds the cells of tables."""

import ctypes
import io
import re
import threading
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import anydoc
import pypdfium2
import pypdfium2.raw as pdfium

from chatbot import limits
from chatbot.errors import ChatbotError
from chatbot.readers.markup import shifted, unread
from chatbot.readers.sections import Section
from chatbot.readers.splitting import TABLE

_PDFIUM = threading.Lock()  # the library may not be entered by two threads at once
STAMP_CHARACTERS = 80  # a scanner's stamp or a page number
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]{2,}")


def read_pdf(data: bytes, name: str) -> list[Section]:
    sections, size = [], 0
    with _PDFIUM:
        try:
            document = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise ChatbotError(f"{name} is encrypted with a password.") from error
            raise
        with document:
            document.init_forms()
            for index, page in enumerate(document):
                text = "\n".join([_text(document, index, page), *_fields(document, page)])
                if any(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])):
                    scanned = len(text) < STAMP_CHARACTERS
                    text += "\n" + unread("a scan or picture" if scanned else "a picture")
                elif not text.strip() and any(page.get_objects([pdfium.FPDF_PAGEOBJ_PATH])):
                    text = unread("a drawing")
                page.close()
                size += len(text)
                limits.check_size(f"The text of {name}", size, limits.TEXT_BYTES)
                sections.append(Section(f"page {index + 1}", text.strip()))
    return sections


def _text(document: Any, index: int, page: Any) -> str:
    layer = page.get_textpage()
    text = layer.get_text_range()
    if len(text) != layer.count_chars():  # the places of its characters are needed
        codes = (pdfium.FPDFText_GetUnicode(layer, at) for at in range(layer.count_chars()))
        text = "".join(chr(min(code, 0x10FFFF)) for code in codes)
    characters = list(text)
    _turn_ligatures(layer, text, characters)
    unnamed = _drop_unnamed(layer, text, characters)
    _shift(layer, text, characters)
    if layer.count_rects() > text.count("\n") + 2:  # some lines are in several pieces
        _rule_tables(_tables(document, index), text, characters)
    joined = "".join(characters).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    # PDFium marks a hyphen at the end of a line with one of the first two.
    joined = re.sub(r"[\x02\ufffe\r\0]", "", joined)
    return f"{joined}\n{unread('letters that their font does not name')}" if unnamed else joined


def _turn_ligatures(layer: Any, text: str, characters: list[str]) -> None:
    """To put Arabic in reading order, PDFium also reverses the letters within one glyph."""
    for word in _RIGHT_TO_LEFT.finditer(text):
        for _, glyph in groupby(range(*word.span()), layer.get_charbox):
            places = list(glyph)
            characters[places[0] : places[-1] + 1] = [text[at] for at in reversed(places)]


def _drop_unnamed(layer: Any, text: str, characters: list[str]) -> bool:
    """For those, PDFium gives the glyph's number. In Latin-1 that may be the letter's too."""
    others = (found.start() for found in re.finditer(r"[^\r\n -\xff]", text))
    unnamed = [at for at in others if pdfium.FPDFText_HasUnicodeMapError(layer, at) == 1]
    for at in unnamed:
        characters[at] = ""
    return bool(unnamed)


def _shift(layer: Any, text: str, characters: list[str]) -> None:
    """Digits that stand above or below the character just before them."""

    def place(at: int) -> tuple[float, float]:
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(layer, at, x, y)
        return x.value, y.value

    def height(at: int) -> float:
        _, bottom, _, top = layer.get_charbox(at, loose=True)
        return float(top - bottom)

    base = None
    for digit in re.finditer(r"([\w)])(?:\r\n| )?(?=([-−–+]?\d+))", text):
        before, (start, end) = digit.start(), digit.span(2)
        if base is not None and before < base:
            continue
        (left, line), (x, y) = place(before), place(start)
        if y == line or pdfium.FPDFText_GetCharAngle(layer, start) > 0.01:
            continue
        size = height(before) or 1
        is_shifted = 0.1 < abs(y - line) / size < 0.7 and 0 < x - left < 1.5 * size
        if is_shifted and height(start) <= size:  # a taller one is back on the line
            base = end = next((at for at in range(start, end) if place(at)[1] != y), end)
            characters[before + 1 : end] = [""] * (end - before - 1)
            characters[start] = shifted(text[start:end], y > line)
            if text.startswith("\r\n", end) and end + 2 < len(text) and place(end + 2)[1] == line:
                apart = place(end + 2)[0] - place(end - 1)[0] > size
                characters[end + 1] = " " if apart else ""


def _tables(document: Any, index: int) -> str:
    data = io.BytesIO()
    with pypdfium2.PdfDocument.new() as single:
        single.import_pages(document, [index])
        single.save(data)
    try:
        return anydoc.to_markdown_bytes(data.getvalue(), "pdf", ocr="reject")
    except anydoc.ConvertError:
        return ""


def _rule_tables(markdown: str, text: str, characters: list[str]) -> None:
    """Only rows that PDFium reads in the same order count: columns of prose look like a table."""
    places = [at for at, character in enumerate(text) if not character.isspace()]
    dense, start = "".join(text.split()), 0
    for table in TABLE.finditer(markdown):
        head, rule, *rows = table[0].splitlines()
        names, broken = "", False
        for row in (head, *rows):
            cells = re.sub(r"\s|\*\*|<br>", "", row).split("|")[1:-1]
            found = dense.find("".join(cells), start) if any(cells) else -1
            borders = list(accumulate(map(len, cells), initial=found))
            if found < 0 or not _fills_lines(text, places[found], places[borders[-1] - 1]):
                if row is head:  # its columns were not found rightly
                    break
                broken = True
                continue
            first, last = places[found], places[borders[-1] - 1]
            for at in range(first, last):
                characters[at] = characters[at].replace("\n", " ")
            for border in borders:
                if border == found:
                    characters[first] = f"| {characters[first]}"
                else:
                    characters[places[border - 1]] += " |"
            if row is head:
                characters[last] += f"\n{rule}"
                names = "".join(characters[first : last + 1]) + "\n"
            elif broken:  # by a row that stays plain text
                characters[first] = names + characters[first]
            start, broken = borders[-1], False


def _fills_lines(text: str, first: int, last: int) -> bool:
    around = text[:first].rpartition("\n")[2] + text[last + 1 :].partition("\n")[0]
    return not around.strip()


def _fields(document: Any, page: Any) -> Iterator[str]:
    """What was typed or ticked in a form is no part of the page's text."""

    def ask(function: Any, field: Any) -> str:
        size = function(document.formenv, field, None, 0)
        buffer = (ctypes.c_ushort * size)()
        function(document.formenv, field, buffer, size)
        return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")

    for number in range(pdfium.FPDFPage_GetAnnotCount(page) if document.formenv else 0):
        field = pdfium.FPDFPage_GetAnnot(page, number)
        if value := ask(pdfium.FPDFAnnot_GetFormFieldValue, field):
            label = ask(pdfium.FPDFAnnot_GetFormFieldAlternateName, field)
            yield f"Form field {label or ask(pdfium.FPDFAnnot_GetFormFieldName, field)}: {value}"
        pdfium.FPDFPage_CloseAnnot(field)
