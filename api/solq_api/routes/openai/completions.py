"""Chat completions and completions."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from solq.jobs.records import JobRecord, Segment
from solq.json_text import Json
from solq.openai.bodies import ChatBody, CompletionBody
from solq.openai.completions import Completion, failure_of
from solq.openai.deltas import Deltas
from solq_api.dependencies import CallerDep, Services, ServicesDep
from solq_api.http.routing import new_router
from solq_api.routes.openai.cancel_on_disconnect import (
    PLAIN_OR_STREAMED,
    CancelOnDisconnect,
    EventStream,
)
from solq_api.services.auth import Caller

router = new_router("openai")

Update = tuple[int, Segment | JobRecord]  # with its choice's index


@router.post("/v1/chat/completions", responses=PLAIN_OR_STREAMED)
async def create_chat_completion(
    body: ChatBody, request: Request, services: ServicesDep, caller: CallerDep
) -> Response:
    """Runs one job for each choice. If the client disconnects, the jobs are cancelled."""
    return await _complete(body, request, services, caller)


@router.post("/v1/completions", responses=PLAIN_OR_STREAMED)
async def create_completion(
    body: CompletionBody, request: Request, services: ServicesDep, caller: CallerDep
) -> Response:
    """Continues raw text, with no chat template. A disconnect cancels the jobs."""
    return await _complete(body, request, services, caller)


async def _complete(
    body: ChatBody | CompletionBody, request: Request, services: Services, caller: Caller
) -> Response:
    jobs = await services.submitter.submit_all(caller, body.jobs())
    request.scope["job_id"] = jobs[0].id
    canceller = CancelOnDisconnect(services, jobs)
    if not body.stream:
        return JSONResponse(Completion(body, await canceller.wait(request)).whole())

    async def chunks() -> AsyncGenerator[Json | str]:
        completion, deltas = Completion(body, jobs), [Deltas() for _ in jobs]
        async with aclosing(_interleaved(services, jobs)) as updates:
            async for index, update in updates:
                if isinstance(update, Segment):
                    due = completion.chunks(index, deltas[index].push(update))
                else:
                    canceller.ended(update)
                    if failure := failure_of(update):
                        raise failure
                    due = completion.chunks(index, deltas[index].finish(update), update)
                for chunk in due:
                    yield chunk
        if body.stream_options.include_usage:
            yield completion.usage_chunk()
        yield "[DONE]"

    return EventStream(chunks(), canceller)


async def _interleaved(services: Services, jobs: Sequence[JobRecord]) -> AsyncGenerator[Update]:
    """Merges the jobs' updates. The queue is short, so unread output waits in the database."""
    queue: asyncio.Queue[Update | Exception] = asyncio.Queue(len(jobs))

    async def relay(index: int, job: JobRecord) -> None:
        try:
            async with aclosing(services.watcher.watch(job.id, None, 0, job)) as updates:
                async for update in updates:
                    if isinstance(update, Segment | JobRecord):
                        await queue.put((index, update))
        except Exception as error:
            await queue.put(error)

    relays = [asyncio.create_task(relay(index, job)) for index, job in enumerate(jobs)]
    running = len(jobs)
    try:
        while running:
            if isinstance(update := await queue.get(), Exception):
                raise update
            running -= isinstance(update[1], JobRecord)
            yield update
    finally:
        for task in relays:
            task.cancel()
