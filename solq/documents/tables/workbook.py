"""Read the cells of an Excel or OpenDocument workbook."""

import dataclasses
import io
import re
from collections.abc import Sequence

from solq.documents.document import UnreadableError
from solq.documents.tables.table import Row, Table, find_table
from solq.documents.tables.values import NULL, Typed, cell_of

Corner = tuple[int, int]  # a row and a column, from 0


def read_workbook(data: bytes, wanted: Sequence[str]) -> list[Table]:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except python_calamine.PasswordError as error:
        raise UnreadableError(
            "encrypted_file", "The file is encrypted. Save a copy without a password."
        ) from error
    tables = []
    for about in book.sheets_metadata:
        if about.typ == python_calamine.SheetTypeEnum.WorkSheet:
            try:
                sheet = book.get_sheet_by_name(about.name)
            except python_calamine.CalamineError as error:
                if "Cell limit" not in str(error):
                    raise
                message = f"The sheet {about.name!r} spans too many cells. Delete any stray ones."
                raise UnreadableError("too_large", message) from error
            grid = [[*map(_cell, row)] for row in sheet.to_python(skip_empty_area=False)]
            table = find_table([Row(at + 1, row) for at, row in enumerate(grid)], wanted, "Row")
            if rows := list(table.rows):
                _fill_merged(grid, sheet.merged_cell_ranges or [], rows[0].number - 1)
            if table.header:
                tables.append(dataclasses.replace(table, rows=rows, sheet=about.name))
    if not tables:
        raise UnreadableError("empty_document", "The workbook has no rows of data.")
    return tables


def _fill_merged(grid: list[list[str]], merged: list[tuple[Corner, Corner]], first: int) -> None:
    """Only from the row `first` on, since a merged title would pass for a header."""
    for (top, left), (bottom, right) in merged:
        if first <= top < len(grid) and left < len(grid[top]):
            for row in grid[top : bottom + 1]:
                row[left : right + 1] = [cell or grid[top][left] for cell in row[left : right + 1]]


def _cell(value: object) -> str:
    if isinstance(value, float):
        # Excel shows 15 digits, so 0.1 + 0.2 is 0.3.
        if not value.is_integer():
            return Typed(f"{value:.15g}", cell_of(value))
        return Typed(str(int(value)), cell_of(int(value) if abs(value) < 2**53 else value))
    if not isinstance(value, str):
        return Typed(str(value), cell_of(value))
    # Excel spells a control character, such as the CR of a line end, as `_x000D_`.
    return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value) or NULL
