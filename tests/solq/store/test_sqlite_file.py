"""An SQLite file gives its space back, whichever release made it."""

import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from solq.errors import DiskFullError, StoreUnavailableError
from solq.store import counters, files
from solq.store.db import database as database_module
from solq.store.db import sqlite_file
from solq.store.db.database import Database
from solq_migrations.migrate import migrate
from tests.compatibility.stored import FIXTURES

MB = 1 << 20


def released(folder, script=""):
    with closing(sqlite3.connect(folder / "solq.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.executescript((FIXTURES / "0001/sqlite.sql").read_text() + script)
    return Database(folder / "solq.db")


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def upload_and_delete(database, megabytes=30):
    """Returns the most that the folder grew during the deletion."""
    with database.write() as tx:
        files.put(tx, files.FileRecord("file_1", "ann", "a", "", megabytes * MB, True, None, 0))
    for position in range(megabytes):
        with database.write() as tx:
            files.add_part(tx, "file_1", position, os.urandom(MB))
    sizes, more = [size_of(database.file.parent)], True
    while more:
        with database.write() as tx:
            more = files.erase_some(tx, ["file_1"])
        sizes.append(size_of(database.file.parent))
    return max(sizes) - sizes[0]


@pytest.mark.parametrize("made_by", ["this release", "the first release"])
def test_a_deletion_needs_little_room_and_the_space_comes_back(tmp_path, made_by):
    database = Database(tmp_path / "solq.db") if made_by == "this release" else released(tmp_path)
    migrate(database)
    assert upload_and_delete(database) < 8 * MB
    sqlite_file.shrink(database)
    assert database.file.stat().st_size < MB


def test_with_no_room_to_rewrite_an_old_file_it_opens_and_is_rewritten_later(tmp_path, monkeypatch):
    database = released(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _path: SimpleNamespace(free=MB))
        assert migrate(database)
    upload_and_delete(database)
    sqlite_file.make_shrinkable(database, most_bytes=1000)
    assert database.file.stat().st_size > 30 * MB
    sqlite_file.make_shrinkable(database, most_bytes=MB)
    assert database.file.stat().st_size < MB


def test_the_counters_of_commands_are_folded_into_one_set(tmp_path):
    old = "".join(f"INSERT INTO counters VALUES ('local:{n}', 'm', 'failed', 2);" for n in range(9))
    migrate(database := released(tmp_path, old))
    with database.write() as tx:
        tx.count("local:another", "m", "failed")
    with database.read() as tx:
        local = {key: value for key, value in counters.totals(tx).items() if "local" in key[0]}
    assert local == {("local:", "m", "failed"): 19}


def test_a_full_database_is_named(tmp_path):
    migrate(database := Database(tmp_path / "solq.db"))
    with database.read() as tx:
        tx.execute(sa.text("PRAGMA max_page_count = 200")).all()
    with pytest.raises(DiskFullError), database.write() as tx:
        files.add_part(tx, "file_1", 0, bytes(MB))


def test_the_wait_for_the_write_lock_has_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(database_module, "_WRITE_LOCK_SECONDS", 0.01)
    database = Database(tmp_path / "solq.db")
    with database.write(), pytest.raises(StoreUnavailableError, match="busy"), database.write():
        pass
    assert migrate(database)
