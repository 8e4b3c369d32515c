"""OpenAI's responses. Each is one job, whose id has `job_` in place of `resp_`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import JSONResponse

from solq.api_errors import APIError, error_body, not_found
from solq.jobs.lifecycle import has_ended
from solq.jobs.records import JobRecord, Segment
from solq.json_text import Json
from solq.openai.bodies import ResponseBody
from solq.openai.response_events import ResponseEvents
from solq.openai.responses import history_of, job_id_of, present_response
from solq.store.db.database import Transaction
from solq.store.jobs import finish
from solq.store.jobs import read as read_jobs
from solq.webhook_urls import destination_of
from solq_api.dependencies import CallerDep, Services, ServicesDep
from solq_api.http.errors import as_api_error
from solq_api.http.routing import IdempotencyKey, new_router
from solq_api.routes.openai.cancel_on_disconnect import (
    PLAIN_OR_STREAMED,
    CancelOnDisconnect,
    EventStream,
)
from solq_api.schemas.pages import Deleted

router = new_router("openai")


@router.post("/v1/responses", responses=PLAIN_OR_STREAMED)
async def create_response(
    body: ResponseBody,
    request: Request,
    services: ServicesDep,
    caller: CallerDep,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Creates a response. A `background` one outlives its client and takes `Idempotency-Key`."""
    if body.background:
        if not body.store:
            message = "A background response has to be stored. Delete it once you have read it."
            raise APIError(400, "invalid_request", message, "store")
        # The submitter checks a given URL, but not for a repeat.
        body.webhook_url = body.webhook_url or destination_of(services.settings, None)
    history = []
    if body.previous_response_id:
        previous = await services.read(_find, body.previous_response_id, caller.sees)
        if not has_ended(previous.state):
            message = "The previous response has not ended. Wait for it, or cancel it."
            raise APIError(400, "invalid_request", message, "previous_response_id")
        history = history_of(previous)
    (wanted,) = await services.memory.run(request.scope["memory"].size, lambda: body.jobs(history))
    job = await services.submitter.submit(
        caller,
        wanted,
        # A foreground request ignores the key, or its retry would get the cancelled job.
        idempotency_key=idempotency_key and f"response {idempotency_key}"
        if body.background
        else None,
        envelope=body.envelope(),
        will_wait=not body.background,
    )
    request.scope["job_id"] = job.id
    canceller = (
        None if body.background else CancelOnDisconnect(services, [job], erase=not body.store)
    )
    if body.stream:
        return EventStream(_events(services, job, -1, canceller), canceller)
    return JSONResponse(present_response((await canceller.wait(request))[0] if canceller else job))


@router.get("/v1/responses/{response_id}", responses=PLAIN_OR_STREAMED)
async def get_response(
    response_id: str,
    services: ServicesDep,
    caller: CallerDep,
    stream: bool = False,
    starting_after: Annotated[
        int, Query(ge=-1, description="The `sequence_number` of the last event received.")
    ] = -1,
) -> Response:
    job = await services.read(_find, response_id, caller.sees)
    if stream:
        return EventStream(_events(services, job, starting_after, None))
    return JSONResponse(present_response(job))


@router.post("/v1/responses/{response_id}/cancel")
async def cancel_response(response_id: str, services: ServicesDep, caller: CallerDep) -> Json:
    """Keeps the output so far. A response that has already ended stays as it is."""

    def cancel(tx: Transaction) -> JobRecord:
        finish.stop(tx, [_find(tx, response_id, caller.sees).id], finish.CANCELLED)
        return _find(tx, response_id, caller.sees)

    return present_response(await services.write(cancel))


@router.delete("/v1/responses/{response_id}")
async def delete_response(response_id: str, services: ServicesDep, caller: CallerDep) -> Deleted:
    await services.write(lambda tx: finish.erase(tx, _find(tx, response_id, caller.sees).id))
    return Deleted(id=response_id, object="response", deleted=True)


def _find(tx: Transaction, response_id: str, owner: str | None) -> JobRecord:
    job = read_jobs.get(tx, job_id_of(response_id), owner)
    if job is None or job.envelope is None:
        raise not_found("response", response_id)
    return job


async def _events(
    services: Services, job: JobRecord, after: int, canceller: CancelOnDisconnect | None
) -> AsyncGenerator[Json | str]:
    try:
        async with aclosing(_replay(services, job, canceller)) as events:
            async for event in events:
                if event["sequence_number"] > after:
                    after = event["sequence_number"]
                    yield event
    except Exception as error:
        # The error repeats the last sequence number, so that resuming after it skips nothing.
        body = error_body(as_api_error(error))
        yield body["error"] | body | {"type": "error", "sequence_number": after}


async def _replay(
    services: Services, job: JobRecord, canceller: CancelOnDisconnect | None
) -> AsyncGenerator[Json]:
    events = ResponseEvents(job)
    for event in events.opening():
        yield event
    async with aclosing(
        services.watcher.watch(job.id, None, 0, job if canceller else None)
    ) as notifications:
        async for update in notifications:
            if isinstance(update, Segment):
                for event in events.of_segment(update):
                    yield event
            elif isinstance(update, JobRecord):
                if canceller:
                    canceller.ended(update)
                for event in events.closing(update):
                    yield event
