"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB.

anydoc converts them, but drops superscripts, headers, comments, pictures and the borders of slides
in silence. So those are first written into the document as ordinary text.
"""

import io
import re
import zipfile
from copy import deepcopy
from typing import Any

import anydoc
from lxml import etree

from chatbot import limits
from chatbot.decoding import decode
from chatbot.errors import ChatbotError
from chatbot.readers.markup import shifted, table, unescaped, unread, with_shifts
from chatbot.readers.sections import Section
from chatbot.readers.splitting import TABLE

TEXT_PART = re.compile(r"mimetype|.*\.(xml|rels|opf|ncx|css|x?html?)", re.IGNORECASE)
NEEDS_MARKS = re.compile(
    rb"vertAlign|baseline=|text-position|[:<](drawing|pict|object|sld|page|image)\b"
    rb"|</f><v ?/?>(</v>)?</c>|</f></c>"
)
HIDDEN_CELLS = re.compile(rb'<(row|col) [^>]*hidden="[1t]')
SLIDE = "\ue000"  # a private character, which stands where a slide begins
ODF_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
PICTURE = unread("a picture")
OLD = (
    "is encrypted, or in an old Office format. Save it as .docx, .xlsx or .pptx, with no password."
)


def read_office(data: bytes, name: str) -> str | list[Section]:
    if data.startswith(b"{\\rtf"):
        return unescaped(anydoc.to_markdown_bytes(_marked_rtf(data), "rtf", ocr="reject"))
    if data.startswith(b"\xd0\xcf\x11\xe0"):  # its superscripts could not be kept
        raise ChatbotError(f"{name} {OLD}")
    parts = _unpacked(data, name)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in parts:
            archive.writestr(path, _marked(path, parts))
    kind = anydoc.format_from_bytes(packed.getvalue())
    if not kind:
        raise ChatbotError(f"{name} is a binary file: an archive, not a document.")
    try:
        text = anydoc.to_markdown_bytes(packed.getvalue(), kind, ocr="reject")
    except (anydoc.EncryptedError, anydoc.ResourceLimitError) as error:
        raise ChatbotError(f"{name} cannot be read: {error}") from error
    if kind in ("xlsx", "ods"):
        return _sheets(text, parts)
    if kind in ("pptx", "odp"):
        slides = re.split(f"(?m)^.*{SLIDE}.*$", unescaped(text))[1:]
        return [Section(f"slide {n}", slide.strip()) for n, slide in enumerate(slides, 1)]
    return unescaped(text).strip()


def _unpacked(data: bytes, name: str) -> dict[str, bytes]:
    """Pictures and other media stay packed, and count as empty."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.bin" in archive.namelist():
        raise ChatbotError(f"{name} {OLD}")
    texts = [part for part in archive.infolist() if TEXT_PART.fullmatch(part.filename)]
    limits.check_size(f"{name}, unpacked,", sum(p.file_size for p in texts), limits.UNPACKED_BYTES)
    parts = dict.fromkeys(archive.namelist(), b"")
    for part in texts:
        # Only these methods stop at the stated size, and only when it is asked for.
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is packed by an unusual method")
        with archive.open(part) as file:
            parts[part.filename] = file.read(part.file_size)
    if b"encryption-data" in parts.get("META-INF/manifest.xml", b""):
        raise ChatbotError(f"{name} is encrypted with a password.")
    return parts


def _marked(path: str, parts: dict[str, bytes]) -> bytes:
    part = parts[path]
    if path.lower().endswith(("html", "htm")):
        styles = b"".join(css for name, css in parts.items() if name.endswith(".css"))
        html = with_shifts(decode(part, path), styles.decode(errors="replace"))
        return re.sub(r"<img\b[^>]*/>", PICTURE, html).encode()
    is_body = bool(re.fullmatch(r"word/document\d*\.xml", path))
    if not (is_body or (path.endswith(".xml") and NEEDS_MARKS.search(part))):
        return part
    root = _xml(part)
    if path.endswith("content.xml"):
        _mark_open_document(root, parts)
    else:
        if is_body:
            _add_margins(root.find("{*}body"), parts)
        _mark_runs(root, parts)
        _mark_objects(root)
    return bytes(etree.tostring(root))


def _add_margins(body: Any, parts: dict[str, bytes]) -> None:
    """Word's headers, footers and comments follow its text."""
    for path, part in parts.items():
        margin = re.fullmatch(r"word/(header|footer|comments)\d*\.xml", path)
        if margin and "".join(_xml(part).itertext("{*}t")).strip():
            _add(body, "p/r/t", f"{margin[1].title()}:")
            for block in _xml(part).xpath("*[local-name()!='comment']|*[local-name()='comment']/*"):
                body.append(deepcopy(block))


def _mark_runs(root: Any, parts: dict[str, bytes]) -> None:
    styles = _xml(parts.get("word/styles.xml", b"<none/>")).iterfind("{*}style")
    ways = {
        _attribute(s, "styleId"): _attribute(s.find("{*}rPr/{*}vertAlign"), "val") for s in styles
    }
    for look in root.iterfind(".//{*}r/{*}rPr"):
        height = look.get("baseline", "0")
        way = _attribute(look.find("{*}vertAlign"), "val")
        way = way or ways.get(_attribute(look.find("{*}rStyle"), "val"), "")
        if way.endswith("script") or height.strip("0%"):
            for text in look.getparent().iterfind("{*}t"):
                text.text = shifted(text.text or "", way != "subscript" and height[0] != "-")


def _mark_objects(root: Any) -> None:
    for run in root.findall(".//{*}r"):
        if run.find("{*}object") is not None:
            _add(run, "t", unread("an equation or embedded object"))
        elif run.find(".//{*}blip") is not None or run.find(".//{*}imagedata") is not None:
            _add(run, "t", PICTURE)
    for cell in root.iterfind("{*}sheetData/{*}row/{*}c[{*}f]"):
        if not cell.findtext("{*}v") and cell.get("t") != "str":  # no program has computed it
            cell.set("t", "inlineStr")
            _add(cell, "is/t", f"={cell.findtext('{*}f')} {unread('the result of a formula')}")
    if etree.QName(root).localname == "sld":
        shapes = root.find(".//{*}spTree")
        for shape in shapes.findall(".//{*}pic"):
            _add(_add(shapes, "sp/txBody"), "p/r/t", PICTURE, DRAWING)
            shape.getparent().remove(shape)
        body = _add(shapes, "sp/txBody")
        _add(body, "p/r/t", SLIDE, DRAWING)
        shapes.insert(0, body.getparent())


def _mark_open_document(root: Any, parts: dict[str, bytes]) -> None:
    shared = _xml(parts.get("styles.xml", b"<none/>"))
    heights = {
        _attribute(look.getparent(), "name"): _attribute(look, "text-position")
        for look in [*shared.iter("{*}text-properties"), *root.iter("{*}text-properties")]
    }
    for span in root.findall(".//{*}span"):
        height = heights.get(_attribute(span, "style-name"), "")
        if re.match(r"su|-?[1-9]", height):
            span.text = shifted("".join(span.itertext()), not height.startswith(("sub", "-")))
            del span[:]
    for image in root.findall(".//{*}frame/{*}image"):
        _add(_add(image.getparent(), "text-box"), "p", PICTURE, ODF_TEXT)
        image.getparent().remove(image)
    for page in root.iterfind(".//{*}presentation/{*}page"):
        box = _add(page, "frame/text-box")
        _add(box, "p", SLIDE, ODF_TEXT)
        page.insert(0, box.getparent())
    if (body := root.find("{*}body/{*}text")) is not None:
        for margin in shared.iter("{*}header", "{*}footer"):
            if text := "".join(margin.itertext()).strip():
                _add(body, "p", f"{etree.QName(margin).localname.title()}: {text}", ODF_TEXT)


def _marked_rtf(data: bytes) -> bytes:
    def replace(run: re.Match[str]) -> str:
        plain = re.sub(escape, lambda code: chr(int(code[1]) % 0x10000), run[3])
        text = shifted(plain, run[1].startswith(("super", "up")))
        return run[2] + " " + "".join(c if c.isascii() else f"{{\\uc0\\u{ord(c)} }}" for c in text)

    escape = r"\\u(-?\d+) ?(?:\\'..|\?)?"  # a character, and what older readers show instead
    words = r"(?:\s*\\(?!nosupersub|plain|up0|dn0|par\b|u-?\d)[a-z]+-?\d*)*+"
    letters = rf"(?:{escape}|\\'..|[^\\{{}}])+"
    raised = rf"\\(super|sub|up[1-9]\d*|dn[1-9]\d*)\b({words}) ?[\r\n]*({letters})"
    text = re.sub(raised, lambda run: f"\\{run[1]}{replace(run)}", data.decode("latin-1"))
    return re.sub(r"(?=\{\\\*\\shppict)|(?<!shppict)(?=\{\\pict)", PICTURE, text).encode("latin-1")


def _sheets(text: str, parts: dict[str, bytes]) -> list[Section]:
    def headed(found: re.Match[str]) -> str:
        head, _, *rows = found[0].splitlines()
        cells = [re.split(r"(?<!\\)\|", row)[1:-1] for row in (head, *rows)]
        return table([[unescaped(cell).replace(r"\|", "|") for cell in row] for row in cells])

    book = _xml(parts.get("xl/workbook.xml") or parts["content.xml"])
    sheets = list(book.iter("{*}sheet", "{*}table"))
    hidden = [_attribute(s, "name") for s in sheets if s.get("state", "visible") != "visible"]
    # A lone sheet gets no heading.
    first = next(name for s in sheets if (name := _attribute(s, "name")) not in hidden)
    pieces = [first, *re.split(r"(?m)^## (.*)\n", text)]
    sections = [
        Section(f"sheet {unescaped(name)}", TABLE.sub(headed, body).strip())
        for name, body in zip(pieces[::2], pieces[1::2], strict=True)
    ]
    gaps = [f"the hidden sheet {name}" for name in hidden]
    gaps += ["a chart or picture"] * any(p.startswith(("xl/charts", "xl/media")) for p in parts)
    gaps += ["hidden rows or columns"] * any(map(HIDDEN_CELLS.search, parts.values()))
    return [*sections, Section("", "\n".join(map(unread, gaps)))]


def _xml(part: bytes) -> Any:
    return etree.fromstring(part, etree.XMLParser(resolve_entities=False, huge_tree=True))


def _attribute(element: Any, name: str) -> str:
    """In whichever namespace, since each format has two or more."""
    found = () if element is None else element.items()
    return next((str(value) for key, value in found if key.rpartition("}")[2] == name), "")


def _add(parent: Any, path: str, text: str | None = None, namespace: str = "") -> Any:
    for tag in path.split("/"):
        prefix = namespace or f"{{{etree.QName(parent).namespace}}}"
        parent = etree.SubElement(parent, prefix + tag)
    parent.text = text
    return parent
