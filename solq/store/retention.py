"""Removing finished work, a piece at a time so that no transaction holds up others."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from solq.store import files
from solq.store.db import schema
from solq.store.db.database import Transaction
from solq.store.db.schema import batches, items, jobs, results, webhooks
from solq.store.jobs import finish
from solq.store.keys import LOCAL_OWNER

_ROWS = 500
_FILES = 5
_ABANDONED_UPLOAD_SECONDS = 86_400


def remove_some_expired(tx: Transaction, seconds: float, only_local: bool = False) -> bool:
    """Removes some of what ended over `seconds` ago, and returns False once none is left.

    If `seconds` is 0, finished work is kept. A command that runs without a server does not know the
    server's retention time, so it passes `only_local`.
    """

    def ids_in(table: sa.Table) -> sa.Select[str]:
        query = sa.select(table.c.id)
        return query.where(table.c.owner.startswith(LOCAL_OWNER)) if only_local else query

    stored = schema.files.c
    stale = ~stored.complete & (stored.created_at < tx.now - _ABANDONED_UPLOAD_SECONDS)
    if seconds:
        cutoff = tx.now - seconds
        old_batches = ids_in(batches).where(batches.c.finished_at < cutoff)
        for batch_id in _ids(tx, old_batches.limit(1)):
            erase_some_of_batch(tx, batch_id)
            return True
        old_jobs = ids_in(jobs).where(jobs.c.finished_at < cutoff, jobs.c.batch_id.is_(None))
        if job_ids := _ids(tx, old_jobs.limit(_ROWS).with_for_update(skip_locked=True)):
            finish.delete_rows(tx, job_ids)
            return True
        old_webhooks = ids_in(webhooks).where(webhooks.c.finished_at < cutoff).limit(_ROWS)
        if tx.execute(webhooks.delete().where(webhooks.c.id.in_(old_webhooks))).rowcount:
            return True
        # An unfinished batch may still need any file that its key uploaded before it.
        needed = sa.exists().where(
            batches.c.finished_at.is_(None),
            batches.c.owner == stored.owner,
            batches.c.created_at >= stored.created_at,
        )
        stale |= (stored.created_at < cutoff) & stored.batch_id.is_(None) & ~needed
    file_ids = _ids(tx, ids_in(schema.files).where(stale).limit(_FILES))
    if file_ids:
        files.erase(tx, file_ids)
    return bool(file_ids)


def erase_some_of_batch(tx: Transaction, batch_id: str) -> bool:
    """Erases part of an ended batch, and its own row last. Returns False once that is gone."""
    # This locks the batch, and keeps a retry from reopening items that are about to go.
    ended = batches.update().where(batches.c.id == batch_id, batches.c.finished_at.is_not(None))
    no_failures = ended.values(failed=0, cancelled=batches.c.cancelled + batches.c.failed)
    if not tx.execute(no_failures).rowcount:
        return False
    if job_ids := _ids(tx, sa.select(jobs.c.id).where(jobs.c.batch_id == batch_id).limit(_ROWS)):
        finish.delete_rows(tx, job_ids)
        return True
    for table in (items, results):
        some = sa.select(table.c.id).where(table.c.batch_id == batch_id).limit(_ROWS)
        if tx.execute(table.delete().where(table.c.id.in_(some))).rowcount:
            return True
    tx.execute(schema.files.delete().where(schema.files.c.batch_id == batch_id))
    tx.execute(batches.delete().where(batches.c.id == batch_id))
    tx.notifications.topics.add(batch_id)
    return False


def _ids(tx: Transaction, query: sa.Select[Any]) -> Sequence[str]:
    return tx.execute(query).scalars().all()
