"""How soon a killed worker's jobs make text again, and whether a stalled worker keeps its jobs.

    python -m benchmarks.rescue --rounds 3

Two workers of one thread each share PostgreSQL and Redis. With `room`, each is half full. With
`full`, each is full, and newer jobs are queued. A job's wait runs from the `kill -9` until the
other worker has saved a new token of it.
"""

import argparse
import json
import signal
import statistics
import time
from contextlib import ExitStack, closing
from typing import NamedTuple

import sqlalchemy as sa

from solq.store.db.database import Database
from solq.store.db.schema import jobs
from solq_migrations.migrate import migrate
from tests.support.processes import Solq
from tests.support.servers import Postgres, Redis
from tests.support.waiting import until

STALL_SECONDS = 2
LOOK_SECONDS = 0.05


class Job(NamedTuple):
    worker_id: str | None
    epoch: int
    completion_tokens: int


class Cluster(ExitStack):
    def __init__(self, model: str, slots: int) -> None:
        super().__init__()
        self.slots = slots
        url = self.enter_context(Postgres(durable=True)).new_database()
        self.database = self.enter_context(closing(Database(url)))
        migrate(self.database)
        redis_url = self.enter_context(Redis()).url
        self._settings = {"model": model, "database_url": url, "redis_url": redis_url}
        self.api = self.enter_context(Solq("api", **self._settings))
        self.workers = [self._new_worker(), self._new_worker()]

    def _new_worker(self) -> Solq:
        return self.enter_context(Solq("worker", max_batch=self.slots, **self._settings))

    def replace_first_worker(self) -> None:
        self.workers = [self.workers[1], self._new_worker()]

    def unfinished(self) -> dict[str, Job]:
        query = sa.select(jobs.c.id, *(jobs.c[name] for name in Job._fields))
        with self.database.read() as tx:
            rows = tx.execute(query.where(jobs.c.finished_at.is_(None)))
            return {job_id: Job(*rest) for job_id, *rest in rows}

    def submit(self, count: int) -> None:
        for number in range(count):
            text = f"Tell story number {number}, about a train that was late."
            self.api.client.submit(text, max_tokens=1500, ignore_eos=True)

    def fill(self, is_full: bool) -> set[str]:
        """Returns the jobs of the first worker."""
        for job_id in self.unfinished():
            self.api.client.cancel(job_id)
        until(lambda: len(self.api.ready().workers()) == 2, seconds=600, pause=0.2)
        ids = {worker["pid"]: worker["id"] for worker in self.api.workers()}
        self.submit(2 * self.slots)
        until(lambda: all(job.completion_tokens for job in self.unfinished().values()), pause=0.2)
        held = [
            [job_id for job_id, job in self.unfinished().items() if job.worker_id == ids[pid]]
            for pid in (worker.process.pid for worker in self.workers)
        ]
        if is_full:
            self.submit(self.slots)
        else:
            for its_jobs in held:
                while len(its_jobs) > self.slots // 2:
                    self.api.client.cancel(its_jobs.pop())
        time.sleep(1)
        return set(held[0])


def waits_after_kill(cluster: Cluster, is_full: bool) -> list[float]:
    lost = cluster.fill(is_full)
    killed_at = time.perf_counter()
    cluster.workers[0].kill()
    time.sleep(0.1)  # A commit may have been on its way.
    before = cluster.unfinished()
    waits: dict[str, float] = {}

    def have_all_resumed() -> bool:
        now = cluster.unfinished()
        for job_id in lost - waits.keys():
            if now[job_id].completion_tokens > before[job_id].completion_tokens:
                waits[job_id] = time.perf_counter() - killed_at
        return waits.keys() == lost

    until(have_all_resumed, seconds=300, pause=LOOK_SECONDS)
    return list(waits.values())


def jobs_kept_through_stall(cluster: Cluster) -> tuple[int, int]:
    held, process = cluster.fill(is_full=False), cluster.workers[0].process
    before = cluster.unfinished()
    process.send_signal(signal.SIGSTOP)
    time.sleep(STALL_SECONDS)
    process.send_signal(signal.SIGCONT)
    time.sleep(STALL_SECONDS)
    after = cluster.unfinished()
    return sum(after[job_id].epoch == before[job_id].epoch for job_id in held), len(held)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--slots", type=int, default=16, help="each worker's --max-batch")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with Cluster(arguments.model, arguments.slots) as cluster:
        kept, held = jobs_kept_through_stall(cluster)
        print(json.dumps({"case": "stall", "jobs": held, "kept": kept}), flush=True)
        for case in ("room", "full"):
            waits = []
            for _ in range(arguments.rounds):
                waits += waits_after_kill(cluster, case == "full")
                cluster.replace_first_worker()
            picks = {"median": statistics.median, "least": min, "most": max}
            seconds = {f"seconds_{name}": round(pick(waits), 1) for name, pick in picks.items()}
            print(json.dumps({"case": case, "jobs": len(waits)} | seconds), flush=True)


if __name__ == "__main__":
    main()
