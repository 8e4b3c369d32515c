"""How each database is connected to, and which of its errors are outages."""

import selectors
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from solq.errors import BadDatabaseUrlError, DiskFullError, OldSchemaError, StoreUnavailableError

_PG_UNDEFINED_TABLE = "42P01"
_PG_DISK_FULL = "53100"
NO_TABLES = "The database has no tables yet."


def create_engine(location: str | Path, lease_seconds: float) -> sa.Engine:
    try:
        if isinstance(location, Path):
            address = sa.URL.create("sqlite", database=str(location.absolute()))
        else:
            address = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        address = sa.URL.create("unreadable")
    # The drivers open no transactions of their own, so a read takes one round trip.
    shared: dict[str, Any] = {"hide_parameters": True, "pool_timeout": 10, "pool_use_lifo": True}
    if address.get_backend_name() == "sqlite":
        engine = sa.create_engine(
            address,
            connect_args={"isolation_level": None, "timeout": 10},
            pool_size=8,
            max_overflow=-1,
            **shared,
        )
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if address.get_backend_name() not in ("postgresql", "postgres"):
        raise BadDatabaseUrlError
    # Both timeouts are shorter than the lease, or a frozen worker's locks would block the rescue of
    # its jobs.
    options = (
        f"-c lock_timeout={lease_seconds * 900:.0f} "
        f"-c idle_in_transaction_session_timeout={lease_seconds * 800:.0f} "
        f"-c jit=off {address.query.get('options', '')}"
    )
    engine = sa.create_engine(
        address.set(drivername="postgresql+psycopg"),
        connect_args={
            "autocommit": True,
            "options": options,
            "connect_timeout": 3,
            "tcp_user_timeout": 10_000,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            # A plan prepared while the queue was empty would scan it once it is full.
            "prepare_threshold": None,
        },
        pool_size=5,
        max_overflow=5,
        use_native_hstore=False,
        **shared,
    )
    sa.event.listen(engine, "checkout", _refuse_if_hung_up)
    return engine


def _refuse_if_hung_up(connection: Any, _record: object, _proxy: object) -> None:
    """Discards a pooled connection that the server has closed.

    An idle connection is readable only if the server has ended it. This check detects a restart as
    a ping would, but without the round trip.
    """
    with selectors.PollSelector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        if selector.select(0):
            raise sa.exc.InvalidatePoolError


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def naming_outages() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise StoreUnavailableError("Every database connection is busy.") from error
    except sa.exc.DBAPIError as error:
        cause, state = str(error.orig).partition("\n")[0], getattr(error.orig, "sqlstate", None)
        if state == _PG_UNDEFINED_TABLE or cause.startswith("no such table"):
            raise OldSchemaError(NO_TABLES) from error
        if state == _PG_DISK_FULL or cause == "database or disk is full":
            raise DiskFullError from error
        if isinstance(error, sa.exc.IntegrityError | sa.exc.DataError | sa.exc.ProgrammingError):
            raise
        raise StoreUnavailableError(f"The database is unavailable: {cause}.") from error
