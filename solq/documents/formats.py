"""Tell a file's format, and read it with the right reader."""

import codecs
import dataclasses
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from solq.documents import prose, tables
from solq.documents.document import MB, Columns, Document, ReadLimits, UnreadableError, text_fault
from solq.documents.encoding import clean, decode

# Raise it when the same file would give another text.
READER_VERSION = 1
SUFFIXES = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ".rst", ".log"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON"),
    **dict.fromkeys((".xlsx", ".xlsm"), "XLSX"),
    ".pdf": "PDF",
    ".docx": "DOCX",
    ".zip": "zip",
}
SUPPORTED = "txt, Markdown, HTML, PDF, DOCX, CSV, TSV, XLSX, JSONL or zip"
TABLE_READERS = {"CSV": tables.read_csv, "JSON": tables.read_json, "XLSX": tables.read_xlsx}
OLD_OFFICE_MAGIC = bytes.fromhex("d0cf11e0a1b11ae1")


def suffix(path: str) -> str:
    """Empty for `README`, and for `minutes 12.03.2025`."""
    found = PurePosixPath(path).suffix.lower().rstrip()
    return found if re.fullmatch(r"\.\d?[a-z][a-z0-9]*", found) else ""


def needs_a_parser(path: str) -> bool:
    """Such a file is slow to read, and gives exactly one document."""
    return SUFFIXES.get(suffix(path)) in ("PDF", "DOCX", "HTML")


def read_documents(
    path: str, load: Callable[[], bytes], columns: Columns, limits: ReadLimits
) -> Iterator[Document]:
    """At least one document. Raises only `MemoryError`."""
    kind = SUFFIXES.get(suffix(path), "text")
    try:
        if suffix(path) and suffix(path) not in SUFFIXES:
            raise UnreadableError(
                "unsupported_format",
                f"{suffix(path)} files are not supported. Save it as {SUPPORTED}.",
            )
        data = load()
        kind = _format(path, data, columns, limits)
        if kind in TABLE_READERS and needs_a_parser(path):
            raise UnreadableError("unsupported_format", "The file is XLSX. Rename it to .xlsx.")
        for document in _read(kind, path, data, columns):
            fault = document.error or text_fault(document.text)
            yield dataclasses.replace(document, text="", error=fault) if fault else document
    except UnreadableError as error:
        yield Document(path, error=error.reason)
    except MemoryError:
        raise
    except Exception as error:  # parsers raise nearly anything on a damaged file
        message = f"The file is damaged, or is not {kind}: {clean(str(error))[:200]}"
        yield Document(path, error=("corrupt_file", message))


def _read(kind: str, path: str, data: bytes, columns: Columns) -> Iterator[Document]:
    if kind in TABLE_READERS:
        yield from TABLE_READERS[kind](path, data, columns)
    elif kind == "PDF":
        text, partly_scanned = prose.read_pdf(data)
        yield Document(path, clean(text), flags=("scanned_pages",) if partly_scanned else ())
    else:
        reader = {"HTML": prose.read_html, "DOCX": prose.read_docx}.get(kind, decode)
        yield Document(path, clean(reader(data)))


def _format(path: str, data: bytes, columns: Columns, limits: ReadLimits) -> str:
    """The content decides where it can, since names lie."""
    if not data:
        raise UnreadableError("empty_document", "The file is empty.")
    if data.startswith(b"%PDF-"):
        return "PDF"
    if data.startswith(b"PK\x03\x04"):
        return _office_format(data, limits)
    if data.startswith(OLD_OFFICE_MAGIC):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise UnreadableError(
                "encrypted_file", "The file is encrypted. Save a copy without a password."
            )
        raise UnreadableError(
            "unsupported_format", "The file has an old Office format. Save it as DOCX or XLSX."
        )
    if suffix(path):
        return SUFFIXES[suffix(path)]
    start = data[:1024].removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if start.startswith((b"<!doctype html", b"<html")):
        return "HTML"
    if re.match(rb'(\[\s*)?\{\s*"', start):
        return "JSON"
    return "CSV" if columns.text else "text"


def _office_format(data: bytes, limits: ReadLimits) -> str:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if sum(member.file_size for member in members) > 2 * limits.file_bytes:
        raise UnreadableError(
            "too_large", f"The file unpacks to over {2 * limits.file_bytes // MB:,} MB, the limit."
        )
    folders = {member.filename.partition("/")[0] for member in members}
    if "word" in folders:
        return "DOCX"
    if "xl" in folders:
        return "XLSX"
    raise UnreadableError(
        "unsupported_format", "The file is a zip, but not DOCX or XLSX. Rename it to .zip."
    )
