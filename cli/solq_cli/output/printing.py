"""Output for people and for scripts."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED_WIDTH = 1000


def plain(text: str) -> str:
    """Keeps text from steering the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def clipped(text: str, longest: int) -> str:
    return text[:longest] + "…" * (len(text) > longest)


def print_json(value: Any) -> None:
    """JSON leaves some control characters as they are, so a terminal gets only ASCII."""
    print(json.dumps(value, ensure_ascii=sys.stdout.isatty()), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wraps or cuts a cell, since ids are there to be copied."""
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else " ".join(plain(str(cell)).split()) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=_UNWRAPPED_WIDTH).print(table)


def local_time(moment: float | None) -> str | None:
    return None if moment is None else f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
