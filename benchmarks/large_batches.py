"""How polls fare while a large batch is deleted or retried, and with many batches open.

    python -m benchmarks.large_batches sqlite --lines 200000 --open 2000
    python -m benchmarks.large_batches postgresql --lines 200000 --open 2000

SQLite runs under `solq serve`, and PostgreSQL under an API, a worker and Redis. One client polls a
queued job and a small batch in turn. All batches name a model that no worker serves, so nothing is
generated, and a retry is over once every line has a new job.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path

from solq.store.db import schema
from solq.store.db.database import Database
from solq_migrations.migrate import migrate
from tests.solq.store import large_batches, rows
from tests.support.processes import Solq
from tests.support.scripted_engine import PROGRAM
from tests.support.servers import Postgres, Redis
from tests.support.tiny_model import make_tiny_model
from tests.support.waiting import until

POLL_SECONDS = 0.01


def poll(server, paths, seconds, is_over=lambda: False):
    waits, began = [], time.perf_counter()
    for path in cycle(paths):
        asked = time.perf_counter()
        if len(waits) > 1 and (asked - began > seconds or is_over()):
            break
        server.http.get(path).raise_for_status()
        waits.append((time.perf_counter() - asked) * 1000)
        time.sleep(POLL_SECONDS)
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    figures = {"seconds": time.perf_counter() - began, "polls": len(waits)}
    return figures | {"ms_median": cuts[49], "ms_p99": cuts[98], "ms_worst": max(waits)}


def measure(server, database, to_delete, to_retry, arguments):
    job = server.client.submit("Hello", model=rows.MODEL, priority="low")
    paths = [f"/v1/jobs/{job.id}", f"/v1/batches/{large_batches.open_batch(database, 1).id}"]
    poll(server, paths, 1)  # to warm up
    idle = poll(server, paths, arguments.steady_seconds)

    def report(phase, figures):
        figures["p99_over_idle"] = figures["ms_p99"] / idle["ms_p99"]
        rounded = {name: round(value, 1) for name, value in figures.items()}
        print(json.dumps({"phase": phase} | rounded), flush=True)

    report("idle", idle)
    with ThreadPoolExecutor(1) as pool, server.http_as(None) as http:
        deletion = pool.submit(http.delete, f"/v1/batches/{to_delete.id}", timeout=None)
        report("delete", poll(server, paths, math.inf, deletion.done))
        deletion.result().raise_for_status()

        many = [large_batches.open_batch(database, 1).id for _ in range(arguments.open)]
        report("many open", poll(server, paths, arguments.steady_seconds))
        with database.write() as tx:
            for table in (schema.jobs, schema.flows, schema.items):
                tx.execute(table.delete().where(table.c.batch_id.in_(many)))
            tx.execute(schema.batches.delete().where(schema.batches.c.id.in_(many)))

        def lines_queued():
            return large_batches.read(database, to_retry).jobs_left

        retry = pool.submit(http.post, f"/v1/batches/{to_retry.id}/retry")
        figures = poll(
            server, paths, arguments.retry_seconds, lambda: lines_queued() == arguments.lines
        )
        answer_ms = retry.result().raise_for_status().elapsed.total_seconds() * 1000
        report("retry", figures | {"answer_ms": answer_ms, "lines_queued": lines_queued()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--lines", type=int, default=200_000)
    parser.add_argument("--open", type=int, default=2000)
    parser.add_argument("--steady-seconds", type=float, default=10)
    parser.add_argument("--retry-seconds", type=float, default=math.inf, help="to stop early")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = make_tiny_model(folder / "model")
        settings = {"model": model, "other_models": rows.MODEL, "data_dir": folder}
        if arguments.database == "postgresql":
            settings["database_url"] = stack.enter_context(Postgres(durable=True)).new_database()
            settings["redis_url"] = stack.enter_context(Redis()).url
        location = settings.get("database_url", folder / "solq.db")
        migrate(database := stack.enter_context(closing(Database(location))))
        batches = [large_batches.failed_batch(database, arguments.lines) for _ in range(2)]
        for command in ["serve"] if database.is_sqlite else ["worker", "api"]:
            server = stack.enter_context(Solq(command, program=PROGRAM, **settings))
        until(server.ready().workers)
        measure(server, database, *batches, arguments)


if __name__ == "__main__":
    main()
