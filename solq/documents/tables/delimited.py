"""Read the cells of a CSV or TSV file, whatever its separator."""

import csv
import dataclasses
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from solq.documents.tables.table import (
    HEADER_SEARCH_ROWS,
    Lazy,
    Row,
    Table,
    find_table,
    names_a_column,
)

SEPARATORS = ",\t;|"


def read_csv(text: str, wanted: Sequence[str], keep_empty: bool = False) -> Table:
    csv.field_size_limit(sys.maxsize)
    # Not `splitlines`, which also splits at a U+2028 inside a value.
    lines = re.sub(r'(?m)" +$', '"', text).split("\n")
    if declared := re.fullmatch('"?sep=(.)"?', lines[0].rstrip(" "), re.IGNORECASE):
        separator, lines[0] = declared[1], ""
    else:
        separator = max(SEPARATORS, key=lambda choice: _separator_fit(lines, choice, wanted))
    table = find_table(Lazy(lambda: _csv_rows(lines, separator)), wanted, "Line", keep_empty)
    width = len(table.header)

    def fitted(row: Row) -> Row:
        """A broken row keeps all its text, with what is left over in its last cell."""
        if row.fault:
            return Row(row.number, lines[row.number - 1].split(separator, width - 1), row.fault)
        if not any(cell.strip() for cell in row.cells[width:]):
            return row
        if width == 1:  # a lone column needs no quotes
            return Row(row.number, [lines[row.number - 1]])
        return Row(
            row.number,
            [*row.cells[: width - 1], separator.join(row.cells[width - 1 :])],
            f"has {len(row.cells)} fields, but the header has {width}. "
            f"Put quotes around a text that contains {separator!r}.",
        )

    return dataclasses.replace(table, rows=Lazy(lambda: map(fitted, table.rows)))


def _csv_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """A line with broken quotes fails alone, instead of swallowing the lines after it."""
    start = width = 0
    # A cell keeps its leading spaces, unless the file puts one before a cell's opening quote.
    spaced_quote = re.compile(f'(^|{re.escape(separator)}) +"[^"]')
    is_spaced = any(map(spaced_quote.search, lines))
    while start < len(lines):
        offset = start
        rest = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=is_spaced, strict=True)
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


def _separator_fit(lines: list[str], separator: str, wanted: Sequence[str]) -> tuple[bool, float]:
    """The right separator shows the text column's name, and gives rows of one width."""
    parsed = (row for row in _csv_rows(lines, separator) if row.fault or row.filled)
    rows = list(itertools.islice(parsed, HEADER_SEARCH_ROWS))
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    named = any(len(row.cells) > 1 and names_a_column(row.cells, wanted) for row in rows)
    return named, max(widths.values(), default=0) / max(len(rows), 1)
