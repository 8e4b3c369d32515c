"""Where a run's output goes: the files of --out, and stdout."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from solq.errors import SolqError
from solq.exports import formats
from solq.exports.table import Export
from solq_cli.commands.resumable.atomic import replacing
from solq_cli.output.printing import plain

TABLE_SUFFIXES = tuple(f".{name}" for name in formats.FORMATS)


def check_writable(path: Path, suffixes: Collection[str]) -> None:
    """Before the night's work, not after it."""
    if path.suffix.lower() not in suffixes:
        raise SolqError(f"--out {path} must end in one of: {', '.join(suffixes)}.")
    if path.is_dir():
        raise SolqError(f"--out {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise SolqError(f"There is no folder {path.parent} for --out. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise SolqError(f"The folder of --out {path} is not writable.")
    check_room([path], 0)


def check_room(paths: Sequence[Path], rows: int) -> None:
    for path in paths:
        formats.check_format(_format_of(path), rows)


def write_table(path: Path, export: Export) -> list[str]:
    """Returns what the user must know about the file."""
    with replacing(path) as file:
        cut = formats.write(file, _format_of(path), export)
    note = (
        f"In {path}, {cut:,} rows had a cell too long for Excel. It was cut, and the row has the "
        "flag cell_cut. Other formats keep it whole."
    )
    return [note] if cut else []


def print_text(pieces: Iterable[str]) -> None:
    """In UTF-8, whatever the locale."""
    for piece in pieces:
        sys.stdout.buffer.write(plain(piece).encode(errors="replace"))
    sys.stdout.buffer.flush()


def _format_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")
