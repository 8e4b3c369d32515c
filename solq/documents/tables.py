"""Readers of the formats that hold one document a row."""

import csv
import dataclasses
import io
import itertools
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from solq.documents.columns import (
    HEADER_SEARCH_ROWS,
    Row,
    Table,
    find_table,
    names_text_column,
    row_documents,
)
from solq.documents.document import SKIPPED_SHEET, Columns, Document, UnreadableError
from solq.documents.encoding import decode

SEPARATORS = ",\t;|"


def read_csv(path: str, data: bytes, columns: Columns) -> Iterator[Document]:
    csv.field_size_limit(sys.maxsize)
    lines = _lines(data)
    if declared := re.fullmatch('"?sep=(.)"?', lines[0], re.IGNORECASE):
        separator, lines[0] = declared[1], ""
    else:
        separator = max(SEPARATORS, key=lambda choice: _separator_fit(lines, choice, columns))
    table = find_table(list(_csv_rows(lines, separator)), columns, "Line")
    width = len(table.header)
    for index, row in enumerate(table.rows):
        if not any(cell.strip() for cell in row.cells[width:]):
            continue
        if width == 1:  # a lone column needs no quotes
            table.rows[index] = Row(row.number, [lines[row.number - 1]])
        else:
            table.rows[index] = dataclasses.replace(
                row,
                fault=f"has {len(row.cells)} fields, but the header has {width}. "
                f"Put quotes around a text that contains {separator!r}.",
            )
    return row_documents(path, table, columns)


def read_json(path: str, data: bytes, columns: Columns) -> Iterator[Document]:
    """JSON Lines, or one array of objects."""
    lines = _lines(data)
    unit, values = "Line", list(_json_lines(lines))
    objects = sum(isinstance(value, dict) for _, value in values)
    if len(values) == 1 or objects < len(values):
        try:
            whole = json.loads("\n".join(lines), strict=False)
        except ValueError as error:
            if not objects and any(isinstance(value, ValueError) for _, value in values):
                raise UnreadableError("corrupt_file", f"The file is not JSON: {error}.") from error
        else:
            unit, values = "Item", list(enumerate(_json_items(whole, columns), 1))
    records = [
        (number, {columns.text or "text": value} if isinstance(value, str) else value)
        for number, value in values
    ]
    header = list({key: None for _, value in records if isinstance(value, dict) for key in value})
    rows = [_json_row(number, value, header) for number, value in records]
    return row_documents(path, Table(header, rows, unit), columns)


def read_xlsx(path: str, data: bytes, columns: Columns) -> Iterator[Document]:
    import openpyxl

    tables = {}
    for sheet in openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=True
    ).worksheets:
        sheet.reset_dimensions()  # some writers record a wrong size
        rows = [
            Row(number, [_excel_text(value) for value in values])
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1)
        ]
        table = find_table(rows, columns, "Row")
        if table.header:
            tables[sheet.title] = table
    if not tables:
        raise UnreadableError("empty_document", "The workbook has no rows of data.")
    chosen = [title for title in tables if names_text_column(tables[title].header, columns)]
    if not chosen:
        largest = max(tables.values(), key=lambda table: len(table.rows) * len(table.header))
        chosen = [title for title in tables if tables[title].header == largest.header]
    for title, table in tables.items():
        sheet_path = f"{path}/{title}"
        if title not in chosen:
            reason = f"The sheet was left out: it lacks the text column of {chosen[0]!r}."
            yield Document(sheet_path, error=(SKIPPED_SHEET, reason))
        elif len(chosen) == 1:
            yield from row_documents(path, table, columns)
        else:
            try:
                yield from row_documents(sheet_path, table, columns)
            except UnreadableError as error:
                yield Document(sheet_path, error=error.reason)


def _lines(data: bytes) -> list[str]:
    # Not `splitlines`, which also splits at a U+2028 inside a value.
    lines = [line.rstrip(" ") for line in re.split("\r\r?\n|\r|\n", decode(data))]
    filled = [index for index, line in enumerate(lines) if line]
    if filled and lines[filled[0]].startswith("```") and lines[filled[-1]] == "```":
        lines[filled[0]] = lines[filled[-1]] = ""
    return lines


def _csv_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """A line with broken quotes fails alone, instead of swallowing the lines after it."""
    start = width = 0
    while start < len(lines):
        offset = start
        rest = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = offset + reader.line_num
                if separator == "\t" and _are_whole_rows(lines[start:end], width):
                    raise csv.Error
                yield Row(start + 1, cells)
                start, width = end, len(cells) or width
        except csv.Error:
            if separator == "\t":  # most writers of TSV give quotes no meaning
                yield Row(start + 1, lines[start].split("\t"))
            else:
                yield Row(start + 1, [], 'has a quote that is not closed, or not doubled ("").')
            start += 1


def _are_whole_rows(lines: list[str], width: int) -> bool:
    """Two stray quotes make one cell of the rows between them.

    The lines of a real cell lack a row's tabs, unless they are indented with them.
    """
    filled = [line for line in lines if line]
    is_row = (line.count("\t") == width - 1 and not line.startswith("\t") for line in filled)
    return width > 1 and len(filled) > 1 and all(is_row)


def _separator_fit(lines: list[str], separator: str, columns: Columns) -> tuple[bool, float]:
    """The right separator shows the text column's name, and gives rows of one width."""
    parsed = (row for row in _csv_rows(lines, separator) if row.fault or row.filled)
    rows = list(itertools.islice(parsed, HEADER_SEARCH_ROWS))
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    named = any(len(row.cells) > 1 and names_text_column(row.cells, columns) for row in rows)
    return named, max(widths.values(), default=0) / max(len(rows), 1)


def _json_lines(lines: list[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line := line.strip("\ufeff\x00 \t"):  # joined files have a byte-order mark each
            try:
                yield number, json.loads(line, strict=False)
            except ValueError as error:
                yield number, error


def _json_items(whole: Any, columns: Columns) -> list[Any]:
    if isinstance(whole, dict) and not names_text_column(list(whole), columns):
        # It wraps its rows if they are most of it. A document's own list of authors is not.
        sizes = {key: len(_json_text(value)) for key, value in whole.items()}
        for key, value in whole.items():
            is_bulk = isinstance(value, list) and 2 * sizes[key] > sum(sizes.values())
            if is_bulk and all(isinstance(item, dict) for item in value):
                return list(value)
    return whole if isinstance(whole, list) else [whole]


def _json_row(number: int, value: Any, header: list[str]) -> Row:
    if isinstance(value, ValueError):
        return Row(number, [], f"is not valid JSON: {getattr(value, 'msg', value)}.")
    if not isinstance(value, dict):
        return Row(number, [], "is not a JSON object.")
    return Row(number, [_json_text(value.get(key)) for key in header])


def _json_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return json.dumps(value, ensure_ascii=False)


def _excel_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # Excel spells a control character, such as the CR of a line end, as `_x000D_`.
    text = "" if value is None else str(value)
    return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), text)
