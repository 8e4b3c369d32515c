"""The clients of a chaos run."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from types import MappingProxyType

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from solq import APIError, AsyncClient, Job, UnreachableError
from tests.support.scripted_upstream import MODEL as UPSTREAM_MODEL

TOPICS = ["rivers", "trains", "bread", "the moon", "chess", "rain", "bridges", "bees", "tea"]
REQUESTS = 2000  # A longer run repeats these, with the result cache off.
STREAM_EVERY = 10
POLL_EVERY = 50  # The others go over one socket to each API.
UPSTREAM_EVERY = 13


def goes_upstream(number):
    return number % REQUESTS % UPSTREAM_EVERY == 0


class Socket:
    """`/v1/ws` of one API. A lost connection is a 503 to all who wait on it."""

    LOST = MappingProxyType({"type": "error", "status": 503})

    def __init__(self, port):
        self._address = f"ws://127.0.0.1:{port}/v1/ws"
        self._serving, self._commands, self._events = None, None, {}

    async def ask(self, command):
        """Yields a command's events, of which the last is `done` or `error`."""
        if not self._serving or self._serving.done():
            self._commands = asyncio.Queue()
            self._serving = asyncio.create_task(self._serve())
        events = self._events[command["ref"]] = asyncio.Queue()
        self._commands.put_nowait(json.dumps(command))
        event = {}
        while event.get("type") not in ("done", "error"):
            yield (event := await events.get())
        del self._events[command["ref"]]

    async def close(self):
        if self._serving:
            self._serving.cancel()

    async def _serve(self):
        async def send(socket):
            with suppress(WebSocketException):
                while True:
                    await socket.send(await self._commands.get())

        with suppress(OSError, WebSocketException):
            async with connect(self._address, proxy=None) as socket:
                sending = asyncio.create_task(send(socket))
                try:
                    async for event in (json.loads(message) async for message in socket):
                        self._events[event["ref"]].put_nowait(event)
                finally:
                    sending.cancel()
        for events in self._events.values():
            events.put_nowait(self.LOST)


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
        self._sockets = [Socket(api.port) for api in self.apis]
        room = asyncio.Semaphore(self.in_flight)
        async with asyncio.TaskGroup() as group:
            while await room.acquire() and wants_more(self.accepted):
                task = group.create_task(self._see_through(self.accepted))
                task.add_done_callback(lambda _: room.release())
                self.accepted += 1
                await asyncio.sleep(pause)
        for each in (*self._clients, *self._sockets):
            await each.close()

    async def _see_through(self, number):
        follow = self._poll if number % POLL_EVERY == 3 else self._watch
        job = await follow(number, f"{self.name}-{number}", self.options(number))
        assert (job.status, job.usage.completion_tokens) == ("succeeded", self.tokens), job
        self.outputs[number] = job.output
        self.retried += job.attempts > 1

    async def _poll(self, number, key, options):
        clients = _in_turn(self._clients, number // POLL_EVERY)
        while True:
            client = next(clients)
            try:
                return await client.wait((await client.submit(idempotency_key=key, **options)).id)
            except UnreachableError:
                pass
            except APIError as error:
                assert error.status == 503, error
            await asyncio.sleep(0.5)

    async def _watch(self, number, key, options):
        is_streamed, text = number % STREAM_EVERY == 1, ""
        command = {"type": "submit", "job": options, "idempotency_key": key}
        sockets = _in_turn(self._sockets, number // STREAM_EVERY)
        while True:
            socket = next(sockets)
            async for event in socket.ask(command | {"deltas": is_streamed, "ref": number}):
                if event["type"] == "delta":
                    text += event["text"]
                    place = {"task_id": event["task_id"], "after": event["cursor"]}
                    command = {"type": "watch", **place}
                elif event["type"] == "done":
                    job = Job.model_validate(event["job"])
                elif event["type"] == "error":
                    assert event["status"] == 503, event
            if event["type"] == "done":
                assert text == job.output or not is_streamed, f"the stream of {job.id} differs"
                self.watched += is_streamed
                return job
            await asyncio.sleep(0.5)


def _in_turn(things, first):
    return islice(cycle(things), first % len(things), None)
