"""Find a table's header and its text and id columns, and make a document of each row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from solq.documents.document import Columns, Document, UnreadableError
from solq.documents.encoding import clean

TEXT_NAMES = frozenset(
    ("text", "content", "body", "document", "article", "fulltext", "正文", "内容", "文本", "全文")
)
ID_NAMES = ("id", "documentid", "docid", "customid", "编号", "序号")
NO_VALUE = ("", "-", "?", "na", "nan", "null", "none", "unknown")
QUESTION = re.compile("[?？]")
HEADER_SEARCH_ROWS = 30
LONGEST_COLUMN_NAME = 60


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # the line or row that an editor shows
    cells: Sequence[str]
    fault: str | None = None  # why it could not be parsed

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: list[Row]
    unit: str  # what messages call a row: "Line", "Row" or "Item"


def name_key(name: str) -> str:
    """`Full Text `, `full_text` and `FULLTEXT` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def names_text_column(cells: Sequence[str], columns: Columns) -> bool:
    wanted = {name_key(columns.text)} if columns.text else TEXT_NAMES
    return any(len(cell) < 200 and name_key(cell) in wanted for cell in cells)


def find_table(rows: list[Row], columns: Columns, unit: str) -> Table:
    """Drop empty rows and the titles above the header."""
    rows = [row for row in rows if row.fault or row.filled]
    if not rows:
        return Table([], [], unit)
    start = _named_header(rows[:HEADER_SEARCH_ROWS], columns)
    if start is None:
        start = _guessed_header(rows)
    if start is None:
        count = max(len(row.cells) for row in rows)
        return Table([f"column {number + 1}" for number in range(count)], rows, unit)
    return Table(rows[start].cells, rows[start + 1 :], unit)


def row_documents(path: str, table: Table, columns: Columns) -> Iterator[Document]:
    if not table.rows:
        raise UnreadableError("empty_document", "The table has no rows of data.")
    text_at = _text_index(table, columns.text)
    id_at = _id_index(table, columns.id, text_at)
    first_use: dict[str, int] = {}
    for position, row in enumerate(table.rows, 1):
        place = f"{table.unit} {row.number}"
        row_id = "" if id_at is None else clean(row.cell(id_at))
        text = clean(row.cell(text_at))
        error = None
        if row.fault:
            error = "bad_row", f"{place} {row.fault}"
        elif row_id and first_use.setdefault(row_id, row.number) != row.number:
            earlier = f"{table.unit.lower()} {first_use[row_id]}"
            error = "duplicate_id", f"{place} repeats the id {row_id!r} of {earlier}."
        elif not text:
            error = "empty_document", f"{place} has no text in {table.header[text_at].strip()!r}."
        yield Document(path, "" if error else text, row_id or str(position), bool(row_id), error)


def _named_header(top: list[Row], columns: Columns) -> int | None:
    """A title may be a text column's name too, and so may a value such as `article`."""
    named = [
        index
        for index, row in enumerate(top)
        if names_text_column(row.cells, columns) and (columns.text or not _is_data(top, index))
    ]
    if not named:
        return None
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
        if _width(cell) > LONGEST_COLUMN_NAME:
            if not QUESTION.search(cell) or any(map(QUESTION.search, column)):
                return False
        elif all(map(_is_figure, column)):
            if _is_figure(cell):
                return False
            has_label |= not re.search(r"\d", cell) and name_key(cell) not in NO_VALUE
    return has_label


def _is_figure(cell: str) -> bool:
    return _width(cell) <= LONGEST_COLUMN_NAME and sum(map(str.isdigit, cell)) > len(cell) / 3


def _columns_named(rows: list[Row], index: int) -> int:
    """If this row were the header. pandas and R give their column of row numbers no name."""
    numbered = any(below.cell(0).isdigit() for below in rows[index + 1 : index + 2])
    return rows[index].filled + (numbered and not rows[index].cell(0))


def _follows_gap(rows: list[Row], index: int) -> bool:
    return rows[index].number > rows[index - 1].number + 1


def _holds_values(row: Row) -> bool:
    return _holds_prose(row) or any(re.search(r"^\s*\d|\d\d|[.!。！]$", cell) for cell in row.cells)


def _holds_prose(row: Row) -> bool:
    return any(_width(cell) > LONGEST_COLUMN_NAME for cell in row.cells)


def _width(text: str) -> int:
    """In bytes, as a Chinese character says about as much as three letters."""
    return len(text.strip().encode(errors="replace"))


def _text_index(table: Table, wanted: str | None) -> int:
    if wanted is not None:
        return _named_index(table, wanted)
    keys = [name_key(name) for name in table.header]
    if keys.count("text") == 1:
        return keys.index("text")
    sample = table.rows[:1000]
    sizes = [sum(_width(row.cell(at)) for row in sample) / len(sample) for at in range(len(keys))]
    longest, runner_up = sorted([*sizes, 0, 0], reverse=True)[:2]
    named = [at for at, key in enumerate(keys) if key in TEXT_NAMES]
    if len(named) == 1 and sizes[named[0]] * 3 >= longest:
        return named[0]
    if len(keys) == 1 or (longest > LONGEST_COLUMN_NAME and longest >= 3 * runner_up):
        return sizes.index(longest)
    raise UnreadableError(
        "unknown_column",
        f"It isn't clear which column holds the text. {_listing(table)} "
        "Name one with --text-column (text_column in the API).",
    )


def _id_index(table: Table, wanted: str | None, text_at: int) -> int | None:
    if wanted is not None:
        return _named_index(table, wanted)
    keys = [name_key(name) for name in table.header]
    named = [keys.index(name) for name in ID_NAMES if name in keys]
    # Also `ticket_id` or `TicketID`, if it is the only one of its kind.
    alike = [
        at
        for at, name in enumerate(table.header)
        if re.search(r"[ _-](?i:id)$|[a-z]I[Dd]$", name.strip())
    ]
    for at in named or (alike if len(alike) == 1 else []):
        ids = [row_id for row in table.rows if (row_id := row.cell(at).strip())]
        if at != text_at and len(ids) == len(set(ids)):
            return at
    return None


def _named_index(table: Table, wanted: str) -> int:
    found = [at for at, name in enumerate(table.header) if name == wanted] or [
        at for at, name in enumerate(table.header) if name_key(name) == name_key(wanted)
    ]
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise UnreadableError(
            "unknown_column", f"The table has {count} column {wanted!r}. {_listing(table)}"
        )
    return found[0]


def _listing(table: Table) -> str:
    names = [repr(name.strip()[:LONGEST_COLUMN_NAME]) for name in table.header if name.strip()]
    return f"Its columns are: {', '.join(names[:100]) or 'none'}."
