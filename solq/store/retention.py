"""Removing finished work, a piece at a time so that no transaction holds up others."""

import sqlalchemy as sa

from solq.store import erasure, files
from solq.store.db import schema
from solq.store.db.database import Transaction
from solq.store.db.schema import batches, jobs, webhooks
from solq.store.keys import LOCAL_OWNER

_WEBHOOKS = 500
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
        if batch_id := tx.execute(old_batches.limit(1).with_for_update(skip_locked=True)).scalar():
            erasure.discard_batch(tx, batch_id)
            return True
        old_jobs = ids_in(jobs).where(jobs.c.finished_at < cutoff, jobs.c.batch_id.is_(None))
        old_jobs = old_jobs.order_by(jobs.c.finished_at).with_for_update(skip_locked=True)
        if erasure.erase_some_jobs(tx, old_jobs):
            return True
        old_webhooks = ids_in(webhooks).where(webhooks.c.finished_at < cutoff).limit(_WEBHOOKS)
        if tx.execute(webhooks.delete().where(webhooks.c.id.in_(old_webhooks))).rowcount:
            return True
        # An unfinished batch may still need any file that its key uploaded before it.
        needed = sa.exists().where(
            batches.c.finished_at.is_(None),
            batches.c.owner == stored.owner,
            batches.c.created_at >= stored.created_at,
        )
        stale |= (stored.created_at < cutoff) & stored.batch_id.is_(None) & ~needed
    file_ids = tx.execute(ids_in(schema.files).where(stale).limit(_FILES)).scalars().all()
    if file_ids:
        files.erase_some(tx, file_ids)
    return bool(file_ids)
