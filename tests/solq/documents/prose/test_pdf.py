import socket

import pytest

from solq.documents.document import ReadLimits
from solq.documents.prose import ocr
from tests.solq.documents.samples import PICTURE, outcomes, pdf, read, scan, text_of, text_page

needs_ocr = pytest.mark.skipif(not ocr.is_installed(), reason="needs the extra `ocr`")
COLUMNS = [
    ["The pears were small", "because the summer", "was much too dry."],
    ["Our hens laid well", "since the new shed", "keeps them warm."],
    ["The shop was busy", "whenever the ferry", "brought visitors."],
]
STAMP = text_page("Scanned by the town registry", 400, 20)


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)


def by_row(columns, drop=0, size=10):
    return b"".join(
        text_page(column[row], 30 + 190 * at, 700 - 1.3 * size * row - drop * at, size)
        for row in range(len(columns[0]))
        for at, column in enumerate(columns)
        if column[row]
    )


def lines(*texts):
    return by_row([texts])


def test_pdf_pages_are_read_in_order_whatever_the_name():
    data = pdf(text_page("First page."), text_page("Second page."))
    for name in ("a.PDF", "a.txt", "a"):
        assert text_of(name, data) == "First page.\nSecond page."


def test_a_partly_scanned_pdf_is_flagged(without_ocr):
    (document,) = read("a.pdf", pdf(text_page("Cover."), PICTURE))
    assert (document.text, document.flags) == ("Cover.", ("scanned_pages",))


@pytest.mark.parametrize(("count", "drop"), [(2, 0), (3, 0), (2, 7)])
def test_columns_that_are_drawn_row_by_row_are_read_one_by_one(count, drop):
    title = "A title that is wide enough to run across the first gutter of the page"
    page = text_page(title, 30, 714) + by_row(COLUMNS[:count], drop) + text_page("7", 30, 40)
    expected = [title, *(line for column in COLUMNS[:count] for line in column), "7"]
    assert [*filter(None, text_of("a.pdf", pdf(page)).split("\n"))] == expected


def test_a_table_keeps_its_rows_and_its_empty_cells():
    page = by_row([["Month", "March", "April"], ["In", "400", ""], ["Out", "", "400"]])
    assert text_of("a.pdf", pdf(page)) == "Month | In | Out\nMarch | 400 |\nApril | | 400"
    page = by_row([["Mend the roof", "Paint the hall"], ["By the end of May", "When it is dry"]])
    assert text_of("a.pdf", pdf(page)).startswith("Mend the roof By the end of May\n")


@pytest.mark.parametrize(
    ("start", "end", "joined"),
    [
        ("She is a full-", "time cook.", "She is a full-time cook."),
        ("It is a well-", "known fact.", "It is a well-known fact."),
        ("The yearly inspec-", "tion is due.", "The yearly inspection is due."),
        ("Zorblat met zor-", "blat.", "Zorblat met zorblat."),
        ("We re-cover and re-", "cover.", "We re-cover and re-cover."),
        ("Both pre-", "and post-war.", "Both pre- and post-war."),
        ("Pages 10-", "12.", "Pages 10-\n12."),
    ],
)
def test_a_hyphen_goes_only_from_a_word_that_is_known_without_it(start, end, joined):
    assert text_of("a.pdf", pdf(lines(start, end))) == joined


def test_powers_and_indices_are_marked():
    small = "/F1 6 Tf {} Ts ({}) Tj /F1 10 Tf 0 Ts".format
    page = f"BT /F1 10 Tf 20 700 Td (10) Tj {small(4, 4)} ( of H) Tj {small(-2, 2)} (O) Tj ET"
    assert text_of("a.pdf", pdf(page.encode())) == "10⁴ of H₂O"


def test_a_forms_values_stand_beside_their_labels():
    def field(row, entries):
        foot = 697 - 13 * row
        return f"/Subtype /Widget /T (f{row}) /Rect [200 {foot} 400 {foot + 12}] {entries}"

    fields = [
        field(0, "/FT /Tx /V (A tile fell)"),
        field(1, "/FT /Btn /V /Yes /AS /Yes /AP << /N << /Yes 5 0 R >> >>"),
        field(2, "/FT /Ch /Ff 131072 /Opt [[(n) (North)] [(s) (South)]] /V (s)"),
        field(3, "/FT /Tx /F 2 /V (Hidden)"),
        "/Subtype /FreeText /Rect [30 500 200 520] /Contents (Typed later)",
    ]
    data = pdf(lines("Cause:", "Urgent:", "Wing:", "Signed:"), annotations=fields)
    expected = "Cause: A tile fell\nUrgent: ☒\nWing: South\nSigned:\n\nTyped later"
    assert text_of("a.pdf", data) == expected


def test_a_stamp_does_not_pass_for_a_scans_text(without_ocr):
    (document,) = read("a.pdf", pdf(scan(lines("Hello.")) + STAMP))
    assert document.error[0] == "scanned_pdf"
    assert "solq[ocr]" in document.error[1]


def test_a_scan_that_has_a_text_layer_and_a_page_with_a_logo_need_no_ocr(without_ocr):
    pages = scan(b"") + b"3 Tr " + text_page("One."), PICTURE + b" " + text_page("Two.")
    (document,) = read("a.pdf", pdf(*pages))
    assert (document.text, document.flags) == ("One.\nTwo.", ())


@needs_ocr
def test_a_crooked_scan_is_read_in_order_with_no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It connected."))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("It looked up a host."))
    ocr._engine.cache_clear()
    (document,) = read("a.pdf", pdf(text_page("Cover."), scan(by_row(COLUMNS, size=14), 2)))
    assert document.flags == ("ocr",)
    assert document.text.split() == " ".join(["Cover.", *map(" ".join, COLUMNS)]).split()


@needs_ocr
def test_the_number_of_scanned_pages_is_limited():
    data = pdf(PICTURE, PICTURE)
    assert outcomes("a.pdf", data, ReadLimits(ocr_pages=1)) == [("a.pdf", "too_large")]
