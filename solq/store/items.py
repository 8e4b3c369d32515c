"""A batch's items. Each goes through rounds of ordinary jobs, then gets one result.

An item with no jobs has a start chore, and one whose jobs have all ended has an advance chore.
A chore's handler reads the item with `load`, and says what follows with `apply`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from solq.ids import new_id
from solq.store import batch_progress, chores, files, jobs, schema, submissions
from solq.store.batch_progress import BatchRecord
from solq.store.chores import Chore
from solq.store.database import Transaction
from solq.store.jobs import JobRecord
from solq.store.schema import items
from solq.store.submissions import NewJob, Placement

_UPDATE = items.update().where(items.c.id == sa.bindparam("item_id"))


@dataclass(frozen=True)
class NewItem:
    position: int  # in the input; earlier items run first
    input: dict[str, Any]
    jobs: Sequence[NewJob] = ()  # with none, the item gets a start chore


@dataclass(frozen=True)
class Item:
    id: str
    batch: BatchRecord
    chore: Chore
    position: int
    input: dict[str, Any]
    progress: Any
    jobs: list[JobRecord]  # of the round that has just ended, in the order given
    later_jobs: int
    later_tokens: int


@dataclass(frozen=True)
class Continue:
    jobs: Sequence[NewJob]
    progress: Any = None  # comes back as `Item.progress`
    text: str | None = None  # kept for good; None leaves it as it is
    later_jobs: int = 0  # a forecast of the rounds after this one, for the ETA
    later_tokens: int = 0


@dataclass(frozen=True)
class Finish:
    succeeded: bool
    result: dict[str, Any]  # its `id` is added here
    text: str | None = None


@dataclass(frozen=True)
class Replace:
    """The item turned out to be several, such as the rows of a table."""

    items: Sequence[NewItem] = field(default_factory=list)


Step = Continue | Finish | Replace


def add(tx: Transaction, batch: BatchRecord, new_items: Sequence[NewItem]) -> None:
    """Adds to a locked batch, which the caller then saves. Keep it to some hundreds at a time."""
    rows, unplanned = [], []
    placed: list[tuple[NewJob, Placement]] = []
    for item in new_items:
        item_id = new_id("item")
        rows.append(
            {
                "id": item_id,
                "batch_id": batch.id,
                "position": item.position,
                "state": "open",
                "input": item.input,
                "job_ids": [job.id for job in item.jobs],
                "pending_jobs": len(item.jobs),
            }
        )
        placed += _place(batch, item_id, item.position, item.jobs)
        if not item.jobs:
            unplanned.append((item_id, item.position))
    submissions.insert(tx, placed)
    tx.execute_each(items.insert(), rows)
    chores.add(tx, batch.start_chore, batch.owner, unplanned)
    batch.total += len(rows)
    batch.unplanned += len(unplanned)


def load(tx: Transaction, held: Sequence[Chore]) -> list[Item]:
    """The chores' items, less any that have been deleted."""
    by_subject = {chore.subject_id: chore for chore in held}
    columns = [column for column in items.c if column.name != "text"]
    wanted = sa.select(*columns).where(items.c.id.in_(by_subject), items.c.state == "open")
    rows = tx.execute(wanted.order_by(items.c.position, items.c.id)).all()
    in_use = schema.batches.c.id.in_({row.batch_id for row in rows})
    batches = {
        row.id: BatchRecord(**row._asdict())
        for row in tx.execute(sa.select(schema.batches).where(in_use))
    }
    ended = jobs.get_many(tx, [job_id for row in rows for job_id in row.job_ids])
    return [
        Item(
            row.id,
            batches[row.batch_id],
            by_subject[row.id],
            row.position,
            row.input,
            row.progress,
            [ended[job_id] for job_id in row.job_ids],
            row.later_jobs,
            row.later_tokens,
        )
        for row in rows
    ]


def apply(tx: Transaction, steps: Sequence[tuple[Item, Step]]) -> None:
    """Takes each step whose chore is still held, and completes that chore."""
    batches = batch_progress.lock(tx, {item.batch.id for item, _ in steps})
    results_before = {batch.id: batch.results for batch in batches.values()}
    held = chores.complete_if_held(tx, [item.chore for item, _ in steps])
    placed: list[tuple[NewJob, Placement]] = []
    results = []
    for item, step in steps:
        if item.id not in held:
            continue
        batch = batches[item.batch.id]
        batch.unplanned -= not item.jobs
        batch.jobs_left -= item.later_jobs
        batch.tokens_left -= item.later_tokens
        change: dict[str, Any] = {"progress": None, "later_jobs": 0, "later_tokens": 0}
        if isinstance(step, Finish):
            change["state"] = "succeeded" if step.succeeded else "failed"
            results.append(_result_row(batch, item, step))
        elif batch.status == "cancelling":
            change["state"] = "cancelled"
            batch.cancelled += 1
        elif isinstance(step, Replace):
            tx.execute(items.delete().where(items.c.id == item.id))
            batch.total -= 1
            add(tx, batch, step.items)
            continue
        else:
            placed += _place(batch, item.id, item.position, step.jobs)
            batch.jobs_left += step.later_jobs
            batch.tokens_left += step.later_tokens
            change = {
                "progress": step.progress,
                "job_ids": [job.id for job in step.jobs],
                "pending_jobs": len(step.jobs),
                "later_jobs": step.later_jobs,
                "later_tokens": step.later_tokens,
            }
        if not isinstance(step, Replace) and step.text is not None:
            change["text"] = step.text
        tx.execute(_UPDATE, change | {"item_id": item.id})
    submissions.insert(tx, placed)
    tx.execute_each(schema.results.insert(), results)
    for batch in batches.values():
        if batch.endpoint != batch_progress.SUMMARIES:
            files.take_in_results(tx, batch.id, batch.owner, results_before[batch.id])
        batch_progress.save(tx, batch)


def _place(
    batch: BatchRecord, item_id: str, position: int, new_jobs: Sequence[NewJob]
) -> list[tuple[NewJob, Placement]]:
    batch.jobs_left += len(new_jobs)
    batch.tokens_left += sum(job.prompt_tokens for job in new_jobs)
    bulk_only = batch.spec.get(batch_progress.BULK_ONLY, False)
    placement = Placement(batch.id, item_id, position, batch.holds_jobs_back, bulk_only)
    return [(job, placement) for job in new_jobs]


def _result_row(batch: BatchRecord, item: Item, step: Finish) -> dict[str, Any]:
    batch.results += 1
    batch.completed += step.succeeded
    batch.failed += not step.succeeded
    # Not the item's own id: a retried item has two results, and an id is a paging cursor.
    content = {"id": new_id("item" if batch.endpoint == batch_progress.SUMMARIES else "batch_req")}
    content |= step.result
    return {
        "batch_id": batch.id,
        "position": batch.results,
        "id": content["id"],
        "item_id": item.id,
        "succeeded": step.succeeded,
        "size": len(files.result_line(content)),
        "content": content,
    }
