"""The clients of a chaos run."""

import asyncio
import json
from dataclasses import dataclass, field
from itertools import cycle, islice

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from solq import APIError, AsyncClient, UnreachableError
from tests.support.scripted_upstream import MODEL as UPSTREAM_MODEL

TOPICS = ["rivers", "trains", "bread", "the moon", "chess", "rain", "bridges", "bees", "tea"]
REQUESTS = 2000  # A longer run repeats these, with the result cache off.
WATCH_EVERY = 10
UPSTREAM_EVERY = 7


def goes_upstream(number):
    return number % REQUESTS % UPSTREAM_EVERY == 0


@dataclass
class Run:
    """One pass over the jobs, by clients that move to the other API when one does not answer."""

    name: str
    apis: list
    tokens: int
    in_flight: int
    outputs: dict = field(default_factory=dict)
    accepted: int = 0
    watched: int = 0
    retried: int = 0

    def options(self, number):
        number %= REQUESTS
        return {
            "text": f"Write story number {number}, about {TOPICS[number % len(TOPICS)]}.",
            "max_tokens": self.tokens,
            "ignore_eos": True,
            "cache": False,
            "priority": ("normal", "normal", "low", "high")[number % 4],
            **({"seed": number} if number % 3 else {"temperature": 0}),
            **({"model": UPSTREAM_MODEL} if goes_upstream(number) else {}),
        }

    async def drive(self, wants_more, pause=0):
        """Keeps submitting for as long as `wants_more(jobs so far)`."""
        self._clients = [AsyncClient(api.url, retry_seconds=0) for api in self.apis]
        room = asyncio.Semaphore(self.in_flight)
        async with asyncio.TaskGroup() as group:
            while await room.acquire() and wants_more(self.accepted):
                task = group.create_task(self._see_through(self.accepted))
                task.add_done_callback(lambda _: room.release())
                self.accepted += 1
                await asyncio.sleep(pause)
        for client in self._clients:
            await client.close()

    async def _see_through(self, number):
        key, options = f"{self.name}-{number}", self.options(number)
        job = await self._call(number, lambda api: api.submit(idempotency_key=key, **options))
        streamed = await self._watch(number, job.id) if number % WATCH_EVERY == 1 else None
        job = await self._call(number, lambda api: api.wait(job.id))
        assert (job.status, job.usage.completion_tokens) == ("succeeded", self.tokens), job
        assert streamed in (None, job.output), f"the stream of job {number} differs"
        self.outputs[number] = job.output
        self.watched += streamed is not None
        self.retried += job.attempts > 1

    async def _call(self, number, call):
        clients = islice(cycle(self._clients), number % 2, None)
        while True:
            try:
                return await call(next(clients))
            except UnreachableError:
                pass
            except APIError as error:
                assert error.status == 503, error
            await asyncio.sleep(0.5)

    async def _watch(self, number, job_id):
        text, cursor = "", ""
        apis = islice(cycle(self.apis), number // WATCH_EVERY % 2, None)
        while True:
            address = f"ws://127.0.0.1:{next(apis).port}/v1/jobs/{job_id}/ws?after={cursor}"
            try:
                async with connect(address, proxy=None) as socket:
                    async for event in (json.loads(message) async for message in socket):
                        if event["type"] == "delta":
                            text, cursor = text + event["text"], event["cursor"]
                        elif event["type"] == "done":
                            return text
                        elif event["type"] == "error":
                            assert event["status"] == 503, event
            except (OSError, WebSocketException):
                pass
            await asyncio.sleep(0.5)
