"""A flow is the queued jobs of one model, priority, key and batch. Flows take turns.

Every query here is ordered by rank, so that the planner walks the index and stops early.
"""

import hashlib
import json
from typing import Any

import sqlalchemy as sa

from solq.store.db.schema import QUEUED, flows, jobs


def flow_row(model: str, priority: int, owner: str, batch_id: str | None) -> dict[str, Any]:
    row = {"model": model, "priority": priority, "owner": owner, "batch_id": batch_id}
    return row | {"id": hashlib.sha256(json.dumps(list(row.values())).encode()).hexdigest()[:24]}


def has_queued(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Builds the condition that a flow has queued jobs, for a query on the flows table."""
    its_jobs = sa.select(jobs.c.rank).where(QUEUED, jobs.c.flow_id == flows.c.id, *conditions)
    return its_jobs.order_by(jobs.c.rank).limit(1).scalar_subquery().is_not(None)


def queued_in_flow(*columns: sa.Column[Any]) -> sa.Select[*tuple[Any, ...]]:
    """Selects a flow's queued jobs in order. The query takes the parameter `flow`."""
    its_jobs = sa.select(*columns).where(QUEUED, jobs.c.flow_id == sa.bindparam("flow"))
    return its_jobs.order_by(jobs.c.rank)


def capped_length(*conditions: sa.ColumnElement[bool]) -> sa.Select[int]:
    """Counts a flow's queued jobs. The query takes the parameters `flow` and `cap`."""
    counted = queued_in_flow(jobs.c.rank).where(*conditions).limit(sa.bindparam("cap"))
    return sa.select(sa.func.count()).select_from(counted.subquery())
