"""Questions about the queue. Each count stops at a cap, so none grows with the backlog."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from solq.store import endings, fleet
from solq.store.database import Transaction
from solq.store.jobs import JobRecord
from solq.store.schema import QUEUED, flows, jobs
from solq.store.submissions import flow_row

MAX_POSITION = 1000
WITH_FALLBACK = sa.select(jobs.c.id).where(jobs.c.fallback_model.is_not(None))


def _count(query: sa.Select[*tuple[Any, ...]]) -> sa.Select[int]:
    return sa.select(sa.func.count()).select_from(query.limit(sa.bindparam("cap")).subquery())


_IN_FLOW = sa.select(jobs.c.rank).where(QUEUED, jobs.c.flow_id == sa.bindparam("flow"))
_AHEAD_IN_FLOW = _count(_IN_FLOW.where(jobs.c.rank < sa.bindparam("rank")).order_by(jobs.c.rank))
_LENGTH_OF_FLOW = _count(_IN_FLOW.order_by(jobs.c.rank))
_FLOWS = sa.select(flows.c.id, flows.c.priority, flows.c.paused).where(
    flows.c.model == sa.bindparam("model"),
    sa.select(jobs.c.rank)
    .where(QUEUED, jobs.c.flow_id == flows.c.id)
    .order_by(jobs.c.rank)
    .limit(1)
    .scalar_subquery()
    .is_not(None),
)
_OWN_FLOWS = sa.select(flows.c.id).where(flows.c.owner == sa.bindparam("owner"))


def depth(tx: Transaction, owner: str, cap: int) -> int:
    """For one key, so that none can fill the queue for the others."""
    found = 0
    for flow_id in tx.execute(_OWN_FLOWS, {"owner": owner}).scalars().all():
        found += tx.execute(_LENGTH_OF_FLOW, {"flow": flow_id, "cap": cap - found}).scalar_one()
    return found


def places(tx: Transaction, queued: Sequence[JobRecord]) -> dict[str, int | str | None]:
    """For each job: its estimated position, None beyond the cap, or `paused`.

    Ahead of a job are its flow's earlier jobs, every higher priority, and as many turns of each
    rival flow as it must wait for itself.
    """
    found: dict[str, int | str | None] = {}
    for model in {job.model for job in queued}:
        active = tx.execute(_FLOWS, {"model": model}).all()
        lengths: dict[str, int] = {}
        for job in (job for job in queued if job.model == model):
            if any(flow.paused and flow.id == job.flow_id for flow in active):
                found[job.id] = "paused"
                continue
            place = {"flow": job.flow_id, "rank": job.rank, "cap": MAX_POSITION}
            position = own = tx.execute(_AHEAD_IN_FLOW, place).scalar_one() + 1
            for flow in active:
                if position > MAX_POSITION:
                    break
                if flow.paused or flow.id == job.flow_id or flow.priority > job.priority:
                    continue
                if flow.id not in lengths:
                    whole = {"flow": flow.id, "cap": MAX_POSITION}
                    lengths[flow.id] = tx.execute(_LENGTH_OF_FLOW, whole).scalar_one()
                turns = MAX_POSITION if flow.priority < job.priority else own - 1
                position += min(lengths[flow.id], turns)
            found[job.id] = position if position <= MAX_POSITION else None
    return found


def move_to_fallbacks(tx: Transaction, limit: int = 500) -> int:
    """Gives jobs that have no output yet to their fallback model, while their own is down."""
    now = fleet.current(tx)
    serving = {worker.model for worker in now.workers if worker.state in ("loading", "ready")}
    up = {w.model for w in now.workers if w.state == "ready" and w.only_owner is None}
    down = set(tx.execute(sa.select(flows.c.model).distinct()).scalars()) - serving
    if not down or not up:
        return 0
    stranded = WITH_FALLBACK.where(jobs.c.model.in_(down), jobs.c.fallback_model.in_(up))
    locked = endings.lock(tx, tx.execute(stranded.limit(limit)).scalars().all()).values()
    moving = [job for job in locked if job["state"] == "queued" and job["fallback_model"]]
    for job in moving:
        paused = tx.execute(sa.select(flows.c.paused).where(flows.c.id == job["flow_id"])).scalar()
        flow = flow_row(job["fallback_model"], job["priority"], job["owner"], job["batch_id"])
        tx.insert_if_absent(flows, [flow | {"paused": paused}])
        move = {"model": flow["model"], "flow_id": flow["id"], "fallback_model": None}
        tx.execute(endings.UPDATE, move | {"job_id": job["id"]})
        tx.news.job_tickets.add((flow["model"], job["priority"]))
    return len(moving)
