"""What earlier runs found out, kept beside --out so that no work is done twice.

One record a line: a key, a space, and JSON. The last record of a key counts. Only the records'
places stay in memory.
"""

import contextlib
import fcntl
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, Self

from solq.errors import SolqError
from solq_cli.commands.resumable.atomic import replacing

HEADER = b"solq ledger 1\n"


class LedgerError(SolqError):
    pass


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def ledger_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.solq")


class Ledger:
    def __init__(self, path: Path, *, read_only: bool = False, is_temporary: bool = False) -> None:
        self.path, self.is_temporary = path, is_temporary
        self._offsets: dict[str, int] = {}
        self._records = 0
        self._read_only = read_only
        self._file: BinaryIO = path.open("rb") if read_only else _open_locked(path)
        try:
            self._load()
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def keys(self, prefix: str) -> list[str]:
        return [key for key in self._offsets if key.startswith(prefix)]

    def get(self, key: str) -> Any:
        return json.loads(self._line(key).partition(b" ")[2]) if key in self else None

    def put(self, key: str, value: object) -> None:
        """`None` forgets the key. Durable after the next `sync`."""
        if self._read_only:
            return
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(f"{key} {json.dumps(value, separators=(',', ':'))}\n".encode())
        self._note(key, value, offset)

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def compact(self, in_use: Iterable[str]) -> None:
        """Drop the other records, once they are most of the file. Call it last."""
        keys = [key for key in dict.fromkeys(in_use) if key in self]
        if self._records > 3 * len(keys) + 10_000:
            with replacing(self.path) as file:
                file.write(HEADER)
                file.writelines(map(self._line, keys))

    def _line(self, key: str) -> bytes:
        self._file.seek(self._offsets[key])
        return self._file.readline()

    def _note(self, key: str, value: object, offset: int) -> None:
        self._records += 1
        if value is None:
            self._offsets.pop(key, None)
        else:
            self._offsets[key] = offset

    def _load(self) -> None:
        self._file.seek(0)
        header = self._file.readline()
        if not HEADER.startswith(header.rstrip(b"\0")):
            raise LedgerError(
                f"{self.path} is not a ledger of this version of solq. Move it away to start over."
            )
        whole = len(HEADER) if header == HEADER else 0
        for line in self._file:
            if not line.endswith(b"\n"):
                break
            key, _, value = line.partition(b" ")
            with contextlib.suppress(ValueError):  # a damaged record's work is done again
                self._note(key.decode(), json.loads(value), whole)
            whole += len(line)
        if not self._read_only:
            self._file.truncate(whole)  # what a crash left of the last record
            if not whole:
                self._file.write(HEADER)


def _open_locked(path: Path) -> BinaryIO:
    file = path.open("a+b")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise LedgerError(
            f"Another solq command is using {path}. Wait for it, or choose another --out."
        ) from None
    return file
