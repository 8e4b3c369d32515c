"""What a large batch file costs `solq serve`: time until it is queued, memory, and poll latency.

    python -m benchmarks.batch_file --lines 50000 --megabytes 200

The batch names a model that no worker serves, so nothing is generated. Memory is that of the one
process that holds both the API and the worker's chores.
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.openai_clients import CHAT, connect, jsonl, line
from tests.support.processes import Solq
from tests.support.tiny_model import make_tiny_model
from tests.support.waiting import until

IDLE_MODEL = "idle/model"
POLL_SECONDS = 0.02


def write_file(path, lines, megabytes):
    overhead = len(jsonl([line(f"request-{lines}", "", model=IDLE_MODEL)]))
    text = ("Summarize this line. " * 10_000)[: max(1, (megabytes << 20) // lines - overhead)]
    with path.open("wb") as file:
        for number in range(lines):
            file.write(jsonl([line(f"request-{number}", text, model=IDLE_MODEL)]))


@contextmanager
def watching(server, job_id, phase):
    """Polls one job meanwhile, and prints what that saw."""
    process, done, waits, sizes = psutil.Process(server.process.pid), threading.Event(), [], []

    def poll():
        with server.http_as(None) as http:
            while not done.wait(POLL_SECONDS):
                began = time.perf_counter()
                http.get(f"/v1/jobs/{job_id}").raise_for_status()
                waits.append((time.perf_counter() - began) * 1000)
                sizes.append(process.memory_info().rss >> 20)

    poller, began = threading.Thread(target=poll), time.perf_counter()
    poller.start()
    try:
        yield
    finally:
        seconds = time.perf_counter() - began
        until(lambda: len(waits) > 1 or not poller.is_alive())
        done.set()
        poller.join()
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    figures = {"seconds": seconds, "poll_ms_median": cuts[49], "poll_ms_p99": cuts[98]}
    figures |= {"poll_ms_worst": max(waits), "peak_rss_mb": max(sizes)}
    print(json.dumps({"phase": phase} | {k: round(v, 1) for k, v in figures.items()}), flush=True)


def measure(server, path, lines):
    client, job = connect(server), server.client.generate("Hello", max_tokens=1)
    with watching(server, job.id, "idle"):
        time.sleep(2)
    with watching(server, job.id, "upload"), path.open("rb") as file:
        file_id = client.files.create(file=file, purpose="batch").id
    with watching(server, job.id, "validate and queue"):
        batch = client.batches.create(input_file_id=file_id, endpoint=CHAT, completion_window="24h")
        until(lambda: client.batches.retrieve(batch.id).status != "validating", 600, 0.2)
    batch = client.batches.retrieve(batch.id)
    assert (batch.status, batch.request_counts.total) == ("in_progress", lines), batch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=50_000)
    parser.add_argument("--megabytes", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_file(folder / "requests.jsonl", arguments.lines, arguments.megabytes)
        model = make_tiny_model(folder / "model")
        with Solq(
            "serve", model=model, data_dir=folder / "data", other_models=IDLE_MODEL
        ) as server:
            measure(server.ready(), folder / "requests.jsonl", arguments.lines)


if __name__ == "__main__":
    main()
