"""Drops an index that no query uses. An item lists its jobs' ids itself."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_index("jobs_by_item", "jobs")
