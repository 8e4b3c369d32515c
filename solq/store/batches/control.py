"""Starting, pausing, stopping and retrying a batch. The caller usually locks the batch first."""

from bisect import bisect
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from solq.batches.records import BatchRecord
from solq.chores import CLOSE_BATCH, Chore
from solq.errors import WrongStatusError
from solq.store import chores, files
from solq.store.batches import progress as batch_progress
from solq.store.db.database import Transaction
from solq.store.db.schema import flows, items, results
from solq.store.jobs import finish

_ITEMS_PER_CLOSE = 200
_JOBS_PER_CLOSE = 2000
_EXPIRED = finish.Outcome.failure(
    "batch_expired", "The batch's completion window ended before this request had run."
)


def activate(tx: Transaction, batch: BatchRecord) -> None:
    batch.status, batch.in_progress_at = "in_progress", batch.in_progress_at or tx.now
    if batch.expires_at is None:
        chores.remove(tx, CLOSE_BATCH, [batch.id])
    _update_flows(tx, batch)
    batch_progress.save(tx, batch)


def fail(tx: Transaction, batch: BatchRecord, errors: list[dict[str, Any]]) -> None:
    """Fails a batch that has no items. An error has `code`, `message`, `param` and `line`."""
    batch.status, batch.errors = "failed", errors
    batch_progress.save(tx, batch)


def set_paused(tx: Transaction, batch: BatchRecord, paused: bool) -> None:
    """Pauses or resumes. In a paused batch, running jobs finish and no more start."""
    if batch.status not in ("validating", "in_progress"):
        raise WrongStatusError(batch.status, "paused" if paused else "resumed")
    batch.paused = paused
    _update_flows(tx, batch)
    batch_progress.save(tx, batch)


def cancel(tx: Transaction, batch: BatchRecord) -> None:
    if batch.status in ("cancelling", "cancelled"):
        return
    if batch.finished_at:
        raise WrongStatusError(batch.status, "cancelled")
    batch.status, batch.cancelling_at, batch.paused = "cancelling", tx.now, False
    _update_flows(tx, batch)
    chores.add(tx, CLOSE_BATCH, batch.owner, [(batch.id, tx.now)])
    batch_progress.save(tx, batch)


def retry_failed(tx: Transaction, batch: BatchRecord) -> None:
    if batch.status not in ("in_progress", "completed", "expired"):
        raise WrongStatusError(batch.status, "retried")
    if not batch.failed:
        return
    reopen = items.update().where(items.c.batch_id == batch.id, items.c.state == "failed")
    reopen = reopen.values(state="open", job_ids=[]).returning(items.c.id, items.c.position)
    reopened = [(row.id, row.position) for row in tx.execute(reopen)]
    failures = results.update().where(results.c.batch_id == batch.id, ~results.c.succeeded)
    tx.execute(failures.values(retried=True))
    files.erase(tx, [files.result_file_id(batch.id, succeeded=False)])
    chores.add(tx, batch.kind.start_chore, batch.owner, reopened)
    batch.unplanned += len(reopened)
    if batch.finished_at or batch.expired_at:
        batch.expires_at = batch.expired_at = batch.finished_at = None
    batch.failed = 0
    activate(tx, batch)


def close_some(tx: Transaction, chore: Chore) -> bool:
    """Stops some items of a cancelled, expired or abandoned batch. Returns False when done."""
    batch = batch_progress.lock(tx, [chore.subject_id]).get(chore.subject_id)
    if not chores.is_held(tx, chore):
        return False
    if batch and batch.status == "validating":
        if batch.expires_at:  # A chore is filling it, and its lines expire after that.
            return False
        batch.status, batch.cancelling_at = "cancelling", tx.now
    if not batch or not _stop_items(tx, batch):
        chores.complete_if_held(tx, [chore])
        return False
    return True


def abandon_some(tx: Transaction, batch_id: str) -> bool:
    """Stops some items of a cancelled batch without a worker. Unwritten results are lost."""
    batch = batch_progress.lock(tx, [batch_id]).get(batch_id)
    return bool(batch and batch.status == "cancelling" and _stop_items(tx, batch, every=True))


def _stop_items(tx: Transaction, batch: BatchRecord, every: bool = False) -> bool:
    """Stops some open items, and returns whether there were any.

    Unless `every` is set, an item whose jobs have all ended is left to its chore, which saves its
    result.
    """
    cancelling = batch.status == "cancelling"
    unfinished = sa.true() if every else items.c.pending_jobs > 0
    if cancelling:
        unfinished |= sa.cast(items.c.job_ids, sa.Text) == "[]"
    rows = tx.execute(
        sa.select(items.c.id, items.c.job_ids)
        .where(items.c.batch_id == batch.id, items.c.state == "open", unfinished)
        .order_by(items.c.position)
        .limit(_ITEMS_PER_CLOSE)
    ).all()
    rows = rows[: 1 + bisect(list(accumulate(len(row.job_ids) for row in rows)), _JOBS_PER_CLOSE)]
    job_ids = [job_id for row in rows for job_id in row.job_ids]
    if not cancelling:
        batch.expired_at = batch.expired_at or (tx.now if rows else None)
        batch_progress.save(tx, batch)
        finish.stop(tx, job_ids, _EXPIRED)
        return bool(rows)
    item_ids = [row.id for row in rows]
    tx.execute(items.update().where(items.c.id.in_(item_ids)).values(state="cancelled"))
    for kind in (batch.kind.start_chore, batch.kind.advance_chore):
        chores.remove(tx, kind, item_ids)
    batch.cancelled += len(rows)
    batch_progress.save(tx, batch)
    finish.stop(tx, job_ids, finish.CANCELLED)
    return bool(rows)


def _update_flows(tx: Transaction, batch: BatchRecord) -> None:
    update = flows.update().where(flows.c.batch_id == batch.id).values(paused=batch.holds_jobs_back)
    for flow in tx.execute(update.returning(flows.c.model, flows.c.priority)):
        tx.notifications.job_tickets.add((flow.model, flow.priority))
