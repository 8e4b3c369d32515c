"""A job's output: append-only chunks of tokens, each with the text that it released."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from solq.jobs.records import Chunk
from solq.store.db.database import Transaction
from solq.store.db.schema import outputs

_OF_JOBS = (
    sa.select(outputs)
    .where(outputs.c.job_id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(outputs.c.job_id, outputs.c.position)
)
_IN_RANGE = (
    sa.select(outputs.c.position, outputs.c.content)
    .where(outputs.c.job_id == sa.bindparam("id"))
    .where(outputs.c.position >= sa.bindparam("start"), outputs.c.position < sa.bindparam("end"))
    .order_by(outputs.c.position)
)


def append(tx: Transaction, chunks: Sequence[tuple[str, Chunk]]) -> None:
    rows = []
    for job_id, chunk in chunks:
        content: dict[str, Any] = {"token_ids": chunk.token_ids, "text": chunk.text}
        if chunk.logprobs is not None:
            content["logprobs"] = chunk.logprobs
        rows.append({"job_id": job_id, "position": chunk.position, "content": content})
    tx.execute_each(outputs.insert(), rows)


def of_jobs(tx: Transaction, job_ids: Sequence[str]) -> defaultdict[str, list[Chunk]]:
    found: defaultdict[str, list[Chunk]] = defaultdict(list)
    if job_ids:
        for row in tx.execute(_OF_JOBS, {"ids": job_ids}):
            found[row.job_id].append(Chunk(row.position, **row.content))
    return found


def starting_in(tx: Transaction, job_id: str, start: int, end: int) -> list[Chunk]:
    rows = tx.execute(_IN_RANGE, {"id": job_id, "start": start, "end": end})
    return [Chunk(row.position, **row.content) for row in rows]
