"""Brings a database to the schema of this version."""

from pathlib import Path

import sqlalchemy as sa

from solq.store.db.database import Database
from solq.store.db.schema import REVISION

_ADVISORY_LOCK = int.from_bytes(b"solq")


def migrate(database: Database) -> bool:
    """All or nothing, and safe to run twice at once. False if there was nothing to do."""
    found = database.revision()
    if found is not None and found >= REVISION:
        database.check_schema()
        return False
    # Imported here, because it is slow and nearly every start has nothing to migrate.
    from alembic import command, config

    with database.write() as tx:
        if not database.is_sqlite:
            tx.execute(sa.text("SET LOCAL lock_timeout = 0"))
            tx.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            tx.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        options = config.Config(attributes={"connection": tx.connection})
        options.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(options, REVISION)
    return True
