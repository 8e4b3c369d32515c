"""Read a table file's rows and columns, in order and as they were written."""

import re
from collections.abc import Sequence

from solq.documents.encoding import decode
from solq.documents.tables.delimited import read_csv
from solq.documents.tables.json_rows import read_json
from solq.documents.tables.parquet import read_parquet
from solq.documents.tables.table import Table
from solq.documents.tables.workbook import read_workbook

TABLE_FORMATS = ("CSV", "JSON", "workbook", "Parquet")


def read_tables(
    kind: str,
    data: bytes,
    wanted: Sequence[str] = (),
    encoding: str | None = None,
    keep_empty: bool = False,
) -> list[Table]:
    """One table, or one for each sheet that holds anything. Empty rows are left out.

    `wanted` are names that the caller expects in the header. They only help to find it.
    """
    if kind == "workbook":
        return read_workbook(data, wanted)
    if kind == "Parquet":
        return [read_parquet(data)]
    text = re.sub("\r\r?\n|\r", "\n", decode(data, encoding)).rstrip("\0\x1a")
    # A table that was copied from a chat keeps its code fence. The line numbers stay as they are.
    if text.lstrip().startswith("```") and text.rstrip().endswith("\n```"):
        text = re.sub("```.*", "", text.rstrip().removesuffix("```"), count=1)
    return [read_csv(text, wanted, keep_empty) if kind == "CSV" else read_json(text, wanted)]
