"""Cancels a request's jobs when it ends, because OpenAI's clients cannot come back for them."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, nullcontext, suppress
from typing import Any

from fastapi import Request
from sse_starlette import EventSourceResponse
from starlette.types import Receive, Scope, Send

from solq.api_errors import error_body
from solq.errors import StoreUnavailableError
from solq.jobs.lifecycle import has_ended
from solq.jobs.records import JobRecord
from solq.json_text import Json
from solq.openai.completions import failure_of
from solq.store.db.database import Transaction
from solq.store.jobs import finish
from solq_api.dependencies import Services
from solq_api.http.disconnect import unless_disconnected
from solq_api.http.errors import as_api_error

PLAIN_OR_STREAMED: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "OpenAI's object or, with `stream`, OpenAI's events.",
        "content": {"application/json": {"schema": {"type": "object"}}, "text/event-stream": {}},
    }
}


class CancelOnDisconnect:
    """A context that cancels on exit every job that is not known to have ended."""

    def __init__(self, services: Services, held: Sequence[JobRecord], erase: bool = False) -> None:
        self._services, self._jobs, self._erase = services, held, erase
        self._open = {job.id for job in held if not has_ended(job.state)}

    def ended(self, job: JobRecord) -> None:
        self._open.discard(job.id)

    async def wait(self, request: Request) -> list[JobRecord]:
        """Raises unless all the jobs succeed. Several are returned without their output."""

        async def succeeded() -> list[JobRecord]:
            done = []
            for job in self._jobs:
                done.append(await self._services.watcher.wait(job, len(self._jobs)))
                self.ended(job)
                if failure := failure_of(done[-1]):
                    raise failure
            return done

        async with self:
            return await unless_disconnected(request, succeeded())

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_error: object) -> None:
        if self._open or self._erase:
            with suppress(StoreUnavailableError):
                await asyncio.shield(self._settle_and_let_go())

    async def _settle_and_let_go(self) -> None:
        if self._erase:  # Afterwards, nothing shows what the jobs used.
            await self._services.submitter.reservations.settle(self._jobs[0].owner)
        await self._services.write(self._let_go)

    def _let_go(self, tx: Transaction) -> None:
        finish.stop(tx, list(self._open), finish.CANCELLED)
        if self._erase:
            finish.delete_rows(tx, [job.id for job in self._jobs])


class EventStream(EventSourceResponse):
    """Sends dicts as JSON events and strings unchanged. A failure becomes the last event."""

    def __init__(
        self, events: AsyncGenerator[Json | str], canceller: CancelOnDisconnect | None = None
    ) -> None:
        super().__init__(_frames(events), sep="\n")
        self._canceller = canceller

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._canceller or nullcontext():
            await super().__call__(scope, receive, send)


async def _frames(events: AsyncGenerator[Json | str]) -> AsyncGenerator[Json]:
    try:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, str):
                    yield {"data": event}
                else:
                    yield {"event": event.get("type"), "data": json.dumps(event)}
    except Exception as error:
        yield {"data": json.dumps(error_body(as_api_error(error)))}
