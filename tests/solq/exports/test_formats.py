"""Each format is read back by a library that did not write it."""

import csv
import io
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import openpyxl
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from solq.documents.document import ReadLimits
from solq.documents.formats import Reader
from solq.documents.tables.records import TableOptions
from solq.documents.tables.values import cell_of
from solq.exports.formats import write
from solq.exports.table import Column, Export

NAMES = ["code", "count", "price", "urgent", "day"]
ROWS = [
    ["007", 3, 1.5, True, date(2025, 3, 1)],
    ['Say "世界";\nbye', -2, -0.25, False, None],
    [None, None, 2, None, date(2025, 3, 2)],
]
FORMULAS = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1", "\t=1", "a;=1+1", "a\n=HYPERLINK(1)", "{=1}"]


def written(name, names, rows, arrow_schema=None):
    cells = ([*map(cell_of, row), None] for row in rows)
    file = io.BytesIO()
    write(file, name, Export([*map(Column, [*names, "flags"])], cells, "flags", arrow_schema))
    file.seek(0)
    return file


def sheet_rows(file):
    return list(openpyxl.load_workbook(file).active.iter_rows())


def test_csv():
    table = polars.read_csv(written("csv", NAMES, ROWS), try_parse_dates=True).drop("flags")
    assert (table.columns, [*map(list, table.rows())]) == (NAMES, ROWS)


def test_jsonl():
    table = polars.read_ndjson(written("jsonl", NAMES, ROWS)).drop("flags")
    table = table.with_columns(polars.col("day").str.to_date())
    assert (table.columns, [*map(list, table.rows())]) == (NAMES, ROWS)


def test_xlsx():
    header, *rows = (
        [c.value for c in row[:-1]] for row in sheet_rows(written("xlsx", NAMES, ROWS))
    )
    assert (header, [[*row[:-1], row[-1] and row[-1].date()] for row in rows]) == (NAMES, ROWS)
    assert [*map(type, rows[0])] == [str, int, float, bool, datetime]


def test_parquet(tmp_path):
    (tmp_path / "o.parquet").write_bytes(written("parquet", NAMES, ROWS).read())
    table = duckdb.read_parquet(str(tmp_path / "o.parquet")).select(*NAMES)
    assert [*map(str, table.types)] == ["VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "DATE"]
    assert [*map(list, table.fetchall())] == ROWS


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_of_a_csv_is_a_formula_under_either_list_separator(separator):
    text = written("csv", FORMULAS, [FORMULAS]).read().decode("utf-8-sig")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    "text", ["-5", "+5", "-1.5e-3", "-1,5", "-1.234,50", "-12 %", "-", "a\n- item", "a; -5", "'a"]
)
def test_a_number_or_harmless_text_gets_no_apostrophe(text):
    table = pandas.read_csv(written("csv", ["a"], [[text]]), dtype=str)
    assert table["a"].tolist() == [text]


def test_text_stays_text_in_a_workbook():
    texts = [*FORMULAS, "007", "TRUE", "http://a.example", "<r><t>a</t></r>"]
    for row in sheet_rows(written("xlsx", texts, [texts])):
        assert [(cell.data_type, cell.value) for cell in row[:-1]] == [("s", t) for t in texts]


def test_what_excel_would_change_is_kept_as_text_or_flagged():
    values = [12345678901234567890, date(1850, 1, 1), "a" * 40_000]
    row = [cell.value for cell in sheet_rows(written("xlsx", "abc", [values]))[1]]
    assert row == ["12345678901234567890", "1850-01-01", "a" * 32_767, "cell_cut"]


def test_columns_of_one_name_all_come_back():
    line = written("jsonl", ["a", "a", "a_2"], [[1, 2, 3]]).read()
    assert json.loads(line) == {"a": 1, "a_3": 2, "a_2": 3, "flags": None}


def test_a_column_of_mixed_kinds_is_text_in_parquet():
    table = polars.read_parquet(written("parquet", "ab", [[1, 2**70], ["007", 1]]))
    assert table.drop("flags").rows() == [("1", str(2**70)), ("007", "1")]


def test_a_parquet_files_own_types_and_values_come_back():
    moment = datetime(2025, 3, 1, 12, 30, tzinfo=UTC)
    columns = {
        "small": pa.array([1, None], pa.int8()),
        "narrow": pa.array([0.1, None], pa.float32()),
        "money": pa.array([Decimal("1.10"), None], pa.decimal128(5, 2)),
        "when": pa.array([moment, None], pa.timestamp("ms", "Europe/Berlin")),
        "exact": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns")),
        "hour": pa.array([time(1, 2, 3), None]),
        "took": pa.array([timedelta(days=2, microseconds=5), None]),
        "raw": pa.array([b"\0\xff", None]),
        "label": pa.array(["", None]).dictionary_encode(),
        "tags": pa.array([["a"], None]),
        "point": pa.array([{"x": 1, "y": "b"}, None]),
    }
    source = io.BytesIO()
    pq.write_table(pa.table(columns), source)
    header, *records = Reader(ReadLimits()).table("t.parquet", source.getvalue, TableOptions())
    file, rows = io.BytesIO(), (record.cells for record in records)
    write(file, "parquet", Export([*map(Column, header.columns)], rows, "", header.arrow_schema))
    assert pq.read_table(file).equals(pq.read_table(source))
