"""Reads rows from dicts or a data frame, and adds columns to them.

No data frame library is imported unless the caller has used it or asks for it.
"""

import datetime
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from pydantic import BaseModel

Columns = dict[str, list[Any]]

_ROWS_PER_SLICE = 10_000
_LARGEST_EXACT_FLOAT = 2**53


class Table:
    """A copy of the caller's rows, which may change while their batch runs."""

    def __init__(self, rows: Any) -> None:
        self._library = _library_of(rows)
        self._rows: Any
        if self._library == "pandas":
            self._rows = rows.copy()
            _refuse_repeats(rows.columns)
        elif self._library == "polars":
            self._rows = rows.lazy().collect()
        elif self._library == "pyarrow":
            self._rows = rows  # It is immutable.
            _refuse_repeats(rows.schema.names)
        else:
            self._rows = list(_checked(rows))

    def __len__(self) -> int:
        return len(self._rows)

    def column_names(self) -> list[str]:
        rows = islice(self.as_dicts(), 1) if self._library else self._rows
        return list(dict.fromkeys(str(name) for row in rows for name in row))

    def as_json(self) -> Iterator[dict[str, Any]]:
        return (_plain(row) for row in self.as_dicts())

    def as_dicts(self) -> Iterator[dict[Any, Any]]:
        for start in range(0, len(self), _ROWS_PER_SLICE):
            end = start + _ROWS_PER_SLICE
            if self._library == "pandas":
                yield from self._rows.iloc[start:end].to_dict("records")
            elif self._library == "polars":
                yield from self._rows[start:end].to_dicts()
            elif self._library == "pyarrow":
                yield from self._rows[start:end].to_pylist()
            else:
                yield from self._rows[start:end]

    def to_pandas(self, added: Columns) -> Any:
        import pandas

        frame = self._rows if self._library == "pandas" else pandas.DataFrame(self._columns())
        new = pandas.DataFrame(
            {name: pandas.Series(each, dtype=_pandas_type(each)) for name, each in added.items()}
        )
        if not len(frame.columns):
            return new
        return pandas.concat([frame, new.set_axis(frame.index)], axis="columns")

    def to_polars(self, added: Columns) -> Any:
        import polars

        def from_columns(columns: Columns) -> polars.DataFrame:
            held = {name: _for_polars(values) for name, values in columns.items()}
            return polars.DataFrame(held, strict=False, infer_schema_length=None)

        if self._library in ("polars", "pyarrow"):
            return polars.DataFrame(self._rows).hstack(from_columns(added))
        given = {
            str(name): [None if _is_missing(value) else value for value in values]
            for name, values in self._columns().items()
        }
        return from_columns(given | added)

    def _columns(self) -> dict[Any, list[Any]]:
        return columns_of(list(self.as_dicts()))


def columns_of(rows: Sequence[Mapping[Any, Any]], first: Iterable[str] = ()) -> Columns:
    names = dict.fromkeys([*first, *(name for row in rows for name in row)])
    return {name: [row.get(name) for row in rows] for name in names}


def _pandas_type(values: list[Any]) -> str | None:
    """Left to itself, pandas turns whole numbers or booleans with a gap into floats or objects."""
    kinds = {type(value) for value in values if value is not None}
    if kinds == {bool}:
        return "boolean"
    if kinds == {int}:
        return "Int64" if all(abs(value or 0) < 2**63 for value in values) else "object"
    return "Float64" if kinds and kinds <= {int, float} else None


def _for_polars(values: list[Any]) -> list[Any]:
    """Polars would turn a number that is too large for its type into null."""
    if any(type(value) is int and abs(value) >= 2**63 for value in values):
        return [None if value is None else str(value) for value in values]
    return values


def _library_of(rows: Any) -> str | None:
    """Looks at the base classes too, since GeoPandas and others extend a data frame."""
    for kind in type(rows).__mro__:
        library = kind.__module__.partition(".")[0]
        is_table = kind.__name__ in ("DataFrame", "LazyFrame", "Table", "RecordBatch")
        if is_table and library in ("pandas", "polars", "pyarrow"):
            return library
    return None


def _refuse_repeats(names: Iterable[Any]) -> None:
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}. Give each its own name.")


def _checked(rows: Any) -> Iterator[dict[Any, Any]]:
    wanted = "`rows` takes dicts, or a pandas, Polars or Arrow table"
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise TypeError(f"{wanted}, but not one {type(rows).__name__}.")
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping | BaseModel):
            kind = type(row).__name__
            raise TypeError(f"{wanted}, but row {index} is a {kind}. For texts, use generate_many.")
        yield dict(row)


def _is_missing(value: Any) -> bool:
    if isinstance(value, Decimal):
        return value.is_nan()
    if isinstance(value, float) or _is_numpy_scalar(value):
        return bool(value != value)  # This holds only for NaN and NaT.
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _is_numpy_scalar(value: Any) -> bool:
    return type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0


def _plain(value: Any) -> Any:
    """A value as JSON can hold it, and as a person would write it in a prompt."""
    if type(value) in (str, int, bool):
        return value
    if _is_missing(value):
        return None
    if isinstance(value, Enum):
        return _plain(value.value)
    if _is_numpy_scalar(value):
        return _plain(_from_numpy(value))
    if isinstance(value, float):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        if value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
            return int(value)
        return value if math.isfinite(value) else str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping | BaseModel):
        return {str(name): _plain(each) for name, each in dict(value).items()}
    if isinstance(value, list | tuple) or type(value).__name__ == "ndarray":
        return [_plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)  # A repeated request must be the same.
    return str(value)


def _from_numpy(scalar: Any) -> Any:
    """`item` alone would give nanoseconds as an integer, and a float32 with stray digits."""
    if scalar.dtype.kind == "f":
        return float(str(scalar))
    if scalar.dtype.kind in "mM":
        return scalar.astype(f"{scalar.dtype.kind}8[us]").item()
    return scalar.item()
