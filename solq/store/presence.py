"""A lock that a worker holds for as long as its process lives.

The system frees it when the process is killed, but not when it stalls. So it tells a dead worker
from a slow one, long before a lease could.
"""

import secrets
from abc import ABC, abstractmethod
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from solq.store.db.connections import naming_outages
from solq.store.db.database import Database

_NAMESPACE = int.from_bytes(b"solq")
# The lock is shared, so that a frozen backend which still has it cannot keep its owner waiting.
_TAKE = sa.text(f"SELECT pg_advisory_lock_shared({_NAMESPACE}, CAST(:key AS integer))")
_HELD = sa.text(
    "SELECT objid::bigint FROM pg_locks"
    f" WHERE locktype = 'advisory' AND classid = {_NAMESPACE} AND objsubid = 2"
)


class Presence(ABC):
    """Belongs to one thread."""

    ends_in_outages: bool  # whether all locks may be lost at once, though their owners live

    def __init__(self) -> None:
        self.key = secrets.randbits(31)

    @abstractmethod
    def take(self) -> None: ...

    @abstractmethod
    def held(self) -> set[int]:
        """The keys of all workers whose locks are held now."""

    @abstractmethod
    def release(self) -> None: ...


def for_database(database: Database) -> Presence:
    if database.file:
        return _FileLocks(database.file.with_name(f"{database.file.name}-workers"))
    return _AdvisoryLocks(database.engine)


class _AdvisoryLocks(Presence):
    """Each is held by a connection of its own, which does nothing else."""

    ends_in_outages = True

    def __init__(self, engine: sa.Engine) -> None:
        super().__init__()
        self._engine = engine
        self._connection: sa.Connection | None = None

    def take(self) -> None:
        self.release()
        with naming_outages():
            self._connection = self._engine.connect()
            self._connection.execute(_TAKE, {"key": self.key})

    def held(self) -> set[int]:
        if self._connection is None:
            return set()
        with naming_outages():
            return set(self._connection.execute(_HELD).scalars())

    def release(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()  # Back in the pool, it would keep the lock.
            connection.close()


class _FileLocks(Presence):
    """All who share an SQLite file are on one machine."""

    ends_in_outages = False

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._own = folder / f"{self.key}.lock"
        self._lock = FileLock(self._own, timeout=1)

    def take(self) -> None:
        self._lock.release()
        self._lock.acquire()

    def held(self) -> set[int]:
        """It also removes the files that killed workers left."""
        keys = set()
        for path in self._folder.glob("*.lock"):
            if path.stem.isdecimal() and (path == self._own or not _remove_if_free(path)):
                keys.add(int(path.stem))
        return keys

    def release(self) -> None:
        self._lock.release()
        self._own.unlink(missing_ok=True)


def _remove_if_free(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            path.unlink(missing_ok=True)
    except Timeout:
        return False
    return True
