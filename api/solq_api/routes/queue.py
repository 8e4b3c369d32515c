"""Cancelling or moving all of a model's jobs. An admin key reaches every key's jobs."""

import time

from pydantic import BaseModel, Field

from solq.api_errors import APIError
from solq.jobs.lifecycle import State
from solq.jobs.strict import Strict
from solq.store import bulk
from solq.store.db import pieces
from solq.store.db.database import Transaction
from solq_api.dependencies import CallerDep, Services, ServicesDep
from solq_api.http.routing import new_router

router = new_router("jobs")

_SECONDS_PER_REQUEST = 5


class CancelRequest(Strict):
    model: str | None = Field(None, max_length=4096, description="By default, every model.")


class MoveRequest(Strict):
    source: str = Field(alias="from", max_length=4096)
    to: str = Field(max_length=4096)


class Changed(BaseModel):
    jobs: int
    batches: int
    has_more: bool = Field(description="If true, send the same request again.")


class BegunJob(BaseModel):
    id: str
    status: State
    completion_tokens: int


class Moved(Changed):
    left: list[BegunJob] = Field(description=f"Up to {bulk.MOST_LISTED} jobs that have begun.")


@router.post("/v1/queue/cancel")
async def cancel_all_jobs(body: CancelRequest, services: ServicesDep, caller: CallerDep) -> Changed:
    """Cancels unfinished batches and jobs. `jobs` leaves out the jobs of those batches."""
    change = bulk.Cancellation(body.model, caller.sees)
    has_more = await _work_on(services, change)
    return Changed(jobs=change.jobs, batches=change.batches, has_more=has_more)


@router.post("/v1/queue/move")
async def move_jobs(body: MoveRequest, services: ServicesDep, caller: CallerDep) -> Moved:
    """Hands unfinished batches, and queued jobs that have no output yet, to another model."""
    if body.source == body.to:
        raise APIError(400, "invalid_request", "`from` and `to` name the same model.", "to")
    change = bulk.Move(body.source, caller.sees, await services.catalog.resolve(body.to, "to"))
    has_more = await _work_on(services, change)
    left = (
        [] if has_more else [BegunJob(**job._asdict()) for job in await services.read(change.left)]
    )
    return Moved(jobs=change.jobs, batches=change.batches, has_more=has_more, left=left)


async def _work_on(services: Services, change: bulk.Cancellation | bulk.Move) -> bool:
    """Returns whether more is left."""
    deadline, has_more = time.monotonic() + _SECONDS_PER_REQUEST, True

    def piece(tx: Transaction) -> bool:
        nonlocal has_more
        has_more = change.do_some(tx)
        return has_more and time.monotonic() < deadline

    await pieces.run_async(services.database, piece)
    return has_more
