"""`solq backup`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from solq.errors import SolqError
from solq.settings import Settings
from solq_cli.options import with_settings
from solq_cli.runtime import data_folder


@with_settings("data_dir")
def backup(
    settings: Settings,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The copy. It must not exist yet.")],
) -> None:
    """Copy the data folder's database, with its files, even while `solq serve` runs."""
    from solq.store.db import sqlite_file
    from solq_cli.runtime.storage import open_database

    if not settings.database_url and not (settings.data_dir / data_folder.DATABASE).exists():
        raise SolqError(f"{settings.data_dir} holds no database. Pass the server's --data-dir.")
    with closing(open_database(settings)) as database:
        if not database.is_sqlite:
            raise SolqError(
                "This service is on PostgreSQL, so back it up with: "
                'pg_dump --format=custom --file=solq.dump "$SOLQ_DATABASE_URL"'
            )
        sqlite_file.back_up(database, file)
    print(
        f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB). "
        f"To restore it, copy it into an empty data folder as {data_folder.DATABASE}.",
        file=sys.stderr,
    )
    if settings.encryption_keys:
        print("It does not hold SOLQ_ENCRYPTION_KEYS, so keep those too.", file=sys.stderr)
