"""The workers' rows. Each is the lease on every job and chore that names that worker."""

import sqlalchemy as sa

from solq.fleet import Fleet, ModelRecord, WorkerRecord
from solq.store.db.database import Transaction
from solq.store.db.schema import NOW, models, workers

ALIVE = sa.select(workers.c.id).where(workers.c.lease_until >= NOW)
EXPIRED = sa.select(workers.c.id).where(workers.c.lease_until < NOW)
_WORKERS = ALIVE.with_only_columns(
    *(workers.c[name] for name in WorkerRecord.__annotations__)
).order_by(workers.c.id)
_MODELS = sa.select(*(column for column in models.c if column.name != "card"))
_RENEW = workers.update().where(workers.c.id == sa.bindparam("worker_id"))


def current(tx: Transaction) -> Fleet:
    return Fleet(
        [WorkerRecord(**row._asdict()) for row in tx.execute(_WORKERS, {"now": tx.now})],
        {row.name: ModelRecord(**row._asdict()) for row in tx.execute(_MODELS)},
    )


def renew_lease(tx: Transaction, worker: WorkerRecord, seconds: float) -> None:
    row = vars(worker) | {"lease_until": tx.now + seconds}
    if not tx.execute(_RENEW, row | {"worker_id": worker.id}).rowcount:
        tx.execute(workers.insert(), row)


def leave(tx: Transaction, worker_id: str) -> None:
    tx.execute(workers.delete().where(workers.c.id == worker_id))


def forget_expired(tx: Transaction) -> None:
    expired = EXPIRED.with_for_update(skip_locked=True)
    tx.execute(workers.delete().where(workers.c.id.in_(expired)), {"now": tx.now})
