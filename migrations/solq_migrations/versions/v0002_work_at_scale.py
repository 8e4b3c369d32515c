"""Adds what rescues, search, large retries and webhooks need, and folds commands' counters."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def _partial_index(name: str, table: str, *columns: str, where: str) -> None:
    condition = sa.text(where)
    op.create_index(name, table, list(columns), sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    op.add_column("workers", sa.Column("lease_seconds", sa.Double))
    op.add_column("workers", sa.Column("presence", sa.Integer))

    op.add_column("flows", sa.Column("min_context", sa.Integer))
    op.add_column("flows", sa.Column("unreadable_with", NAME))
    op.create_index("flows_in_turn", "flows", ["model", "paused", "priority", "owner", "last_turn"])
    _partial_index("flows_by_batch", "flows", "batch_id", where="batch_id IS NOT NULL")

    op.add_column("jobs", sa.Column("rescued_at", sa.Double))
    _partial_index("jobs_rescued", "jobs", "model", where="rescued_at IS NOT NULL")

    op.drop_index("batches_by_end", "batches")
    op.create_index("batches_by_end", "batches", ["finished_at", "created_at"])

    op.add_column("items", sa.Column("name_hash", NAME))
    _partial_index("items_by_name", "items", "name_hash", "batch_id", where="name_hash IS NOT NULL")
    op.create_index("results_by_item", "results", ["item_id"])

    op.create_table(
        "retries",
        sa.Column("batch_id", NAME, primary_key=True),
        sa.Column("through", sa.Integer, nullable=False),
        sa.Column("reached", sa.Integer, nullable=False),
    )

    op.add_column("chores", sa.Column("lane", NAME))
    op.add_column("chores", sa.Column("bookmark", sa.JSON))
    op.add_column("chores", sa.Column("timed_at", sa.Double))
    _partial_index("chores_timed", "chores", "timed_at", where="timed_at IS NOT NULL")
    # The URLs may be encrypted, so these share one lane until their next attempt.
    op.execute("UPDATE chores SET lane = 'unknown' WHERE kind = 'webhook.deliver'")
    in_a_lane = "worker_id IS NULL AND lane IS NOT NULL"
    _partial_index("chores_by_lane", "chores", "kind", "lane", "due_at", where=in_a_lane)

    of_commands = "substr(owner, 1, 6) = 'local:' AND owner <> 'local:'"
    op.execute(
        "INSERT INTO counters (owner, model, name, value) SELECT 'local:', model, name, sum(value)"
        f" FROM counters WHERE {of_commands} GROUP BY model, name"
    )
    op.execute(f"DELETE FROM counters WHERE {of_commands}")
