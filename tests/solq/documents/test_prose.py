import codecs
import random
import unicodedata

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from solq.documents.encoding import clean
from tests.solq.documents import samples
from tests.solq.documents.samples import CHINESE, ENGLISH, PICTURE, pdf, read, text_page

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"]


def text_of(name, data):
    (document,) = read(name, data)
    assert document.error is None
    return document.text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("line", "encoding"),
    [(line, encoding) for line in (ENGLISH, CHINESE) for encoding in UNICODE]
    + [
        (ENGLISH, "cp1252"),
        ("Größere Änderungen für Übermorgen: Straßen schließen früh.", "cp1252"),
        ("L'été dernier, l'élève a été reçu à l'école.", "cp1252"),
        ("你好", "gb18030"),
        ("圖書館週日繼續開放。試行六個月以來，平均每個週日有許多人到館。", "big5"),
        ("図書館は日曜日も開館します。半年の試行で、多くの人が訪れました。", "cp932"),
        ("Библиотека будет открыта по воскресеньям, потому что пришло много людей.", "cp1251"),
    ],
)
def test_every_encoding_and_line_end_gives_the_same_text(line, encoding, line_end):
    text = f"{line}\n\n{line}\n{line}"
    assert text_of("a.TXT", f"{text}\n".replace("\n", line_end).encode(encoding)) == text


def test_utf8_with_a_stray_windows_byte_keeps_both():
    assert text_of("a.txt", CHINESE.encode() + b" caf\xe9") == f"{CHINESE} café"


def test_decomposed_accents_nul_and_invisible_marks_are_cleaned():
    messy = unicodedata.normalize("NFD", ENGLISH).replace("Mill", "Mi\0l\u00adl")
    assert text_of("a.md", messy.encode()) == ENGLISH


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from("ae\u0301 \n\r\t\0\x1b[1m\u00a0\u200b\u2028\ud800世")))
def test_cleaning_twice_changes_nothing(text):
    assert clean(clean(text)) == clean(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_html_gives_its_main_text_only(encoding):
    paragraphs = [f"{CHINESE} {number} &amp; more." for number in range(8)]
    page = (
        '<html><head><meta charset="utf-8"><style>p {}</style></head><body><nav>Home</nav>'
        f"<script>alert(1)</script><article><p>{'</p><p>'.join(paragraphs)}</p></article>"
        "<footer>Privacy</footer></body></html>"
    )
    assert text_of("a.html", page.encode(encoding)) == "\n".join(paragraphs).replace("&amp;", "&")


@pytest.mark.parametrize(
    "page",
    [
        "<p>Closed today.</p>",
        "<body><form><div>Closed today.</div></form></body>",
        '<?xml version="1.0" encoding="utf-8"?><html><body><p>Closed today.</p></body></html>',
    ],
)
def test_a_very_short_page_is_read(page):
    assert text_of("a.htm", page.encode()) == "Closed today."


def test_pdf_pages_are_read_in_order_whatever_the_name():
    data = pdf(text_page("First page."), text_page("Second page."))
    for name in ("a.PDF", "a.txt", "a"):
        assert text_of(name, data) == "First page.\nSecond page."


def test_a_partly_scanned_pdf_is_flagged():
    (document,) = read("a.pdf", pdf(text_page("Cover."), PICTURE))
    assert (document.text, document.flags) == ("Cover.", ("scanned_pages",))


def test_docx_gives_paragraphs_tables_and_tracked_insertions():
    document = docx.Document()
    paragraph = document.add_paragraph(CHINESE)._p
    for change in ("<w:ins {}><w:r><w:t>New.</w:t></w:r></w:ins>", "<w:del {}>Old.</w:del>"):
        paragraph.append(parse_xml(change.format(nsdecls("w"))))
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Cost", "12"
    document.add_paragraph("The end.")
    assert text_of("a.docx", samples.saved(document)) == f"{CHINESE}New.\n\nCost | 12\n\nThe end."


OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
BAD_FILES = [
    ("empty.txt", b"", "empty_document", "empty"),
    ("blank.txt", codecs.BOM_UTF8 + b" \r\n", "empty_document", "no text"),
    ("blank.html", b"<html><script>go()</script></html>", "empty_document", "no text"),
    ("comment.html", b"<!-- nothing -->", "empty_document", "no text"),
    ("noise.txt", random.Random(0).randbytes(4000), "unknown_encoding", "not text"),
    ("program", b"\x7fELF\x02\x01\x01\0\0" * 50, "unsupported_format", "binary"),
    ("photo.png", b"\x89PNG", "unsupported_format", ".png"),
    ("cut.pdf", pdf(text_page("Hello."))[:60], "corrupt_file", "PDF"),
    ("locked.pdf", pdf(text_page("Hello."), encrypted=True), "encrypted_file", "password"),
    ("scan.pdf", pdf(PICTURE), "scanned_pdf", "OCR"),
    ("cut.docx", samples.word("Hello.")[:500], "corrupt_file", "DOCX"),
    ("old.docx", OLD_OFFICE, "unsupported_format", "old Office"),
    ("lock.docx", OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "encrypted_file", "passw"),
    ("table.docx", samples.workbook(a=[["text"], ["a"], ["b"]]), "unsupported_format", ".xlsx"),
    ("cut.zip", samples.archive({"a.txt": "Hello."})[:30], "corrupt_file", "zip"),
]


@pytest.mark.parametrize(
    ("name", "data", "code", "cause"), BAD_FILES, ids=[b[0] for b in BAD_FILES]
)
def test_a_bad_file_says_why(name, data, code, cause):
    (document,) = read(name, data)
    assert (document.path, document.text, document.error[0]) == (name, "", code)
    assert cause in document.error[1]
