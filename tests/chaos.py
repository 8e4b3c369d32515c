"""Breaks a cluster in every way that it should survive, then checks that nothing was lost.

Run it with `make chaos`. The same jobs run twice on two APIs and two workers: first under the
faults, then undisturbed. Every text must be the same both times.
"""

import argparse
import asyncio
import json
import os
import signal
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle, islice

import psycopg
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from solq import APIError, AsyncClient, UnreachableError
from tests.support.processes import Solq, run_solq
from tests.support.servers import Postgres, Redis
from tests.support.waiting import PATIENCE_SECONDS, until

TOPICS = ["rivers", "trains", "bread", "the moon", "chess", "rain", "bridges", "bees", "tea"]
WATCH_EVERY = 10


@dataclass
class Run:
    """One pass over the jobs, by clients that move to the other API when one does not answer."""

    name: str
    apis: list
    tokens: int
    in_flight: int
    jobs: dict = field(default_factory=dict)
    streamed: dict = field(default_factory=dict)
    accepted: int = 0

    def options(self, number):
        return {
            "text": f"Write story number {number}, about {TOPICS[number % len(TOPICS)]}.",
            "max_tokens": self.tokens,
            "ignore_eos": True,
            "cache": False,
            "priority": ("normal", "normal", "low", "high")[number % 4],
            **({"seed": number} if number % 3 else {"temperature": 0}),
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
        if number % WATCH_EVERY == 1:
            self.streamed[number] = await self._watch(number, job.id)
        self.jobs[number] = await self._call(number, lambda api: api.wait(job.id))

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


class Faults:
    def __init__(self, postgres, database_url, redis, apis, workers):
        self.postgres, self.database_url, self.redis = postgres, database_url, redis
        self.apis, self.workers = apis, workers
        self.rescue_seconds = []

    def in_order(self):
        return [
            self.kill_a_worker,
            self.flush_redis,
            self.kill_an_api,
            self.freeze_a_worker,
            self.restart_redis,
            self.restart_postgres,
        ]

    def query(self, sql, *values):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            return connection.execute(sql, values).fetchall()

    def freeze_mid_sentence(self, worker):
        """Stops a worker at a moment when it has saved part of some job. Gives those jobs."""

        def attempt():
            worker.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, worker.process.pid, os.WSTOPPED)
            held = self.query(
                "SELECT jobs.id, epoch, completion_tokens FROM jobs JOIN workers ON workers.id ="
                " worker_id WHERE (report->>'pid')::int = %s AND completion_tokens > 0",
                worker.process.pid,
            )
            if not held:
                worker.process.send_signal(signal.SIGCONT)
            return held

        return until(attempt, pause=0.1)

    def await_tokens_from_elsewhere(self, held):
        """Notes how long each of the jobs takes to get a new token saved."""
        began, waiting = time.monotonic(), {job_id: (epoch, at) for job_id, epoch, at in held}

        def all_moved():
            for job_id, epoch, at, ended in self.query(
                "SELECT id, epoch, completion_tokens, finished_at FROM jobs WHERE id = ANY(%s)",
                list(waiting),
            ):
                if ended or (epoch > waiting[job_id][0] and at > waiting[job_id][1]):
                    seconds.append(time.monotonic() - began)
                    del waiting[job_id]
            return not waiting

        seconds = []
        until(all_moved, pause=0.1)
        return seconds

    def kill_a_worker(self):
        held = self.freeze_mid_sentence(self.workers[0])
        self.workers[0].kill()
        self.rescue_seconds = self.await_tokens_from_elsewhere(held)
        self.workers[0].start()
        until(lambda: len(self.apis[0].workers()) == 2)

    def freeze_a_worker(self):
        self.await_tokens_from_elsewhere(self.freeze_mid_sentence(self.workers[1]))
        self.workers[1].process.send_signal(signal.SIGCONT)

    def kill_an_api(self):
        self.apis[1].kill()
        self.apis[1].start().ready()

    def flush_redis(self):
        with self.redis.client() as client:
            client.flushall()

    def restart_redis(self):
        self.redis.stop()
        self.await_progress()
        self.redis.start()

    def restart_postgres(self):
        self.postgres.stop()
        self.postgres.start()

    def await_progress(self):
        ended = "SELECT count(*) FROM jobs WHERE finished_at IS NOT NULL"
        before = self.query(ended)
        until(lambda: self.query(ended) > before, pause=0.1)

    def inflict(self, say):
        for fault in self.in_order():
            self.await_progress()
            say(fault.__name__.replace("_", " "))
            fault()
        self.await_progress()


async def disturb(run, faults, at_least, pause, say):
    """Jobs keep coming until the last fault is over, so that each one hits a busy cluster."""
    inflicting = asyncio.create_task(asyncio.to_thread(faults.inflict, say))
    await run.drive(lambda accepted: accepted < at_least or not inflicting.done(), pause)
    await inflicting


def verify(calm, stormy, faults, is_native):
    assert len(stormy.jobs) == stormy.accepted == len(calm.jobs)
    assert Counter(job.status for job in stormy.jobs.values()) == {"succeeded": stormy.accepted}
    assert {job.usage.completion_tokens for job in stormy.jobs.values()} == {stormy.tokens}
    for number, text in stormy.streamed.items():
        assert text == stormy.jobs[number].output, f"the stream of job {number} differs"
    if is_native:
        for number, job in stormy.jobs.items():
            assert job.output == calm.jobs[number].output, f"the text of job {number} differs"
    # Each ending adds to this counter in its own transaction.
    endings = "SELECT sum(value) FROM counters WHERE name IN ('succeeded', 'failed', 'cancelled')"
    assert (
        faults.query(endings) == faults.query("SELECT count(*) FROM jobs") == [(2 * calm.accepted,)]
    )
    assert any(job.attempts > 1 for job in stormy.jobs.values())


def run_chaos(model, jobs, tokens, in_flight=200, pause=0, say=print, **settings):
    """A `pause` between submissions keeps a very fast model from running up thousands of jobs."""
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        url = postgres.new_database()
        settings |= {"model": model, "database_url": url, "redis_url": redis.url}
        assert run_solq("migrate", **settings).returncode == 0
        workers = [stack.enter_context(Solq("worker", **settings)) for _ in range(2)]
        apis = [stack.enter_context(Solq("api", **settings)) for _ in range(2)]
        for api in apis:
            api.ready()
        until(lambda: len(apis[0].workers()) == 2, seconds=10 * PATIENCE_SECONDS)
        is_native = apis[0].workers()[0]["precision"] == "int8"

        faults = Faults(postgres, url, redis, apis, workers)
        stormy, calm = (Run(name, apis, tokens, in_flight) for name in ("stormy", "calm"))
        asyncio.run(disturb(stormy, faults, jobs, pause, say))
        say("the same jobs again, undisturbed")
        asyncio.run(calm.drive(lambda accepted: accepted < stormy.accepted))
        verify(calm, stormy, faults, is_native)
        for process in (*workers, *apis):
            assert process.process.poll() is None
            assert not process.logged("request failed")
        return {
            "jobs": stormy.accepted,
            "watched": len(stormy.streamed),
            "retried": sum(job.attempts > 1 for job in stormy.jobs.values()),
            "texts_compared": is_native,
            "rescued_jobs": len(faults.rescue_seconds),
            "rescue_seconds": [round(pick(faults.rescue_seconds), 1) for pick in (min, max)],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--jobs", type=int, default=1000, help="at least this many")
    parser.add_argument("--tokens", type=int, default=32, help="for each job")
    parser.add_argument("--in-flight", type=int, default=200, help="200 fills both workers")
    arguments = parser.parse_args()
    report = run_chaos(**vars(arguments))
    print("Every job ended once, and every stream was whole:", json.dumps(report))
    if not report["texts_compared"]:
        print("The texts were not compared, since the native kernels do not run here.")
