"""Keeps what a start computes from a model's weights in files, which later starts map.

A file holds one block of bytes and then its checksum. Processes that map the same file share its
memory. Files are only ever replaced or deleted, so one that is mapped never changes.
"""

import hashlib
import logging
import mmap
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from solq_engine.loading.checkpoint import Checkpoint

log = logging.getLogger(__name__)

Block = NDArray[np.uint8]

CHECKSUM_BYTES = 32
PIECE_BYTES = 2**25  # Pieces are checked in parallel.
SPARE_DISK_BYTES = 2**30  # The database may be on the same disk.
ABANDONED_SECONDS = 600  # since the last write to an unfinished file


@dataclass(frozen=True)
class WeightCache:
    """The part of the cache that belongs to one model."""

    folder: Path
    model_key: str
    limit: int  # bytes, for all models together

    @classmethod
    def of(cls, checkpoint: Checkpoint, limit: int) -> "WeightCache":
        if not limit:
            return UNCACHED
        from huggingface_hub.constants import HF_ASSETS_CACHE

        key = checkpoint.fingerprint(repr(checkpoint.architecture))
        return cls(Path(HF_ASSETS_CACHE) / "solq", key, limit)

    def fetch(self, form: str, size: int, fill: Callable[[Block], None]) -> Block:
        """The block that `fill` makes from `size` zeros. `form` names its other inputs."""
        name = hashlib.sha256(f"{self.model_key} {form}".encode()).hexdigest()[:32]
        path, fits = self.folder / f"{name}.packed", size + CHECKSUM_BYTES <= self.limit
        if fits and (block := _read(path, size)) is not None:
            return block
        block = _in_huge_pages(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
        fill(block)
        if not fits:
            return block
        try:
            self._write(path, block)
        except OSError as error:
            log.warning("The next start will be as slow, as nothing could be cached: %s", error)
            return block
        shared = _read(path, size)
        return block if shared is None else shared

    def _write(self, path: Path, block: Block) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if path.exists():
            return  # Another worker was quicker.
        self._evict(self.limit - len(block) - CHECKSUM_BYTES)
        if shutil.disk_usage(self.folder).free < len(block) + SPARE_DISK_BYTES:
            raise OSError(f"the disk of {self.folder} is nearly full")
        unfinished = self.folder / f"{uuid.uuid4().hex}.part"
        try:
            # There is no fsync, because the checksum finds whatever a power cut leaves.
            with unfinished.open("wb") as file:
                file.write(block.data)
                file.write(_checksum(block, path))
            if not path.exists():
                unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    def _evict(self, room: int) -> None:
        """Keep the most recently used files that fit in `room`."""
        files = []
        for path in [*self.folder.glob("*.packed"), *self.folder.glob("*.part")]:
            with suppress(FileNotFoundError):
                files.append((path.stat(), path))
        for stat, path in sorted(files, key=lambda file: -file[0].st_mtime):
            if path.suffix == ".part":
                stays = time.time() - stat.st_mtime < ABANDONED_SECONDS
            else:
                stays = stat.st_size <= room
            if stays:
                room -= stat.st_size
            else:
                path.unlink(missing_ok=True)


UNCACHED = WeightCache(Path(), "", 0)


def _read(path: Path, size: int) -> Block | None:
    """None if the file is missing or damaged. A damaged one is deleted."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size == size + CHECKSUM_BYTES:
                whole = _in_huge_pages(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
                if whole[size:].tobytes() == _checksum(whole[:size], path):
                    with suppress(OSError):  # The folder may be read-only.
                        os.utime(path)
                    return whole[:size]
        log.warning("The cached weights in %s were damaged, and are being made again.", path)
        path.unlink()
    except OSError:
        pass
    return None


def _in_huge_pages(memory: mmap.mmap) -> Block:
    with suppress(AttributeError, OSError):  # Only Linux has them.
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)


def _checksum(block: Block, path: Path) -> bytes:
    """It covers the name too, which tells one model's block from another's of the same size."""
    pieces = [block[at : at + PIECE_BYTES].data for at in range(0, len(block), PIECE_BYTES)]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        sums = list(threads.map(zlib.crc32, pieces))
    return hashlib.sha256(f"{path.name} {sums}".encode()).digest()
