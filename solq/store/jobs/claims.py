"""Taking jobs from the queue, in fair turns."""

from collections import deque
from dataclasses import dataclass

import sqlalchemy as sa

from solq.errors import MissingKeyError
from solq.jobs.lifecycle import is_suspect, must_run_alone
from solq.jobs.records import JobRecord
from solq.jobs.scheduling import Capacity, Flow, next_flow
from solq.store.db.database import Row, Transaction
from solq.store.db.paging import owned
from solq.store.db.schema import NOW, flows, jobs, with_ids
from solq.store.jobs import read as read_jobs
from solq.store.jobs.flows import has_queued, queued_in_flow

_PAGE = 16
_UNREADABLE_SECONDS = 60
_TYPICAL_OUTPUT_TOKENS = 256
DUE = sa.and_(
    jobs.c.not_before <= NOW,
    # Saved text is continued only by the weights that began it.
    sa.or_(jobs.c.fingerprint.is_(None), jobs.c.fingerprint == sa.bindparam("weights")),
)
_FLOWS = sa.select(flows.c.id, flows.c.priority, flows.c.owner, flows.c.last_turn).where(
    flows.c.model == sa.bindparam("model"), sa.not_(flows.c.paused), has_queued(DUE)
)
_NEXT_PAGE = (
    queued_in_flow(jobs.c.id, jobs.c.rank, jobs.c.size, jobs.c.failures, jobs.c.completion_tokens)
    .where(jobs.c.rank > sa.bindparam("after"), DUE)
    .limit(_PAGE)
    .with_for_update(skip_locked=True)
)
_START = (
    jobs.update()
    .where(with_ids(jobs))
    .values(
        state="running",
        epoch=jobs.c.epoch + 1,
        attempts=jobs.c.failures + 1,
        worker_id=sa.bindparam("worker"),
        claimed_at=NOW,
        started_at=sa.func.coalesce(jobs.c.started_at, NOW),
    )
)
# A flow that another worker has locked is skipped, since that worker is recording a turn.
_UNLOCKED_FLOW = (
    sa.select(flows.c.id)
    .where(flows.c.id == sa.bindparam("flow"))
    .with_for_update(skip_locked=True)
)
_RECORD_TURN = flows.update().where(flows.c.id.in_(_UNLOCKED_FLOW))


@dataclass
class Claimant:
    worker_id: str
    model: str
    fingerprint: str
    only_owner: str | None = None
    max_attempts: int = 4
    turns: int = 0


def expected_length(prompt_tokens: int, completion_tokens: int) -> int:
    return prompt_tokens + max(completion_tokens, _TYPICAL_OUTPUT_TOKENS)


def claim(
    tx: Transaction, claimant: Claimant, capacity: Capacity
) -> tuple[list[JobRecord], set[int]]:
    """Claims jobs up to `capacity`. Also returns the priorities that may have more jobs waiting."""
    due = {"now": tx.now, "weights": claimant.fingerprint}
    query = _FLOWS.where(owned(flows, claimant.only_owner)) if claimant.only_owner else _FLOWS
    waiting = [Flow(*row) for row in tx.execute(query, due | {"model": claimant.model})]
    pages: dict[str, deque[Row]] = {}
    last_rank: dict[str, str] = {}
    served: dict[str, float] = {}
    taken: list[str] = []
    clock = max([tx.now, *(flow.last_turn for flow in waiting)])
    while admitted := [flow for flow in waiting if capacity.admits(flow.priority)]:
        flow = next_flow(admitted, claimant.turns + 1)
        if not pages.get(flow.id):
            place = {"flow": flow.id, "after": last_rank.get(flow.id, "")}
            pages[flow.id] = deque(tx.execute(_NEXT_PAGE, due | place))
            if not pages[flow.id]:
                waiting.remove(flow)
                continue
        job = pages[flow.id].popleft()
        last_rank[flow.id] = job.rank
        if is_suspect(job.failures) and capacity.holds_suspect:
            continue
        capacity.holds_suspect |= is_suspect(job.failures)
        taken.append(job.id)
        claimant.turns += 1
        served[flow.id] = flow.last_turn = clock + len(taken) * 1e-6
        unread = job.size + job.completion_tokens
        capacity.hold(
            flow.priority, unread, expected_length(job.size, job.completion_tokens), False
        )
        if must_run_alone(job.failures, claimant.max_attempts):
            break
    if taken:
        tx.execute(_START, {"ids": taken, "worker": claimant.worker_id, "now": tx.now})
        turns = [{"flow": flow_id, "last_turn": turn} for flow_id, turn in served.items()]
        tx.execute_each(_RECORD_TURN, turns)
        tx.notifications.topics.update(taken)
    records = read_jobs.get_readable(tx, taken)
    if unreadable := [job_id for job_id in taken if job_id not in records]:
        _put_off(tx, unreadable)
    claimed = [records[job_id] for job_id in taken if job_id in records]
    return claimed, {flow.priority for flow in waiting}


def _put_off(tx: Transaction, job_ids: list[str]) -> None:
    """Requeues jobs that this worker cannot decrypt. Another worker may have the key."""
    later = {"state": "queued", "worker_id": None, "not_before": tx.now + _UNREADABLE_SECONDS}
    tx.execute(jobs.update().where(jobs.c.id.in_(job_ids)).values(later))
    line = {"jobs": len(job_ids), "job_id": job_ids[0], "cause": str(MissingKeyError())}
    tx.log_lines.append(("put off jobs that cannot be read", line))
