"""Moving jobs to their `fallback_model`."""

import sqlalchemy as sa

from solq.store import fleet
from solq.store.db.database import Transaction
from solq.store.db.schema import flows, jobs
from solq.store.jobs import finish
from solq.store.jobs.flows import flow_row

WITH_FALLBACK = sa.select(jobs.c.id).where(jobs.c.fallback_model.is_not(None))


def move_stranded(tx: Transaction, limit: int = 500) -> int:
    """Moves jobs that have no output yet to their fallback model, while their own model is down."""
    now = fleet.current(tx)
    serving = {worker.model for worker in now.workers if worker.state in ("loading", "ready")}
    up = {w.model for w in now.workers if w.state == "ready" and w.only_owner is None}
    down = set(tx.execute(sa.select(flows.c.model).distinct()).scalars()) - serving
    if not down or not up:
        return 0
    stranded = WITH_FALLBACK.where(jobs.c.model.in_(down), jobs.c.fallback_model.in_(up))
    locked = finish.lock(tx, tx.execute(stranded.limit(limit)).scalars().all()).values()
    moving = [job for job in locked if job["state"] == "queued" and job["fallback_model"]]
    for job in moving:
        paused = tx.execute(sa.select(flows.c.paused).where(flows.c.id == job["flow_id"])).scalar()
        flow = flow_row(job["fallback_model"], job["priority"], job["owner"], job["batch_id"])
        tx.insert_if_absent(flows, [flow | {"paused": paused}])
        move = {"model": flow["model"], "flow_id": flow["id"], "fallback_model": None}
        tx.execute(finish.UPDATE, move | {"job_id": job["id"]})
        tx.notifications.job_tickets.add((flow["model"], job["priority"]))
    return len(moving)
