"""The workers that are alive, the models that they serve, and why a job has to wait. No I/O."""

from dataclasses import dataclass
from typing import Any, Literal

from solq.prompting.builder import ModelCard

# `failing` is an open circuit breaker: the engine keeps crashing, or cannot start.
WorkerState = Literal["loading", "ready", "draining", "failing"]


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
                cause = str(worker.report.get("last_error")).rstrip(".")
                return f"the engine for {model} to recover: {cause}"
        return f"a worker that serves {model}; start one with `solq worker --model {model}`"

    def obstacle(self, model: str, owner: str, fingerprint: str | None = None) -> str | None:
        """What a queued job is waiting for, other than its turn."""
        if outage := self.outage(model, owner):
            return outage
        ready = [worker for worker in self.serving(model, owner) if worker.state == "ready"]
        if not ready:
            return f"{model} to load"
        if all(worker.report.get("waiting_for") for worker in ready):
            return str(ready[0].report["waiting_for"])
        if fingerprint and all(worker.fingerprint != fingerprint for worker in ready):
            return "a worker with the weights and precision that wrote this job's output so far"
        return None
