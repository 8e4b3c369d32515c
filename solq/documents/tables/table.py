"""A table's cells, and the search for its header among titles and empty rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

TEXT_NAMES = frozenset(
    ("text", "content", "body", "document", "article", "fulltext", "正文", "内容", "文本", "全文")
)
NO_VALUE = ("", "-", "?", "na", "nan", "null", "none", "unknown")
QUESTION = re.compile("[?？]")
HEADER_SEARCH_ROWS = 30
LONGEST_COLUMN_NAME = 60

Thing = TypeVar("Thing")


@dataclass(frozen=True)
class Lazy(Generic[Thing]):
    """Parses anew for each pass, since a table's rows take many times the memory of its file."""

    make: Callable[[], Iterator[Thing]]

    def __iter__(self) -> Iterator[Thing]:
        return self.make()


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # the line or row that an editor shows
    cells: Sequence[str]  # Those that are not text are `Typed`.
    fault: str | None = None  # why it could not be parsed

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Iterable[Row]  # It can be read more than once.
    unit: str  # what messages call a row: "Line", "Row" or "Item"
    sheet: str = ""
    arrow_schema: str | None = None


def name_key(name: str) -> str:
    """`Full Text `, `full_text` and `FULLTEXT` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def names_a_column(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether a cell is one of the `wanted` names, or with none, a usual name for a text."""
    keys = {*map(name_key, wanted)} or TEXT_NAMES
    return any(cell in wanted or (len(cell) < 200 and name_key(cell) in keys) for cell in cells)


def listing(header: Sequence[str]) -> str:
    names = [repr(name.strip()[:LONGEST_COLUMN_NAME]) for name in header if name.strip()]
    return f"Its columns are: {', '.join(names[:100]) or 'none'}."


def find_table(
    rows: Iterable[Row], wanted: Sequence[str], unit: str, keep_empty: bool = False
) -> Table:
    """Drop empty rows and the titles above the header.

    With `keep_empty`, a table of one column keeps each empty cell that its file spells out.
    """
    filled = Lazy(lambda: (row for row in rows if row.fault or row.filled))
    top = list(islice(filled, 4 * HEADER_SEARCH_ROWS))
    if not top:
        return Table([], [], unit)
    start = _named_header(top[:HEADER_SEARCH_ROWS], wanted)
    if start is None:
        start = _guessed_header(top)
    if start is None:
        return headless_table(filled, unit)
    header = top[start]
    if keep_empty and len(header.cells) == 1:
        filled = Lazy(lambda: (row for row in rows if row.fault or row.filled or row.cells == [""]))
    below = Lazy(lambda: (row for row in filled if row.number > header.number))
    return Table(header.cells, below, unit)


def headless_table(rows: Iterable[Row], unit: str) -> Table:
    count = max((len(row.cells) for row in rows), default=0)
    return Table([f"column {number + 1}" for number in range(count)], rows, unit)


def _named_header(top: list[Row], wanted: Sequence[str]) -> int | None:
    """A title may be a text column's name too, and so may a value such as `article`."""
    named = [
        index
        for index, row in enumerate(top)
        if names_a_column(row.cells, wanted) and (wanted or not _is_data(top, index))
    ]
    if not named:
        return None
    # Export details above the header may name one of the columns, but hardly all of them.
    in_full = [at for at in named if all(names_a_column(top[at].cells, [n]) for n in wanted)]
    named = in_full or named
    start = next((index for index in named[:2] if top[index].filled > 1), named[0])
    return None if any(_holds_prose(row) and row.filled > 1 for row in top[:start]) else start


def _guessed_header(rows: list[Row]) -> int | None:
    """The rows above it are dropped, so in doubt it is the earlier one. `None` if there is none."""
    top = rows[:HEADER_SEARCH_ROWS]
    width = Counter(row.filled for row in rows[: 4 * len(top)]).most_common(1)[0][0]
    full = [index for index in range(len(top)) if _columns_named(top, index) >= width] or [0]
    start = full[0]
    if _holds_prose(rows[start]):
        return start if _heads_a_survey(top, start) else None
    for index in full[1:] if width > 1 else full[1:2]:
        if _holds_prose(rows[index]) or "\n" in "".join(rows[index].cells):
            break
        # Export details stand above the header, apart from it.
        above_prose = any(map(_holds_prose, rows[index + 1 : index + 2]))
        if above_prose and _follows_gap(rows, index) and not _holds_values(rows[index]):
            start = index
    return start


def _is_data(rows: list[Row], index: int) -> bool:
    row = rows[index]
    if _holds_prose(row) and any(cell.isdigit() for cell in row.cells):
        return True
    has_header = any(
        _columns_named(rows, above) >= max(2, row.filled) and not _holds_values(rows[above])
        for above in range(index)
    )
    return has_header and (_holds_values(row) or not _follows_gap(rows, index))


def _heads_a_survey(rows: list[Row], index: int) -> bool:
    """A header has long cells only if they are questions. Data that is taken for one is lost, so
    all must agree: no answer asks anything, and a plain word stands above a column of figures.
    """
    row, below = rows[index], [other for other in rows[index + 1 :] if not other.fault]
    if not below or any(map(_holds_prose, rows[:index])):
        return False
    has_label = False
    for at, cell in enumerate(row.cells):
        column = [other.cell(at) for other in below]
        if text_size(cell) > LONGEST_COLUMN_NAME:
            if not QUESTION.search(cell) or any(map(QUESTION.search, column)):
                return False
        elif all(map(_is_figure, column)):
            if _is_figure(cell):
                return False
            has_label |= not re.search(r"\d", cell) and name_key(cell) not in NO_VALUE
    return has_label


def _is_figure(cell: str) -> bool:
    return text_size(cell) <= LONGEST_COLUMN_NAME and sum(map(str.isdigit, cell)) > len(cell) / 3


def _columns_named(rows: list[Row], index: int) -> int:
    """If this row were the header. pandas and R give their column of row numbers no name."""
    numbered = any(below.cell(0).isdigit() for below in rows[index + 1 : index + 2])
    return rows[index].filled + (numbered and not rows[index].cell(0))


def _follows_gap(rows: list[Row], index: int) -> bool:
    return rows[index].number > rows[index - 1].number + 1


def _holds_values(row: Row) -> bool:
    return _holds_prose(row) or any(re.search(r"^\s*\d|\d\d|[.!。！]$", cell) for cell in row.cells)


def _holds_prose(row: Row) -> bool:
    return any(text_size(cell) > LONGEST_COLUMN_NAME for cell in row.cells)


def text_size(text: str) -> int:
    """In bytes, as a Chinese character says about as much as three letters."""
    return len(text.strip().encode(errors="replace"))
