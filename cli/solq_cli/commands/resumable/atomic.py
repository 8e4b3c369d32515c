"""Replace a file whole or not at all, even across a power cut."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The draft's name is fixed, so a crash leaves at most one. Hold the ledger's lock."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.solq.tmp")
    try:
        with draft.open("wb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # some network file systems can't sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
