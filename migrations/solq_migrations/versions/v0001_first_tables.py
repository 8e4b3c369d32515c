"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NAME = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def _partial_index(
    name: str, table: str, columns: list[str], where: str, unique: bool = False
) -> None:
    condition = sa.text(where)
    op.create_index(
        name, table, columns, unique=unique, sqlite_where=condition, postgresql_where=condition
    )


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("hash", NAME, autoincrement=False, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("hint", NAME, nullable=False),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("requests_per_minute", sa.Integer(), nullable=True),
        sa.Column("tokens_per_minute", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("hash"),
    )
    _partial_index("api_keys_active", "api_keys", ["name"], "revoked_at IS NULL", unique=True)
    op.create_table(
        "batches",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("endpoint", NAME, nullable=False),
        sa.Column("model", NAME, nullable=True),
        sa.Column("spec", sa.LargeBinary(), nullable=False),
        sa.Column("webhook_url", sa.LargeBinary(), nullable=True),
        sa.Column("idempotency_key", NAME, nullable=True),
        sa.Column("status", NAME, nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("errors", sa.LargeBinary(), nullable=True),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("completed", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("cancelled", sa.Integer(), nullable=False),
        sa.Column("unplanned", sa.Integer(), nullable=False),
        sa.Column("results", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cached_tokens", sa.BigInteger(), nullable=False),
        sa.Column("jobs_left", sa.Integer(), nullable=False),
        sa.Column("tokens_left", sa.BigInteger(), nullable=False),
        sa.Column("computed_jobs", sa.Integer(), nullable=False),
        sa.Column("computed_input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("computed_output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("busy_seconds", sa.Double(), nullable=False),
        sa.Column("busy_until", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("in_progress_at", sa.Double(), nullable=True),
        sa.Column("cancelling_at", sa.Double(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("expired_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("batches_by_end", "batches", ["finished_at"])
    op.create_index("batches_by_owner", "batches", ["owner", "id"])
    _partial_index(
        "batches_idempotent",
        "batches",
        ["owner", "idempotency_key"],
        "idempotency_key IS NOT NULL",
        unique=True,
    )
    op.create_table(
        "chores",
        sa.Column("kind", NAME, autoincrement=False, nullable=False),
        sa.Column("subject_id", NAME, autoincrement=False, nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("worker_id", NAME, nullable=True),
        sa.Column("lease", NAME, nullable=True),
        sa.PrimaryKeyConstraint("kind", "subject_id"),
    )
    _partial_index("chores_due", "chores", ["kind", "due_at"], "worker_id IS NULL")
    _partial_index("chores_leased", "chores", ["worker_id"], "worker_id IS NOT NULL")
    op.create_table(
        "counters",
        sa.Column("owner", NAME, autoincrement=False, nullable=False),
        sa.Column("model", NAME, autoincrement=False, nullable=False),
        sa.Column("name", NAME, autoincrement=False, nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "model", "name"),
    )
    op.create_table(
        "file_parts",
        sa.Column("file_id", NAME, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", "position"),
    )
    op.create_table(
        "files",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("filename", sa.LargeBinary(), nullable=False),
        sa.Column("purpose", NAME, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("batch_id", NAME, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("files_by_age", "files", ["created_at"])
    _partial_index("files_by_batch", "files", ["batch_id"], "batch_id IS NOT NULL")
    op.create_index("files_by_owner", "files", ["owner", "id"])
    op.create_table(
        "flows",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("model", NAME, nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("batch_id", NAME, nullable=True),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("last_turn", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "items",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("batch_id", NAME, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("input", sa.LargeBinary(), nullable=False),
        sa.Column("progress", sa.LargeBinary(), nullable=True),
        sa.Column("text", sa.LargeBinary(), nullable=True),
        sa.Column("job_ids", sa.JSON(), nullable=False),
        sa.Column("pending_jobs", sa.Integer(), nullable=False),
        sa.Column("later_jobs", sa.Integer(), nullable=False),
        sa.Column("later_tokens", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("items_by_batch", "items", ["batch_id", "state", "position"])
    op.create_table(
        "jobs",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("model", NAME, nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("flow_id", NAME, nullable=False),
        sa.Column("rank", NAME, nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("request", sa.LargeBinary(), nullable=False),
        sa.Column("envelope", sa.LargeBinary(), nullable=True),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("request_hash", NAME, nullable=True),
        sa.Column("idempotency_key", NAME, nullable=True),
        sa.Column("fallback_model", NAME, nullable=True),
        sa.Column("webhook_url", sa.LargeBinary(), nullable=True),
        sa.Column("batch_id", NAME, nullable=True),
        sa.Column("item_id", NAME, nullable=True),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("worker_id", NAME, nullable=True),
        sa.Column("fingerprint", NAME, nullable=True),
        sa.Column("prompt_token_ids", sa.LargeBinary(), nullable=True),
        sa.Column("prompt_tokens", sa.Integer(), nullable=False),
        sa.Column("completion_tokens", sa.Integer(), nullable=False),
        sa.Column("cached_tokens", sa.Integer(), nullable=False),
        sa.Column("cached", sa.Boolean(), nullable=False),
        sa.Column("finish_reason", NAME, nullable=True),
        sa.Column("error", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=True),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("claimed_at", sa.Double(), nullable=True),
        sa.Column("first_token_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    _partial_index("jobs_by_batch", "jobs", ["batch_id", "id"], "batch_id IS NOT NULL")
    _partial_index("jobs_by_deadline", "jobs", ["deadline"], "deadline IS NOT NULL")
    _partial_index("jobs_by_end", "jobs", ["finished_at"], "finished_at IS NOT NULL")
    _partial_index("jobs_by_item", "jobs", ["item_id"], "item_id IS NOT NULL")
    op.create_index("jobs_by_owner", "jobs", ["owner", "id"])
    op.create_index("jobs_by_state", "jobs", ["state", "id"])
    _partial_index(
        "jobs_idempotent",
        "jobs",
        ["owner", "idempotency_key"],
        "idempotency_key IS NOT NULL",
        unique=True,
    )
    _partial_index("jobs_queued", "jobs", ["flow_id", "rank"], "state = 'queued'")
    _partial_index("jobs_reusable", "jobs", ["request_hash"], "state = 'succeeded'")
    _partial_index("jobs_running", "jobs", ["worker_id"], "state = 'running'")
    _partial_index(
        "jobs_with_fallback", "jobs", ["model", "fallback_model"], "fallback_model IS NOT NULL"
    )
    op.create_table(
        "models",
        sa.Column("name", NAME, autoincrement=False, nullable=False),
        sa.Column("fingerprint", NAME, nullable=False),
        sa.Column("context_length", sa.Integer(), nullable=False),
        sa.Column("card", sa.JSON(), nullable=False),
        sa.Column("registered_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "outputs",
        sa.Column("job_id", NAME, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "position"),
    )
    op.create_table(
        "results",
        sa.Column("batch_id", NAME, autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.Column("item_id", NAME, nullable=False),
        sa.Column("succeeded", sa.Boolean(), nullable=False),
        sa.Column("retried", sa.Boolean(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("batch_id", "position"),
    )
    op.create_index("results_by_id", "results", ["id"], unique=True)
    op.create_table(
        "webhooks",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("event", NAME, nullable=False),
        sa.Column("subject_id", NAME, nullable=False),
        sa.Column("url", sa.LargeBinary(), nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("last_status", sa.Integer(), nullable=True),
        sa.Column("last_error", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("next_attempt_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("webhooks_by_end", "webhooks", ["finished_at"])
    op.create_index("webhooks_by_owner", "webhooks", ["owner", "id"])
    op.create_table(
        "workers",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("model", NAME, nullable=False),
        sa.Column("fingerprint", NAME, nullable=True),
        sa.Column("only_owner", NAME, nullable=True),
        sa.Column("state", NAME, nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("lease_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
