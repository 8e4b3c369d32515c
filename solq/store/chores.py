"""Work other than generation. A chore is leased like a job, and so survives any crash."""

import secrets
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from solq.chores import Chore
from solq.jobs.lifecycle import backoff_seconds
from solq.store import fleet
from solq.store.db.database import Transaction
from solq.store.db.paging import owned
from solq.store.db.schema import NOW, chores

ORPHANS = sa.select(chores.c.kind, chores.c.subject_id, chores.c.failures, chores.c.lease).where(
    chores.c.worker_id.is_not(None), chores.c.worker_id.not_in(fleet.ALIVE)
)
_FREE = chores.c.worker_id.is_(None)
_RELEASED = {"worker_id": None, "lease": None}


def add(tx: Transaction, kind: str, owner: str, times: Sequence[tuple[str, float]]) -> None:
    """Adds or restarts the chore of each subject, due at the given time.

    Chores run in the order of their due times. An item's chore uses the item's position as its
    time, which is long past, so a new batch's first items do not wait for all of an older batch.
    """
    insert = tx.upsert(chores)
    restart = _RELEASED | {"due_at": insert.excluded.due_at, "failures": 0}
    tx.execute_each(
        insert.on_conflict_do_update(index_elements=["kind", "subject_id"], set_=restart),
        [
            {"kind": kind, "subject_id": subject_id, "owner": owner, "due_at": due_at}
            for subject_id, due_at in sorted(times)
        ],
    )
    if any(due_at <= tx.now for _, due_at in times):
        tx.notifications.chore_tickets.add(kind)


def remove(tx: Transaction, kind: str, subject_ids: Sequence[str]) -> None:
    tx.execute(chores.delete().where(chores.c.kind == kind, chores.c.subject_id.in_(subject_ids)))


def claim(
    tx: Transaction, kind: str, worker_id: str, limit: int, only_owner: str | None = None
) -> list[Chore]:
    first = due(kind, only_owner).limit(limit).with_for_update(skip_locked=True)
    lease = secrets.token_hex(8)
    claimed = [
        Chore(kind, row.subject_id, row.failures, lease)
        for row in tx.execute(first, {"now": tx.now})
    ]
    # A chore that has failed before runs alone, so that it cannot make others fail again.
    claimed = next(([chore] for chore in claimed if chore.failures), claimed)
    if claimed:
        subjects = chores.c.subject_id.in_([chore.subject_id for chore in claimed])
        leased = chores.update().where(chores.c.kind == kind, subjects)
        tx.execute(leased.values(worker_id=worker_id, lease=lease))
    return claimed


def is_held(tx: Transaction, chore: Chore) -> bool:
    """Checks and locks the lease. A chore that takes several transactions does so in each."""
    held = sa.select(chores.c.lease).where(_same_lease([chore])).with_for_update()
    return tx.execute(held).first() is not None


def complete_if_held(tx: Transaction, done: Sequence[Chore]) -> set[str]:
    """Returns the subjects whose chore was still held. Write results for those only."""
    if not done:
        return set()
    deletion = chores.delete().where(_same_lease(done)).returning(chores.c.subject_id)
    return set(tx.execute(deletion).scalars())


def postpone_if_held(
    tx: Transaction, held: Sequence[Chore], seconds: float, failed: bool = False
) -> None:
    if held:
        later = {"due_at": tx.now + seconds, "failures": chores.c.failures + int(failed)}
        tx.execute(chores.update().where(_same_lease(held)).values(_RELEASED | later))


def hand_back(tx: Transaction, worker_id: str, leases_to_keep: Collection[str] = ()) -> None:
    held = (chores.c.worker_id == worker_id) & chores.c.lease.not_in(leases_to_keep)
    tx.execute(chores.update().where(held).values(_RELEASED))


def rescue_expired(tx: Transaction) -> None:
    for row in tx.execute(ORPHANS.with_for_update(skip_locked=True), {"now": tx.now}).all():
        postpone_if_held(tx, [Chore(*row)], backoff_seconds(row.failures + 1), failed=True)


def due(kind: str, only_owner: str | None) -> sa.Select[str, int]:
    return (
        sa.select(chores.c.subject_id, chores.c.failures)
        .where(chores.c.kind == kind, _FREE, chores.c.due_at <= NOW, owned(chores, only_owner))
        .order_by(chores.c.due_at)
    )


def _same_lease(held: Sequence[Chore]) -> sa.ColumnElement[bool]:
    return sa.and_(
        chores.c.kind.in_({chore.kind for chore in held}),
        chores.c.subject_id.in_([chore.subject_id for chore in held]),
        chores.c.lease.in_({chore.lease for chore in held}),
    )
