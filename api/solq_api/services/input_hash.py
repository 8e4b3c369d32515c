"""Recognizes a batch's input when its request is repeated."""

import hashlib
from collections.abc import Iterable

from solq.store import files
from solq.store.db.database import Database
from solq.store.files import FileRecord


def input_hash(database: Database, uploads: Iterable[FileRecord], texts: Iterable[str]) -> str:
    """Files get new ids on each try, so they count by name and content."""
    found = hashlib.sha256()
    for file in uploads:
        found.update(repr((file.filename, file.size)).encode())
        for part in files.read_parts(database, file):
            found.update(part)
    for text in texts:
        found.update(text.encode())
    return found.hexdigest()
