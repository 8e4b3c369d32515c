"""Readers of the formats that hold one document.

Each imports its library on first use, so that a folder of plain text waits for none of them.
"""

import io
import re
from collections.abc import Iterator
from typing import Any

from solq.documents.document import UnreadableError
from solq.documents.encoding import decode

HTML_CHARSET = re.compile(rb"charset\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
# Editors leave these in place when they save a page in another encoding.
UNRELIABLE_CHARSET = re.compile("utf|iso-8859-1$|latin|windows-1252|.*ascii", re.IGNORECASE)
HTML_FURNITURE = "//head|//script|//style|//noscript|//template|//nav|//footer|//aside"
HTML_BLOCKS = "//p|//div|//li|//tr|//br|//h1|//h2|//h3|//h4|//h5|//h6|//pre|//blockquote"

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
WORD_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Deleted and moved-away text, tab stops, and the second copy of each text box.
WORD_UNSEEN = {"del", "moveFrom", "pPr", "Fallback"}


def read_html(data: bytes) -> str:
    import lxml.etree
    import lxml.html
    import trafilatura

    declared = HTML_CHARSET.search(data[:4096])
    charset = declared[1].decode() if declared else None
    markup = decode(data, None if charset and UNRELIABLE_CHARSET.match(charset) else charset)
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    markup = re.sub("\r\n?", "\n", markup).replace("\0", "")
    page = lxml.etree.fromstring(markup.encode() or b" ", parser)
    if page is None:
        return ""
    for element in page.xpath(HTML_FURNITURE):
        element.drop_tree()
    if main_text := trafilatura.extract(page, include_comments=False):
        return main_text
    # A page too short or too plain to have a main part.
    for element in page.xpath(HTML_BLOCKS):
        element.tail = "\n" + (element.tail or "")
    return str(page.text_content())


def read_pdf(data: bytes) -> tuple[str, bool]:
    """The text, and whether some pages are only pictures."""
    import pypdfium2
    from pypdfium2 import raw

    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError(
                "encrypted_file", "The PDF is encrypted. Save a copy without a password."
            ) from error
        raise
    pages = []
    scanned = False
    with pdf:
        for page in pdf:
            # PDFium puts these marks where a hyphen broke a word between lines.
            text = re.sub("[\x02\ufffe](\r\n)?", "", page.get_textpage().get_text_range())
            if not text.strip():
                scanned |= any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
            pages.append(text)
            page.close()
    text = "\n".join(pages)
    if scanned and not text.strip():
        raise UnreadableError(
            "scanned_pdf", "The PDF is scanned: it has pictures but no text. Run OCR on it first."
        )
    return text, scanned


def read_docx(data: bytes) -> str:
    import docx
    from docx.oxml import parse_xml

    document = docx.Document(io.BytesIO(data))
    notes = [
        parse_xml(relation.target_part.blob)
        for relation in document.part.rels.values()
        if relation.reltype.endswith(("/footnotes", "/endnotes"))
    ]
    return "".join(piece for root in (document.element.body, *notes) for piece in _word_text(root))


def _word_text(element: Any) -> Iterator[str]:
    """python-docx's own `text` leaves out tracked insertions, form fields and text boxes."""
    for child in element.iterchildren("*"):
        name = child.tag.rpartition("}")[2]
        if name == "t":
            yield child.text or ""
        elif child.tag == WORD + "tr":
            cells = (" ".join("".join(_word_text(cell)).split()) for cell in child)
            yield " | ".join(filter(None, cells)) + "\n"
        elif name in WORD_MARKS:
            yield WORD_MARKS[name]
        elif name not in WORD_UNSEEN:
            yield from _word_text(child)
            if name in ("p", "tbl"):
                yield "\n\n"
