"""Reading jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from solq.lifecycle import State
from solq.store import outputs
from solq.store.content import MissingKeyError
from solq.store.database import Row, Transaction, in_pieces
from solq.store.outputs import Chunk
from solq.store.paging import newest_first
from solq.store.schema import jobs, with_ids


@dataclass(frozen=True)
class JobRecord:
    id: str
    owner: str
    model: str
    priority: int
    flow_id: str
    rank: str
    state: State
    request: dict[str, Any]
    envelope: dict[str, Any] | None
    seed: int
    size: int
    request_hash: str | None
    fallback_model: str | None
    batch_id: str | None
    epoch: int
    failures: int
    attempts: int
    fingerprint: str | None
    prompt_token_ids: list[int] | None
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cached: bool
    finish_reason: str | None
    error: dict[str, str] | None
    created_at: float
    not_before: float
    started_at: float | None
    first_token_at: float | None
    finished_at: float | None
    chunks: list[Chunk]

    @property
    def output(self) -> str:
        return "".join(chunk.text for chunk in self.chunks)

    @property
    def output_token_ids(self) -> list[int]:
        return [token for chunk in self.chunks for token in chunk.token_ids]

    @property
    def logprobs(self) -> list[dict[str, Any]]:
        return [entry for chunk in self.chunks for entry in chunk.logprobs or ()]


@dataclass(frozen=True)
class Position:
    """How far a job has come. Cheap enough to read for every open stream."""

    owner: str
    state: State
    completion_tokens: int


COLUMNS = [column.name for column in fields(JobRecord) if column.name != "chunks"]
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
    chunks = outputs.of_jobs(tx, [row.id for row in rows if row.completion_tokens])
    # Chunks saved after the row was read are left out, so that text and usage agree.
    return [
        JobRecord(
            **row._asdict(),
            chunks=[chunk for chunk in chunks[row.id] if chunk.end <= row.completion_tokens],
        )
        for row in rows
    ]
