"""Lists, newest first, limited to what a key may see."""

from typing import Any

import sqlalchemy as sa

from solq.store.db.database import Row, Transaction


def owned(table: sa.Table, owner: str | None) -> sa.ColumnElement[bool]:
    """Builds the condition that limits a query to one owner. None, an admin, sees everything."""
    return sa.true() if owner is None else table.c.owner == owner


def newest_first(
    tx: Transaction,
    query: sa.Select[*tuple[Any, ...]],
    table: sa.Table,
    owner: str | None,
    after: str | None,
    limit: int,
) -> tuple[list[Row], bool]:
    """Returns one page, and whether there is another."""
    query = query.where(owned(table, owner)).order_by(table.c.id.desc()).limit(limit + 1)
    rows = list(tx.execute(query.where(table.c.id < after) if after else query))
    return rows[:limit], len(rows) > limit
