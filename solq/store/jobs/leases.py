"""What a worker writes while it holds a job, and how jobs come back from one that cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from solq.jobs.lifecycle import backoff_seconds
from solq.jobs.records import Segment
from solq.store import fleet
from solq.store.db.database import Transaction
from solq.store.db.schema import RUNNING, jobs
from solq.store.jobs import finish, outputs, result_cache
from solq.store.jobs.finish import LockedJob, Outcome

ORPHANS = sa.select(jobs.c.id, jobs.c.epoch).where(RUNNING, jobs.c.worker_id.not_in(fleet.ALIVE))
_HELD = sa.select(jobs.c.id, jobs.c.epoch).where(RUNNING, jobs.c.worker_id == sa.bindparam("id"))


@dataclass(frozen=True)
class Save:
    job_id: str
    epoch: int
    segment: Segment
    outcome: Outcome | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0
    prompt_token_ids: list[int] | None = None
    depends_on_context: bool = False  # Another context or hour would give another output.
    has_final_counts: bool = False  # An upstream tells the prompt's true length only at the end.
    depends_on_date: bool = False  # On another day, its prompt would be another.


def save_if_held(tx: Transaction, saves: Sequence[Save], fingerprint: str) -> set[str]:
    """Appends tokens and results. Returns the ids of the jobs that the worker no longer holds.

    The position is part of the fence: a commit whose answer was lost must not be written twice.
    """
    locked = finish.lock(
        tx, [save.job_id for save in saves], may_end=[save.job_id for save in saves if save.outcome]
    )
    lost = set()
    firsts, laters, counted, rehashed, segments, ended = [], [], [], [], [], []
    for save in saves:
        job = locked.get(save.job_id)
        if (
            not job
            or not _held(job, save.epoch)
            or job["completion_tokens"] != save.segment.position
        ):
            lost.add(save.job_id)
            continue
        if save.segment.end > save.segment.position:
            change: dict[str, object] = {
                "job_id": save.job_id,
                "completion_tokens": save.segment.end,
            }
            if save.segment.position == 0:
                change |= {
                    "fingerprint": fingerprint,
                    "first_token_at": tx.now,
                    "fallback_model": None,
                    "prompt_tokens": save.prompt_tokens,
                    "cached_tokens": save.cached_tokens,
                    "prompt_token_ids": save.prompt_token_ids,
                }
                firsts.append(change)
            else:
                laters.append(change)
            job.update(change)
            segments.append((save.job_id, save.segment))
            tx.notifications.topics.add(save.job_id)
        if save.has_final_counts:
            counts = {"prompt_tokens": save.prompt_tokens, "cached_tokens": save.cached_tokens}
            job.update(counts)
            counted.append(counts | {"job_id": save.job_id})
        if save.depends_on_context and job["request_hash"]:
            rehashed.append({"job_id": save.job_id, "request_hash": None})
        elif save.depends_on_date and save.outcome and job["request_hash"]:
            dated = result_cache.dated_hash(tx, job["request_hash"], job["created_at"])
            rehashed.append({"job_id": save.job_id, "request_hash": dated})
        if save.outcome:
            ended.append((job, save.outcome))
    for changes in (firsts, laters, counted, rehashed):
        tx.execute_each(finish.UPDATE, changes)
    outputs.append(tx, segments)
    finish.end(tx, ended)
    return lost


def held_by(tx: Transaction, worker_id: str) -> dict[str, int]:
    """Job ids with their epochs."""
    return {row.id: row.epoch for row in tx.execute(_HELD, {"id": worker_id})}


def hand_back_if_held(tx: Transaction, epochs: Mapping[str, int], delay: float = 0) -> None:
    """Requeues jobs at no cost to their retry budget."""
    locked = finish.lock(tx, list(epochs), may_end=()).values()
    held = [job for job in locked if _held(job, epochs[job["id"]])]
    _requeue(tx, [job | {"not_before": tx.now + delay} for job in held] if delay else held)


def retry_if_held(
    tx: Transaction, epochs: Mapping[str, int], max_attempts: int, cause: str, pause: bool = True
) -> None:
    """Charges each job an attempt, and fails those that have none left."""
    retried, exhausted = [], []
    for job in finish.lock(tx, list(epochs)).values():
        if not _held(job, epochs[job["id"]]):
            continue
        job["failures"] += 1
        if job["failures"] < max_attempts:
            job["not_before"] = tx.now + backoff_seconds(job["failures"]) if pause else 0
            tx.count(job["owner"], job["model"], "retries")
            retried.append(job)
        else:
            message = (
                f"The job was tried {job['failures']} times, in the end alone, and the last time "
                f"{cause}. See the worker's log."
            )
            exhausted.append((job, Outcome.failure("worker_crashed", message)))
    _requeue(tx, retried)
    finish.end(tx, exhausted)


def rescue_expired(tx: Transaction, max_attempts: int) -> int:
    epochs = {row.id: row.epoch for row in tx.execute(ORPHANS, {"now": tx.now})}
    # They have waited out a lease already.
    retry_if_held(tx, epochs, max_attempts, "its worker stopped responding", pause=False)
    return len(epochs)


def _held(job: LockedJob, epoch: int) -> bool:
    return bool(job["state"] == "running" and job["epoch"] == epoch)


def _requeue(tx: Transaction, locked: Sequence[LockedJob]) -> None:
    tx.execute_each(
        finish.UPDATE,
        [
            {
                "job_id": job["id"],
                "state": "queued",
                "worker_id": None,
                "failures": job["failures"],
                "not_before": job["not_before"],
            }
            for job in locked
        ],
    )
    for job in locked:
        tx.notifications.topics.add(job["id"])
        tx.notifications.job_tickets.add((job["model"], job["priority"]))
