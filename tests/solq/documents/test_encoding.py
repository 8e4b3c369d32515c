import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solq.documents.encoding import clean, is_encoding
from tests.solq.documents.samples import CHINESE, ENGLISH, read, text_of

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("line", "encoding"),
    [(line, encoding) for line in (ENGLISH, CHINESE) for encoding in UNICODE]
    + [
        (ENGLISH, "cp1252"),
        ("Größere Änderungen für Übermorgen: Straßen schließen früh.", "cp1252"),
        ("L'été dernier, l'élève a été reçu à l'école.", "cp1252"),
        ("Zamówienie będzie gotowe w środę, a książki przyjdą później.", "cp1250"),
        ("주문한 물건이 아직 오지 않았습니다.", "cp949"),
        (CHINESE, "gb18030"),
        ("你好", "gb18030"),
        ("圖書館週日繼續開放。試行六個月以來，平均每個週日有許多人到館。", "big5"),
        ("図書館は日曜日も開館します。半年の試行で、多くの人が訪れました。", "cp932"),
        ("Библиотека будет открыта по воскресеньям, потому что пришло много людей.", "cp1251"),
    ],
)
def test_every_encoding_and_line_end_gives_the_same_text(line, encoding, line_end):
    text = f"{line}\n\n{line}\n{line}"
    assert text_of("a.TXT", f"{text}\n".replace("\n", line_end).encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ENGLISH, "gb18030"),
        ("naïve", "cp1252"),
        ("20 °C", "latin-1"),
        ("ありがとう", "Shift_JIS"),
        ("wie äöü und ß", "cp1252"),
    ],
)
def test_a_named_encoding_settles_what_the_bytes_cannot(text, encoding):
    assert text_of("a.txt", text.encode(encoding), encoding=encoding) == text
    assert text_of("a.csv", f'text\n"{text}"'.encode(encoding), encoding=encoding) == text
    page = f"<meta charset=koi8-r><p>{text}"
    assert text_of("a.html", page.encode(encoding), encoding=encoding) == text


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_named_encoding_spoils_no_unicode_file(saved_as):
    assert text_of("a.txt", ENGLISH.encode(saved_as), encoding="cp1250") == ENGLISH


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_file_that_ends_in_half_a_character_is_read_with_a_mark(saved_as):
    text = f"{CHINESE}\n" * 3
    assert text_of("a.txt", f"{text}馆".encode(saved_as)[:-1]) == f"{text}\ufffd"


@pytest.mark.parametrize("rest", [b"", b" au lait"])
def test_a_byte_that_does_not_fit_the_named_encoding_is_named(rest):
    (document,) = read("a.txt", CHINESE.encode() + b" caf\xe9" + rest, encoding="utf-8")
    assert document.error[0] == "unknown_encoding"
    assert "Byte 131" in document.error[1]


@pytest.mark.parametrize("name", ["ISO-8859-1", "latin_1"])
def test_text_that_is_called_latin_1_keeps_its_windows_signs(name):
    text = "It’s €5 – no more."
    assert text_of("a.txt", text.encode("cp1252"), encoding=name) == text
    mail = f"Content-Type: text/plain; charset={name}\n\n{text}"
    assert text_of("a.eml", mail.encode("cp1252")) == text


def test_a_terminals_cursor_codes_are_not_binary():
    assert text_of("a.log", b"\x1b[2K\x1b[1Gstep done\x1b[?25h") == "step done"


def test_only_the_names_of_text_encodings_are_taken():
    assert [is_encoding(name) for name in ("GBK", "utf8", "rot13", "", "nope")] == [1, 1, 0, 0, 0]


def test_the_whole_file_decides_its_encoding():
    text = "Plain words. " * 30_000 + CHINESE
    assert text_of("a.txt", text.encode()) == text


@pytest.mark.parametrize(
    "data", [b"\x1b[31mred\x1b[0m ~{ab~}", b"red ~{ab~}\x1a", b"red ~{ab~}" + 400 * b"\0"]
)
def test_colours_and_padding_are_not_binary(data):
    assert text_of("a.log", data) == "red ~{ab~}"


def test_decomposed_accents_nul_and_invisible_marks_are_cleaned():
    messy = unicodedata.normalize("NFD", ENGLISH).replace("Mill", "Mi\0l\u00adl")
    assert text_of("a.md", messy.encode()) == ENGLISH


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from("ae\u0301 \n\r\t\0\x1b[1m\u00a0\u200b\u2028\ud800世")))
def test_cleaning_twice_changes_nothing(text):
    assert clean(clean(text)) == clean(text)
