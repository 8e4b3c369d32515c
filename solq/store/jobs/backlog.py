"""Questions about the queue. Each count stops at a cap, so none grows with the backlog."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from solq.fleet import Fleet
from solq.jobs.records import JobRecord
from solq.store import fleet
from solq.store.db.database import Row, Transaction
from solq.store.db.schema import flows, jobs, with_ids
from solq.store.jobs.flows import capped_length, has_queued, its_length

MAX_POSITION = 1000
PAUSED = "its batch to be resumed"
_SAMPLED_FLOWS = 16
_MOST_COUNTED = 1_000_000  # of one flow, in the counts that are asked for rarely
_AHEAD_IN_FLOW = capped_length(jobs.c.rank < sa.bindparam("rank"))
_BY_ID = sa.select(flows).where(with_ids(flows))
_OF_BATCH = sa.select(flows).where(flows.c.batch_id == sa.bindparam("batch"), has_queued())
_DEPTH = sa.select(sa.func.sum(its_length())).where(flows.c.owner == sa.bindparam("owner"))
_ACTIVE = (
    sa.select(flows.c.id)
    .where(flows.c.model == sa.bindparam("model"), sa.not_(flows.c.paused))
    .where(flows.c.priority.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(flows.c.priority, flows.c.owner, flows.c.last_turn)
)
_COUNT_ACTIVE = sa.select(sa.func.count()).select_from(_ACTIVE.limit(MAX_POSITION + 1).subquery())
_SAMPLE_ACTIVE = _ACTIVE.add_columns(its_length()).limit(_SAMPLED_FLOWS)


class SetAside(NamedTuple):
    """Queued jobs that a worker has left to others."""

    model: str
    min_context: int | None
    unreadable_with: str | None
    jobs: int


@dataclass(frozen=True)
class _Rivals:
    """The lengths of some flows, each of which stands for `scale` flows."""

    lengths: dict[str, int]
    scale: float

    def jobs_in(self, turns: int, own_flow_id: str) -> int:
        others = (length for flow_id, length in self.lengths.items() if flow_id != own_flow_id)
        return round(self.scale * sum(min(length, turns) for length in others))


def depth(tx: Transaction, owner: str, cap: int) -> int:
    """Counts one key's queued jobs. The limit is per key, so that none can crowd out the others."""
    return min(cap, int(tx.execute(_DEPTH, {"owner": owner, "cap": cap}).scalar() or 0))


def places(tx: Transaction, queued: Sequence[JobRecord]) -> dict[str, int | str | None]:
    """Returns each job's estimated position, None if that is beyond the cap, or what holds it back.

    Ahead of a job are the earlier jobs of its flow and all jobs of a higher priority. Each other
    flow of the same priority adds one job for each of those earlier jobs.
    """

    @cache
    def rivals(model: str, first: int, last: int) -> _Rivals:
        given = {"model": model, "first": first, "last": last}
        count = tx.execute(_COUNT_ACTIVE, given).scalar_one() if first <= last else 0
        scale = max(1, count / _SAMPLED_FLOWS)
        given["cap"] = math.ceil(MAX_POSITION / scale)
        sample = tx.execute(_SAMPLE_ACTIVE, given) if count else ()
        return _Rivals({row[0]: row[1] for row in sample}, scale)

    flow_ids = list({job.flow_id for job in queued})
    its_flows = tx.execute(_BY_ID, {"ids": flow_ids}).all() if queued else ()
    held_back = {flow.id: _obstacle(tx, flow) for flow in its_flows}
    found: dict[str, int | str | None] = {}
    for job in queued:
        if reason := held_back.get(job.flow_id):
            found[job.id] = reason
            continue
        place = {"flow": job.flow_id, "rank": job.rank, "cap": MAX_POSITION}
        ahead = tx.execute(_AHEAD_IN_FLOW, place).scalar_one()
        if 0 < ahead < MAX_POSITION:
            ahead += rivals(job.model, job.priority, job.priority).jobs_in(ahead, job.flow_id)
        if ahead < MAX_POSITION:
            ahead += rivals(job.model, 0, job.priority - 1).jobs_in(MAX_POSITION, job.flow_id)
        found[job.id] = ahead + 1 if ahead < MAX_POSITION else None
    return found


def obstacle_to_batch(tx: Transaction, batch_id: str, known: Fleet) -> str | None:
    """What some of a batch's jobs are waiting for, other than their turn."""
    for flow in tx.execute(_OF_BATCH, {"batch": batch_id}).all():
        if not flow.paused and (
            reason := known.outage(flow.model, flow.owner) or _obstacle(tx, flow)
        ):
            return reason
    return None


def stranded(tx: Transaction, served: Collection[str]) -> dict[str, int]:
    """Counts the queued jobs of each model that is not among `served`."""
    counts = _count_by(tx, ["model"], flows.c.model.not_in(served))
    return {model: count for (model,), count in counts.items()}


def set_aside(tx: Transaction) -> list[SetAside]:
    is_aside = flows.c.min_context.is_not(None) | flows.c.unreadable_with.is_not(None)
    counts = _count_by(tx, ["model", "min_context", "unreadable_with"], is_aside)
    return [SetAside._make([*group, count]) for group, count in counts.items()]


def _count_by(
    tx: Transaction, columns: Sequence[str], condition: sa.ColumnElement[bool]
) -> Counter[tuple[Any, ...]]:
    query = sa.select(its_length(), *(flows.c[name] for name in columns)).where(condition)
    counts: Counter[tuple[Any, ...]] = Counter()
    for length, *group in tx.execute(query.order_by(flows.c.model), {"cap": _MOST_COUNTED}):
        counts[tuple(group)] += length
    return +counts


def _obstacle(tx: Transaction, flow: Row) -> str | None:
    if flow.paused:
        return PAUSED
    if flow.unreadable_with or flow.min_context:
        return fleet.current(tx).lacking(
            flow.model, flow.owner, flow.min_context, flow.unreadable_with
        )
    return None
