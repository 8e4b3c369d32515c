"""Reading jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import sqlalchemy as sa

from solq.errors import MissingKeyError
from solq.jobs.lifecycle import State
from solq.jobs.records import JobRecord
from solq.store.db.database import Row, Transaction, in_pieces
from solq.store.db.paging import newest_first
from solq.store.db.schema import jobs, with_ids
from solq.store.jobs import outputs


@dataclass(frozen=True)
class Position:
    """How far a job has come. Cheap enough to read for every open stream."""

    owner: str
    state: State
    completion_tokens: int


COLUMNS = [column.name for column in fields(JobRecord) if column.name != "segments"]
_RECORDS = sa.select(*(jobs.c[name] for name in COLUMNS))
_RECORDS_BY_ID = _RECORDS.where(with_ids(jobs))
_POSITIONS = sa.select(jobs.c.id, jobs.c.owner, jobs.c.state, jobs.c.completion_tokens).where(
    with_ids(jobs)
)


def get(tx: Transaction, job_id: str, owner: str | None = None) -> JobRecord | None:
    job = get_many(tx, [job_id]).get(job_id)
    return job if job and owner in (None, job.owner) else None


def get_many(tx: Transaction, job_ids: Sequence[str]) -> dict[str, JobRecord]:
    found: dict[str, JobRecord] = {}
    for some in in_pieces(job_ids):
        rows = tx.execute(_RECORDS_BY_ID, {"ids": some}).all()
        found |= {job.id: job for job in _with_output(tx, rows)}
    return found


def get_readable(tx: Transaction, job_ids: Sequence[str]) -> dict[str, JobRecord]:
    """Leaves out the jobs whose encryption key this process lacks, so that they block no other."""
    try:
        return get_many(tx, job_ids)
    except MissingKeyError:
        if len(job_ids) == 1:
            return {}
        return {id: job for each in job_ids for id, job in get_readable(tx, [each]).items()}


def positions(tx: Transaction, job_ids: Sequence[str]) -> dict[str, Position]:
    return {row[0]: Position(*row[1:]) for row in tx.execute(_POSITIONS, {"ids": job_ids})}


def page(
    tx: Transaction,
    owner: str | None,
    *,
    state: State | None = None,
    batch_id: str | None = None,
    after: str | None = None,
    limit: int,
) -> tuple[list[JobRecord], bool]:
    query = _RECORDS
    if state:
        query = query.where(jobs.c.state == state)
    if batch_id:
        query = query.where(jobs.c.batch_id == batch_id)
    rows, has_more = newest_first(tx, query, jobs, owner, after, limit)
    return _with_output(tx, rows), has_more


def _with_output(tx: Transaction, rows: Sequence[Row]) -> list[JobRecord]:
    segments = outputs.of_jobs(tx, [row.id for row in rows if row.completion_tokens])
    # Segments saved after the row was read are left out, so that text and usage agree.
    return [
        JobRecord(
            **row._asdict(),
            segments=[
                segment for segment in segments[row.id] if segment.end <= row.completion_tokens
            ],
        )
        for row in rows
    ]
