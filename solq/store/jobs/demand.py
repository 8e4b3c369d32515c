"""Whether any work is waiting for a model that is not loaded."""

import sqlalchemy as sa

from solq.batches.kinds import SUMMARIES_ENDPOINT
from solq.jobs.lifecycle import LOW
from solq.store.db.database import Transaction
from solq.store.db.schema import NOW, batches, flows, jobs
from solq.store.jobs.claims import DUE, Claimant
from solq.store.jobs.flows import has_queued

_TOP_PRIORITY = sa.select(sa.func.min(flows.c.priority)).where(
    flows.c.model == sa.bindparam("model"), sa.not_(flows.c.paused)
)
_OF_ANY_WEIGHTS = _TOP_PRIORITY.where(has_queued(jobs.c.not_before <= NOW))
_OF_KNOWN_WEIGHTS = _TOP_PRIORITY.where(has_queued(DUE))
_UNPLANNED_BATCHES = sa.select(batches.c.id).where(
    batches.c.finished_at.is_(None),
    batches.c.model == sa.bindparam("model"),
    batches.c.endpoint == SUMMARIES_ENDPOINT,
    batches.c.unplanned > 0,
    sa.not_(batches.c.paused),
)


def top_priority(tx: Transaction, claimant: Claimant) -> int | None:
    """Returns the priority of the most urgent work that the claimant could do, if there is any.

    A claimant has no fingerprint until its model's first load. Documents wait for that load too,
    because they are split into jobs with the model's tokenizer.
    """
    given = {"model": claimant.model, "now": tx.now}
    priority: int | None
    if claimant.fingerprint:
        priority = tx.execute(_OF_KNOWN_WEIGHTS, given | {"weights": claimant.fingerprint}).scalar()
        return priority
    priority = tx.execute(_OF_ANY_WEIGHTS, given).scalar()
    if priority is None and tx.execute(_UNPLANNED_BATCHES.limit(1), given).first():
        return LOW
    return priority
