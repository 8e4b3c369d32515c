"""Small files of each format, made in memory."""

import io
import zipfile

import docx
import openpyxl

from solq.documents.archives import Unpacker
from solq.documents.document import Columns, ReadLimits
from solq.documents.formats import read_documents

ENGLISH = "The café on Mill Lane re-opened on Friday – “business is good”, its owner said, at £4."
CHINESE = "图书馆周日继续开放。试行六个月以来，平均每个周日有420人到馆，是一周中第二繁忙的一天。"
PICTURE = b"q 100 0 0 100 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q"


def read(name, data, limits=None, **columns):
    limits = limits or ReadLimits()
    return [
        document
        for path, load in Unpacker(limits).members(name, io.BytesIO(data))
        for document in read_documents(path, load, Columns(**columns), limits)
    ]


def text_page(text):
    return f"BT /F1 10 Tf 20 700 Td ({text}) Tj ET".encode()


def pdf(*pages, encrypted=False):
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in pages:
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents %d 0 R "
            b"/Resources << /Font << /F1 3 0 R >> >> >>" % (len(objects) + 2)
        )
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(page), page))
    data, index = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    secret = "ab" * 32
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{secret}> /U <{secret}> >>"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R {lock if encrypted else ''} >>\n"
    return data + f"xref\n0 {size}\n{index.decode()}{trailer}startxref\n{len(data)}\n%%EOF".encode()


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
