"""Whether the database has room for more."""

import resource
import shutil

import sqlalchemy as sa

from solq.ids import new_id
from solq.store.db.database import Database
from solq.store.db.schema import file_parts

# On a disk with nothing free, SQLite cannot even delete.
_RESERVE_BYTES = 64 << 20
_PROBE_BYTES = 64_000  # more than the pages that a small job's commit writes
_PAGES = sa.text("SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count")


def has_room(database: Database, size: int) -> bool:
    """Whether storing this many bytes leaves a reserve for small jobs. PostgreSQL doesn't tell."""
    if database.file is None:
        return True
    with database.read() as tx:
        page_size, pages, free_pages = tx.execute(_PAGES).one()
    disk = shutil.disk_usage(database.file.parent)
    bounds = [(disk.total, disk.free)]
    if (largest_file := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) != resource.RLIM_INFINITY:
        bounds.append((largest_file, largest_file - pages * page_size))
    return all(
        free + free_pages * page_size - size >= min(_RESERVE_BYTES, total // 4)
        for total, free in bounds
    )


def check_writable(database: Database) -> None:
    """Raises `StoreUnavailableError` unless a small job could be committed. It stores nothing."""
    probe = {"file_id": new_id("file"), "position": 0, "data": bytes(_PROBE_BYTES)}
    with database.write() as tx:
        tx.execute(file_parts.insert(), probe)
        tx.execute(file_parts.delete().where(file_parts.c.file_id == probe["file_id"]))


def reclaim_from_files(database: Database) -> None:
    """Makes PostgreSQL give the space of files that were just erased back to the disk."""
    if not database.is_sqlite:
        with database.read() as tx:
            tx.execute(sa.text(f"VACUUM {file_parts.name}"))
