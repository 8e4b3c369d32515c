"""The workers' rows. Each is the lease on every job and chore that names that worker."""

from dataclasses import dataclass

import sqlalchemy as sa

from solq.fleet import Fleet, ModelRecord, WorkerRecord
from solq.store.db.database import Transaction
from solq.store.db.schema import NOW, models, workers

# A worker keeps its work until its row is removed, whatever the clock says.
ALIVE = sa.select(workers.c.id)
# A lease that ends too far ahead was last renewed before the clock was set back.
IN_LEASE = (workers.c.lease_until >= NOW) & (
    workers.c.lease_seconds.is_(None) | (workers.c.lease_until <= NOW + 2 * workers.c.lease_seconds)
)
_WORKERS = (
    sa.select(*(workers.c[name] for name in WorkerRecord.__annotations__))
    .where(IN_LEASE)
    .order_by(workers.c.id)
)
_MODELS = sa.select(*(column for column in models.c if column.name != "card"))
_RENEW = workers.update().where(workers.c.id == sa.bindparam("worker_id"))
_LEASES = sa.select(
    workers.c.id, workers.c.lease_until, workers.c.lease_seconds, workers.c.presence
)


@dataclass(frozen=True)
class Lease:
    """Each renewal makes it differ."""

    worker_id: str
    until: float
    seconds: float | None  # An earlier version did not say.
    presence: int | None


def current(tx: Transaction) -> Fleet:
    found = [WorkerRecord(**row._asdict()) for row in tx.execute(_WORKERS, {"now": tx.now})]
    return Fleet(
        found,
        {row.name: ModelRecord(**row._asdict()) for row in tx.execute(_MODELS)},
        is_cluster=tx.connection.dialect.name != "sqlite"
        and not (found and all(worker.report.get("standalone") for worker in found)),
    )


def renew_lease(
    tx: Transaction, worker: WorkerRecord, seconds: float, presence: int | None = None
) -> None:
    lease = {"lease_until": tx.now + seconds, "lease_seconds": seconds, "presence": presence}
    row = vars(worker) | lease
    if not tx.execute(_RENEW, row | {"worker_id": worker.id}).rowcount:
        tx.execute(workers.insert(), row)


def leases(tx: Transaction) -> list[Lease]:
    return [Lease(*row) for row in tx.execute(_LEASES)]


def leave(tx: Transaction, worker_id: str) -> None:
    tx.execute(workers.delete().where(workers.c.id == worker_id))


def revoke(tx: Transaction, lease: Lease) -> bool:
    """Removes a worker's row, unless the lease has been renewed since or is being renewed."""
    same = ALIVE.where(workers.c.id == lease.worker_id, workers.c.lease_until == lease.until)
    removal = workers.delete().where(workers.c.id.in_(same.with_for_update(skip_locked=True)))
    return bool(tx.execute(removal).rowcount)
