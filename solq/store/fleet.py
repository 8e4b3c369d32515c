"""The workers and the models that they serve."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from solq.prompting.builder import ModelCard
from solq.store.db.database import Transaction
from solq.store.db.schema import NOW, models, workers

# `failing` is an open circuit breaker: the engine keeps crashing, or cannot start.
WorkerState = Literal["loading", "ready", "draining", "failing"]

ALIVE = sa.select(workers.c.id).where(workers.c.lease_until >= NOW)
EXPIRED = sa.select(workers.c.id).where(workers.c.lease_until < NOW)
_WORKERS = ALIVE.with_only_columns(
    *(column for column in workers.c if column.name != "lease_until")
).order_by(workers.c.id)
_MODELS = sa.select(*(column for column in models.c if column.name != "card"))
_RENEW = workers.update().where(workers.c.id == sa.bindparam("worker_id"))


@dataclass(frozen=True)
class WorkerRecord:
    id: str
    model: str
    fingerprint: str | None
    only_owner: str | None
    state: WorkerState
    report: dict[str, Any]
    started_at: float


@dataclass(frozen=True)
class ModelRecord:
    name: str
    fingerprint: str
    context_length: int
    registered_at: float

    def describes(self, card: ModelCard) -> bool:
        return (self.fingerprint, self.context_length) == (card.fingerprint, card.context_length)


@dataclass(frozen=True)
class Fleet:
    workers: list[WorkerRecord]
    models: dict[str, ModelRecord]

    def serving(self, model: str, owner: str) -> list[WorkerRecord]:
        return [w for w in self.workers if w.model == model and w.only_owner in (None, owner)]

    def stands_behind(self, model: ModelRecord) -> bool:
        """Whether a worker that is open to everyone runs the model as it is registered."""
        return any(
            (worker.model, worker.fingerprint, worker.report.get("context_length"))
            == (model.name, model.fingerprint, model.context_length)
            for worker in self.workers
            if worker.only_owner is None
        )

    def outage(self, model: str, owner: str) -> str | None:
        """Why waiting for this model is futile for now, if it is."""
        serving = self.serving(model, owner)
        if any(worker.state in ("loading", "ready") for worker in serving):
            return None
        for worker in serving:
            if worker.state == "failing":
                return f"the engine for {model} to recover: {worker.report.get('last_error')}"
        return f"a worker that serves {model}; start one with `solq worker --model {model}`"

    def obstacle(self, model: str, owner: str, fingerprint: str | None = None) -> str | None:
        """What a queued job is waiting for, other than its turn."""
        if outage := self.outage(model, owner):
            return outage
        ready = [worker for worker in self.serving(model, owner) if worker.state == "ready"]
        if not ready:
            return f"{model} to load"
        if fingerprint and all(worker.fingerprint != fingerprint for worker in ready):
            return "a worker with the weights and precision that wrote this job's output so far"
        return None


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
