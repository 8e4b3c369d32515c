"""Removing finished work, a piece at a time so that no transaction holds up others."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from solq.store import batch_progress, endings, files, schema
from solq.store.database import Transaction
from solq.store.schema import batches, items, jobs, results, webhooks

_ROWS = 500
_FILES = 5
_ABANDONED_UPLOAD_SECONDS = 86_400


def remove_some_expired(tx: Transaction, seconds: float) -> bool:
    """False once nothing that ended more than `seconds` ago is left. With 0, all is kept."""
    stored = schema.files.c
    stale = ~stored.complete & (stored.created_at < tx.now - _ABANDONED_UPLOAD_SECONDS)
    if seconds:
        cutoff = tx.now - seconds
        old_batches = sa.select(batches.c.id).where(batches.c.finished_at < cutoff)
        for batch_id in _ids(tx, old_batches.limit(1)):
            erase_some_of_batch(tx, batch_id)
            return True
        old_jobs = sa.select(jobs.c.id).where(
            jobs.c.finished_at < cutoff, jobs.c.batch_id.is_(None)
        )
        if job_ids := _ids(tx, old_jobs.limit(_ROWS).with_for_update(skip_locked=True)):
            endings.delete_rows(tx, job_ids)
            return True
        old_webhooks = sa.select(webhooks.c.id).where(webhooks.c.finished_at < cutoff).limit(_ROWS)
        if tx.execute(webhooks.delete().where(webhooks.c.id.in_(old_webhooks))).rowcount:
            return True
        # An unfinished batch may still need any file that its key uploaded before it.
        needed = sa.exists().where(
            batches.c.finished_at.is_(None),
            batches.c.owner == stored.owner,
            batches.c.created_at >= stored.created_at,
        )
        stale |= (stored.created_at < cutoff) & stored.batch_id.is_(None) & ~needed
    file_ids = _ids(tx, sa.select(stored.id).where(stale).limit(_FILES))
    if file_ids:
        files.erase(tx, file_ids)
    return bool(file_ids)


def erase_some_of_batch(tx: Transaction, batch_id: str) -> bool:
    """Erases part of an ended batch, and its own row last. False once that is gone."""
    batch = batch_progress.lock(tx, [batch_id]).get(batch_id)
    if not batch or not batch.finished_at:
        return False
    if batch.failed:  # A retry would otherwise reopen items that are about to go.
        batch.failed, batch.cancelled = 0, batch.cancelled + batch.failed
        batch_progress.save(tx, batch)
    if job_ids := _ids(tx, sa.select(jobs.c.id).where(jobs.c.batch_id == batch_id).limit(_ROWS)):
        endings.delete_rows(tx, job_ids)
        return True
    for table in (items, results):
        some = sa.select(table.c.id).where(table.c.batch_id == batch_id).limit(_ROWS)
        if tx.execute(table.delete().where(table.c.id.in_(some))).rowcount:
            return True
    tx.execute(schema.files.delete().where(schema.files.c.batch_id == batch_id))
    tx.execute(batches.delete().where(batches.c.id == batch_id))
    tx.news.topics.add(batch_id)
    return False


def _ids(tx: Transaction, query: sa.Select[Any]) -> Sequence[str]:
    return tx.execute(query).scalars().all()
