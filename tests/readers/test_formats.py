import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chatbot.decoding import decode
from chatbot.errors import ChatbotError
from chatbot.readers.formats import parse
from chatbot.readers.sections import Section
from tests.documents import package, pdf, word

NOTES = (
    "# Café\n\nThe crème brûlée costs 5 € – “really”.\n\n```\n# no heading\n```\n\n## "
    "Hours\nNine.\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it(encoding, line_end):
    sections = parse(NOTES.replace("\n", line_end).encode(encoding), "NOTES.MD")
    assert [section.place for section in sections] == ["Café", "Hours"]
    assert "\n".join(section.text for section in sections) == NOTES


def test_front_matter_is_no_heading():
    text = "--- \ntags: [house]\n---\n# Boiler\nOld.\n"
    assert parse(text.encode(), "a.md") == [Section("Boiler", text)]


def test_a_glyph_that_its_font_does_not_name_is_not_taken_for_a_letter():
    [page] = parse(pdf(r"Dose \003 50"), "a.pdf", (told := []).append)
    assert page.text.split()[:2] == ["Dose", "50"] and "font does not name" in told[0]


def test_pdf_word_and_html_say_where_text_stands():
    assert parse(pdf("One", "", "Three"), "a.pdf") == [
        Section("page 1", "One"),
        Section("page 3", "Three"),
    ]
    assert parse(word("Rent", "Due monthly."), "a.docx") == [
        Section("Rent", "# Rent\n\nDue monthly.")
    ]
    [section] = parse(b"<script>x()</script><h2>Rent</h2><p>a &amp; b</p>", "a.html")
    assert section == Section("Rent", "## Rent\n\na & b")


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.bin", bytes(range(256)) * 9, "binary"),
        ("a.pdf", pdf(""), "may be a scan"),
        ("a.pdf", b"%PDF-1.4 nothing", "damaged"),
        ("a.pdf", pdf("Secret", locked=True), "encrypted"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted"),
        ("a.docx", b"not a zip", "damaged"),
        ("a.docx", word("Bomb", "a" * 60_000_000), "limit of 50 MB"),
        ("a.zip", package({"a.txt": "a"}), "archive"),
        ("a.ipynb", b"{", "damaged"),
        ("a.txt", b" \n", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gives_its_reason(name, data, reason):
    with pytest.raises(ChatbotError, match=f"{name}.*{reason}"):
        parse(data, name)


@example("Todo\n✓ milk\n✓ eggs\n")
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_valid_utf_8_is_read_as_utf_8(text):
    assert decode(text.encode(), "a.txt") == text


def test_a_stray_nul_does_not_make_text_binary():
    assert decode("started\n\0\0✓ done\n".encode(), "a.log") == "started\n✓ done\n"
