"""Read the cells of a Parquet file. It needs the extra `parquet`."""

import base64
import importlib.util
import re
from collections.abc import Iterator
from typing import Any

from solq.documents.document import MISSING_EXTRA, UnreadableError
from solq.documents.tables.table import Lazy, Row, Table
from solq.documents.tables.values import Cell, Typed, cell_of, text_of

_ROWS_AT_ONCE = 1024


def require_pyarrow() -> None:
    if importlib.util.find_spec("pyarrow") is None:
        message = "Parquet needs the extra `parquet`. Install it with: pip install 'solq[parquet]'"
        raise UnreadableError(MISSING_EXTRA, message)


def read_parquet(data: bytes) -> Table:
    require_pyarrow()
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data))

    def rows() -> Iterator[Row]:
        batches = file.iter_batches(_ROWS_AT_ONCE, use_threads=False)
        every = (row for batch in batches for row in zip(*map(_cells, batch.columns), strict=True))
        for number, row in enumerate(every, 1):
            yield Row(number, [Typed(text_of(c), c) if not isinstance(c, str) else c for c in row])

    types = base64.b64encode(file.schema_arrow.remove_metadata().serialize()).decode()
    return Table(file.schema_arrow.names, Lazy(rows), "Row", arrow_schema=types)


def _cells(column: Any) -> list[Cell]:
    """Arrow spells what Python would change: nanoseconds, and a narrow float's digits."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_timestamp(kind):
        texts = column.cast(pa.string()).to_pylist()
        return [text and ["datetime", re.sub(r"\.0+(?!\d)", "", text)] for text in texts]
    if pa.types.is_float32(kind):
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_time64(kind) or kind == pa.duration("ns"):
        coarser = pa.time64("us") if pa.types.is_time64(kind) else pa.duration("us")
        column = column.cast(coarser, safe=False)
    return [*map(cell_of, column.to_pylist())]
