"""Uploaded files, kept in the database so that no two processes need to share a disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from solq.errors import not_found
from solq.store.database import Database, Transaction
from solq.store.paging import newest_first, owned
from solq.store.schema import file_parts, files

PART_BYTES = 1 << 20


@dataclass(frozen=True)
class FileRecord:
    id: str
    owner: str
    filename: str
    purpose: str
    size: int
    complete: bool
    batch_id: str | None
    created_at: float


def put(tx: Transaction, file: FileRecord) -> None:
    """Creates or updates the row. A file is hidden until it is complete."""
    row = vars(file)
    if not tx.execute(files.update().where(files.c.id == file.id), row).rowcount:
        tx.execute(files.insert(), row)


def add_part(tx: Transaction, file_id: str, position: int, data: bytes) -> None:
    tx.execute(file_parts.insert(), {"file_id": file_id, "position": position, "data": data})


def get(tx: Transaction, file_id: str, owner: str | None = None) -> FileRecord | None:
    return get_many(tx, [file_id], owner).get(file_id)


def get_many(tx: Transaction, file_ids: Sequence[str], owner: str | None) -> dict[str, FileRecord]:
    query = sa.select(files).where(files.c.id.in_(file_ids), files.c.complete, owned(files, owner))
    return {row.id: FileRecord(**row._asdict()) for row in tx.execute(query)}


def page(
    tx: Transaction, owner: str | None, purpose: str | None, after: str | None, limit: int
) -> tuple[list[FileRecord], bool]:
    query = sa.select(files).where(files.c.complete)
    if purpose:
        query = query.where(files.c.purpose == purpose)
    rows, has_more = newest_first(tx, query, files, owner, after, limit)
    return [FileRecord(**row._asdict()) for row in rows], has_more


def read_parts(database: Database, file: FileRecord) -> Iterator[bytes]:
    """Holds no connection between parts. Raises `APIError` if the file is deleted meanwhile."""
    position = read = 0
    while read < file.size:
        part = sa.select(file_parts.c.data).where(
            file_parts.c.file_id == file.id, file_parts.c.position == position
        )
        with database.read() as tx:
            data = tx.execute(part).scalar()
        if data is None:
            raise not_found("file", file.id)
        yield data
        position, read = position + 1, read + len(data)


def erase(tx: Transaction, file_ids: Sequence[str]) -> None:
    tx.execute(files.delete().where(files.c.id.in_(file_ids)))
    tx.execute(file_parts.delete().where(file_parts.c.file_id.in_(file_ids)))
