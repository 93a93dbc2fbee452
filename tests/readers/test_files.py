"""Files as other programs write them."""

import json
import struct
import subprocess
import sys
import zipfile
from email.message import EmailMessage
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest

from chatbot.decoding import encoding_of
from chatbot.errors import ChatbotError
from chatbot.readers.formats import parse, whole_text
from chatbot.readers.pages import Page, as_file
from chatbot.readers.splitting import split
from chatbot.settings import Settings
from chatbot.storage import library
from chatbot.storage.database import Database
from chatbot.storage.index import Index
from tests.documents import image, package
from tests.servers import call

FILES = Path(__file__).with_name("files")


def read(name, called=None):
    notes = []
    return whole_text((FILES / name).read_bytes(), called or name, notes.append), notes


@pytest.mark.parametrize(
    ("name", "expected", "note"),
    [
        ("cp1250.txt", "Schůzka v Brně", "is read as cp1250"),
        ("meta1250.html", "Schůzka v Brně", "is read as cp1250"),
        ("cp1251.txt", "Совещание в Москве", "is read as cp1251"),
        ("gbk.txt", "北京的会议", "is read as gb18030"),
        ("sjis.txt", "東京の会議", "is read as cp932"),
        ("utf16-no-bom.txt", "The meeting is", ""),
        ("utf8-cut.txt", "Größe der Tür", ""),
        ("nul.log", "boot ok", ""),
        ("color.log", "INFO", ""),
        ("orders.xlsx", "[sheet Sheet]\n| order_id | status | amount |", ""),
        ("slides.pptx", "[slide 1]\n## Quarterly results", ""),
        ("terms.docx", "10² m. Dose 5 x 10⁶. Price ~~500~~ 400", ""),
        ("terms.docx", "HEADER Invoice no 4711\n\nFooter:\n\nFOOTER IBAN", ""),
        ("superscript.html", "5 x 10⁶ cells; $19⁹⁹", ""),
        ("form.pdf", "Maria Rossi", ""),
        ("table.pdf", "| Rent | 900.00 | |\n| 2 May | Transfer | | 900.00 |", ""),
        ("two-columns.pdf", "Left column line 2 goes on\nRight column line 0", ""),
        ("partly-scanned.pdf", "[page 4]\n[not read: a scan", "(page 2, page 3, page 4)"),
        ("letter.eml", "Subject: Kündigung\n\nThe deposit of 1200 €", ""),
        ("plot.ipynb", "plot()\n```\nOutput:\n[not read: a picture]", "a picture (cell 2)"),
        ("dose.docx", "$x^{2}$\n\n[not read: a picture]\n\na_b *c*", "a picture"),
        ("dose.pptx", "[slide 2]\n[not read: a picture]", "a picture (slide 2)"),
        ("dose.xlsx", "Report 2026\n| id | when | amount | note |\n| ---", "hidden sheet Hid"),
        ("ligatures.pdf", "السلام عليكم، الاجتماع في الغرفة 25 يوم الثلاثاء.", ""),
        ("dose.pdf", "10⁻³ H₂O", ""),
    ],
)
def test_a_file_is_read_and_its_gaps_are_named(name, expected, note):
    text, notes = read(name)
    assert expected in text
    assert len(notes) == bool(note) and note in "".join(notes)


@pytest.mark.parametrize("name", sorted(path.name for path in FILES.glob("dose.*")))
def test_a_power_stays_a_power(name):
    assert "5 x 10⁶" in read(name)[0]


@pytest.mark.parametrize("name", ["letter.eml", "plot.ipynb", "superscript.html", "dose.odp"])
def test_a_format_is_known_without_a_name(name):
    assert read(name, "stdin")[0] == read(name)[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_encoding_gives_back_the_same_bytes(encoding, mark):
    assert encoding_of(f"{mark}The crème brûlée costs 5 €.\r\n".encode(encoding)) == encoding


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("iso2022_jp", "会議は Friday の午後三時に始まります。"),
        ("iso2022_jp_ext", "会議は ｷﾝﾖｳﾋﾞ の午後三時に始まります。"),
        ("iso2022_kr", "회의는 Friday 오후 세 시에 시작합니다."),
    ],
)
def test_a_script_that_is_spelt_in_the_bytes_of_ascii(encoding, text):
    assert whole_text(text.encode(encoding), "a.txt") == text


def test_a_coloured_log_in_an_old_encoding_is_text():
    log = "\x1b[31mОшибка\x1b[0m: не удалось открыть файл\n" * 9
    assert whole_text(log.encode("cp1251"), "a.log") == log.strip()


def test_a_page_that_claims_latin_1_keeps_its_euros():
    page = Page("http://a.test/", "text/html", "iso-8859-1", "<p>“5 €”</p>".encode("cp1252"))
    assert whole_text(*as_file(page)) == "“5 €”"


def test_a_saved_page_loses_its_menu():
    article = "".join(f"<p>{n}. {'Bees fly far for clover. ' * 9}</p>" for n in range(5))
    html = f"<html><body><nav><a href='/'>Sign in</a></nav><article>{article}</article></body>"
    text = whole_text(html.encode(), "a.html")
    assert "clover" in text and "Sign in" not in text


def test_a_mail_keeps_its_formatting_and_names_its_attachment():
    (mail := EmailMessage()).set_content("106")
    mail.add_alternative("<p>10<span style='vertical-align: super'>6</span></p>", subtype="html")
    mail.add_attachment(image(), "image", "png", filename="scan.png")
    assert whole_text(bytes(mail), "a.eml") == "10⁶\n[not read: the attachment scan.png]"


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_every_passage_of_a_table_has_its_column_names(delimiter):
    lines = ["Stock", "|part|count|", *(f"|bolt {n}|{n * 7}|" for n in range(240))]
    if delimiter == "|":
        lines.insert(2, "|---|---|")
        sections = parse("\n".join(lines).encode(), "a.md")
    else:
        text = "\n".join(line.strip("|").replace("|", delimiter) for line in lines)
        sections = parse(text.encode(), "a.csv")
    passages = [p.replace(" ", "") for section in sections for p in split(section.text)]
    assert len(passages) > 3 and all("|part|count|\n|---|---|\n" in p for p in passages)
    assert "".join(passages).count("|bolt") == 240


@pytest.mark.parametrize("name", ["a.csv", "a.py"])
def test_a_passage_names_its_lines(name):
    text = "\n".join(f"row {number},value" for number in range(1, 500))
    sections = parse(text.encode(), name)
    assert len(sections) > 5
    for section in sections:
        first, last = map(int, section.place.removeprefix("lines ").split("-"))
        kept = section.text.replace(" | ", ",")
        assert [n for n in range(2, 500) if f"row {n}," in kept] == [
            *range(max(2, first), last + 1)
        ]


def test_a_text_too_long_for_a_message_is_refused_unread():
    with pytest.raises(ChatbotError, match="limit of 8 MB"):
        whole_text(b"\0" * 9_000_000, "a.md")


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_a_zip_that_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path):
    archive = zipfile.ZipFile(bomb := tmp_path / "a", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/workbook.xml", "w") as part:
        part.writelines([b" " * 1_000_000] * 250)
    sizes = struct.pack("<I", 250_000_000), struct.pack("<I", 99)
    (tmp_path / "understated").write_bytes(bomb.read_bytes().replace(*sizes))
    script = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (150_000_000, 150_000_000))
from chatbot.readers.formats import ChatbotError, parse
for name in "a", "understated":
    try:
        parse(open(name, "rb").read(), name)
    except ChatbotError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "larger than the limit of 50 MB" in said and "Bad CRC" in said


def test_a_piped_pdf_is_read_like_an_attached_one(chatbot, provider):
    provider.says("A letter.")
    result = chatbot("chat", "sum up", stdin=(FILES / "partly-scanned.pdf").read_bytes())
    assert "not read in The piped input: a scan" in result.stderr
    assert "Cover letter" in provider.requests[-1].last


def test_a_long_page_is_read_in_parts(chatbot, provider, web):
    text = "\n\n".join(f"Paragraph {number} is about bees." for number in range(800))
    web.routes["/long"] = lambda http: http.send(text, kind="text/plain")
    url = f"{web.url}/long"
    provider.says(*(call("read_page", url=url, part=part) for part in (1, 2, 3)), "Done.")
    chatbot("chat", f"Read {url}")
    first, second, third = (request.last for request in provider.requests[1:])
    assert "part=2 reads on" in first and "Paragraph 799" not in first
    assert "Paragraph 799" in second and "has no part 3" in third
    assert web.visits == ["/long"]


@pytest.mark.parametrize("above", ["", "Report\n", "Costs,,Sales\n", "sep=,\n"])
def test_titles_are_not_taken_for_column_names(above):
    [section] = parse(f"{above},Q1,Q2\nTea,1,2\n".encode(), "a.csv")
    assert "|  | Q1 | Q2 |\n| --- |" in section.text


def test_a_space_after_a_mail_header_changes_nothing():
    spaced = (FILES / "letter.eml").read_bytes().replace(b"base64", b"base64 ")
    assert "1200 €" in whole_text(spaced, "a.eml")


def test_what_an_older_release_added_is_read_anew(chatbot, monkeypatch):
    source = str(chatbot.write("a.txt", "Bees fly."))
    embedder = SimpleNamespace(name="flat", embed=lambda texts: numpy.ones((len(texts), 2)))
    shelf = library.Library(Index(Database(), embedder, print), Settings())
    with monkeypatch.context() as older:
        older.setattr(library, "READERS", 1)
        shelf.add([source], print)
    assert shelf.add([source], print)["updated"] == 1
    assert shelf.add([source], print)["unchanged"] == 1


def test_a_short_page_keeps_its_table():
    html = b"<nav>Home</nav><table><tr><th>in</th><th>out</th></tr><tr><td></td><td>9</td></tr>"
    assert whole_text(html, "a.html") == "| in | out |\n| --- | --- |\n|  | 9 |"


def test_hidden_rows_are_named():
    book = zipfile.ZipFile(FILES / "orders.xlsx")
    hide = b'<row r="2"', b'<row r="2" hidden="1"'
    data = package({name: book.read(name).replace(*hide) for name in book.namelist()})
    text = whole_text(data, "a.xlsx")
    assert "A-1" not in text and "[not read: hidden rows or columns]" in text


def test_every_text_that_a_mail_shows_is_read():
    (mail := EmailMessage()).set_content("Before")
    mail.add_attachment(image(), "image", "png", disposition="inline")
    mail.add_attachment("After", disposition="inline")
    mail.add_attachment("<p>Footer</p>", subtype="html", disposition="inline")
    assert whole_text(bytes(mail), "a.eml").split() == ["Before", "After", "Footer"]


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("gb2312", "gbk", "朱镕基"),
        ("windows-874", "cp874", "สวัสดี"),
        ("iso-8859-1", "cp1252", "“5 €”"),
        ("iso-2022-jp", "iso-2022-jp", "会議"),
        ("shift_jis", "cp932", "①会議"),
        ("unknown-8bit", "utf-8", "Größe"),
        ("us-ascii", "utf-8", "Größe"),
    ],
)
def test_a_charset_means_what_it_does_to_a_mail_program(label, encoding, text):
    head = f"Content-Type: text/plain; charset={label}\n\n"
    assert whole_text(head.encode() + text.encode(encoding), "a.eml") == text


def test_one_stray_byte_leaves_the_rest_of_utf_8():
    half = "Совещание в Москве. " * 20
    text = whole_text(half.encode() + b"\xe9" + half.encode(), "a.txt")
    assert text == f"{half}\ufffd{half}"


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ({"text/html": "<b>9</b>", "text/plain": "<IPython.HTML object>"}, "**9**"),
        ({"application/json": {"a": 1}, "text/plain": "<JSON object>"}, '{"a": 1}'),
        ({"image/png": "AAAA", "text/latex": "$x^2$"}, "$x^2$"),
        ({"text/html": "<table>", "text/plain": "   a\n0  1"}, "   a\n0  1"),
    ],
)
def test_a_notebooks_output_is_read_in_its_most_telling_form(data, shown):
    book = {"cells": [{"cell_type": "code", "source": "x", "outputs": [{"data": data}]}]}
    assert whole_text(json.dumps(book).encode(), "a.ipynb").endswith(f"Output:\n{shown}")


def test_a_raised_minus_in_rtf_stays_one():
    assert whole_text(rb"{\rtf1 10{\super \u8722\'3f3} m}", "a.rtf") == "10⁻³ m"
