"""Small files of each format, made in memory."""

import io
import math
import zipfile
import zlib

import docx
import openpyxl
import pypdfium2

from solq.documents.archives import Unpacker
from solq.documents.document import Columns, ReadLimits
from solq.documents.formats import Reader

ENGLISH = "The café on Mill Lane re-opened on Friday – “business is good”, its owner said, at £4."
CHINESE = "图书馆周日继续开放。试行六个月以来，平均每个周日有420人到馆，是一周中第二繁忙的一天。"
PICTURE = b"q 100 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q"


def read(name, data, limits=None, encoding=None, **columns):
    limits = limits or ReadLimits()
    return [
        document
        for path, load in Unpacker(limits).members(name, io.BytesIO(data))
        for document in Reader(limits, Columns(**columns), encoding).documents(path, load)
    ]


def text_of(name, data, **options):
    (document,) = read(name, data.encode() if isinstance(data, str) else data, **options)
    assert document.error is None
    return document.text


def outcomes(name, data, limits=None):
    return [
        (document.id(None), document.error[0] if document.error else document.text)
        for document in read(name, data, limits)
    ]


def text_page(text, x=20, y=700, size=10):
    return f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET\n".encode()


def pdf(*pages, encrypted=False, annotations=()):
    """`annotations` go on the first page, and count as the fields of a form."""
    first = 4 + 2 * len(pages)
    listed = " ".join(f"{first + at} 0 R" for at in range(len(annotations))).encode()
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [%s] >> >>" % listed,
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in pages:
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents %d 0 R "
            b"/Resources << /Font << /F1 3 0 R >> >> /Annots [%s] >>"
            % (len(objects) + 2, listed * (len(objects) == 3))
        )
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(page), page))
    objects += [f"<< /Type /Annot {each} >>".encode() for each in annotations]
    data, index = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    secret = "ab" * 32
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{secret}> /U <{secret}> >>"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R {lock if encrypted else ''} >>\n"
    return data + f"xref\n0 {size}\n{index.decode()}{trailer}startxref\n{len(data)}\n%%EOF".encode()


def scan(page, degrees=0):
    """The drawing of a page as a grey picture, set askew."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turned = f"{cos:f} {sin:f} {-sin:f} {cos:f} 0 0 cm ".encode() + page
    picture = pypdfium2.PdfDocument(pdf(turned))[0].render(scale=2, grayscale=True)
    pixels = zlib.compress(picture.to_numpy().tobytes()).hex().encode()
    head = b"/W %d /H %d /BPC 8 /CS /G /F [/AHx /Fl]" % (picture.width, picture.height)
    return b"q 612 0 0 792 0 0 cm BI %s ID %s> EI Q\n" % (head, pixels)


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book)


def archive(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in members.items():
            zipped.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()
