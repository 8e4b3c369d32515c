"""Questions about the queue. Each count stops at a cap, so none grows with the backlog."""

from collections.abc import Sequence

import sqlalchemy as sa

from solq.jobs.records import JobRecord
from solq.store.db.database import Transaction
from solq.store.db.schema import flows, jobs
from solq.store.jobs.flows import capped_length, has_queued

MAX_POSITION = 1000
_AHEAD_IN_FLOW = capped_length(jobs.c.rank < sa.bindparam("rank"))
_LENGTH_OF_FLOW = capped_length()
_FLOWS = sa.select(flows.c.id, flows.c.priority, flows.c.paused).where(
    flows.c.model == sa.bindparam("model"), has_queued()
)
_OWN_FLOWS = sa.select(flows.c.id).where(flows.c.owner == sa.bindparam("owner"))


def depth(tx: Transaction, owner: str, cap: int) -> int:
    """Counts one key's queued jobs. The limit is per key, so that none can crowd out the others."""
    found = 0
    for flow_id in tx.execute(_OWN_FLOWS, {"owner": owner}).scalars().all():
        found += tx.execute(_LENGTH_OF_FLOW, {"flow": flow_id, "cap": cap - found}).scalar_one()
    return found


def places(tx: Transaction, queued: Sequence[JobRecord]) -> dict[str, int | str | None]:
    """Returns each job's estimated position, None if that is beyond the cap, or `paused`.

    Ahead of a job are the earlier jobs of its flow and all jobs of a higher priority. Each other
    flow of the same priority adds one job for each of those earlier jobs.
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
