"""Choose a table's text and id columns, and make a document of each row."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from solq.documents.document import SKIPPED_SHEET, Columns, Document, UnreadableError
from solq.documents.encoding import clean
from solq.documents.tables.table import (
    LONGEST_COLUMN_NAME,
    TEXT_NAMES,
    Table,
    listing,
    name_key,
    names_a_column,
    text_size,
)

ID_NAMES = ("id", "documentid", "docid", "customid", "编号", "序号")


def table_documents(path: str, tables: Sequence[Table], columns: Columns) -> Iterator[Document]:
    """Of a workbook's sheets, those that lack the text column are named as left out."""
    chosen = [table for table in tables if names_a_column(table.header, columns.text_names)]
    if not chosen:
        largest = max(tables, key=lambda table: sum(len(table.header) for _ in table.rows))
        chosen = [table for table in tables if table.header == largest.header]
    for table in tables:
        sheet_path = f"{path}/{table.sheet}"
        if all(table is not each for each in chosen):
            reason = f"The sheet was left out: it lacks the text column of {chosen[0].sheet!r}."
            yield Document(sheet_path, error=(SKIPPED_SHEET, reason))
        elif len(chosen) == 1:
            yield from _row_documents(path, table, columns)
        else:
            try:
                yield from _row_documents(sheet_path, table, columns)
            except UnreadableError as error:
                yield Document(sheet_path, error=error.reason)


def _row_documents(path: str, table: Table, columns: Columns) -> Iterator[Document]:
    if not any(table.rows):
        raise UnreadableError("empty_document", "The table has no rows of data.")
    text_at = [_named_index(table, name) for name in columns.text_names] or [_text_index(table)]
    text_names = " or ".join(repr(table.header[at].strip()) for at in text_at)
    id_at = _id_index(table, columns.id, text_at)
    first_use: dict[str, int] = {}
    for position, row in enumerate(table.rows, 1):
        place = f"{table.unit} {row.number}"
        row_id = "" if id_at is None else clean(row.cell(id_at))
        text = "\n\n".join(filter(None, (clean(row.cell(at)) for at in text_at)))
        error = None
        if row.fault:
            error = "bad_row", f"{place} {row.fault}"
        elif row_id and first_use.setdefault(row_id, row.number) != row.number:
            earlier = f"{table.unit.lower()} {first_use[row_id]}"
            error = "duplicate_id", f"{place} repeats the id {row_id!r} of {earlier}."
        elif not text:
            error = "empty_document", f"{place} has no text in {text_names}."
        yield Document(path, "" if error else text, row_id or str(position), bool(row_id), error)


def _text_index(table: Table) -> int:
    keys = [name_key(name) for name in table.header]
    if keys.count("text") == 1:
        return keys.index("text")
    sample = list(islice(table.rows, 1000))
    sizes = [
        sum(text_size(row.cell(at)) for row in sample) / len(sample) for at in range(len(keys))
    ]
    longest, runner_up = sorted([*sizes, 0, 0], reverse=True)[:2]
    named = [at for at, key in enumerate(keys) if key in TEXT_NAMES]
    if len(named) == 1 and sizes[named[0]] * 3 >= longest:
        return named[0]
    if len(keys) == 1 or (longest > LONGEST_COLUMN_NAME and longest >= 3 * runner_up):
        return sizes.index(longest)
    raise UnreadableError(
        "unknown_column",
        f"It isn't clear which column holds the text. {listing(table.header)} "
        "Name one with --text-column (text_column in the API).",
    )


def _id_index(table: Table, wanted: str | None, text_at: list[int]) -> int | None:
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
        if at not in text_at and len(ids) == len(set(ids)):
            return at
    return None


def _named_index(table: Table, wanted: str) -> int:
    found = [at for at, name in enumerate(table.header) if name == wanted] or [
        at for at, name in enumerate(table.header) if name_key(name) == name_key(wanted)
    ]
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise UnreadableError(
            "unknown_column", f"The table has {count} column {wanted!r}. {listing(table.header)}"
        )
    return found[0]
