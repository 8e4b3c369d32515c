"""What solq costs in front of an upstream.

`llamacpp` and `vllm` run the `chat` workload through solq and straight to the server, in turns.
`load` measures how much one worker carries from a scripted server that takes almost no time.
"""

import argparse
import asyncio
import contextlib
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import aiohttp
import psutil

from solq_cli.commands.bench.child import Child, free_port, running
from solq_cli.commands.bench.private_service import private_service
from solq_cli.commands.bench.workloads import load_workloads
from tests.support.gguf_model import write_gguf
from tests.support.processes import Solq, run_solq
from tests.support.real_model import smallest_real_model
from tests.support.real_upstreams import MODEL, LlamaCpp, Vllm
from tests.support.servers import Postgres, Redis
from tests.support.waiting import until

SLOTS = 64
STREAMS = 256


async def straight(url: str, kind: str, texts: Sequence[str], max_tokens: int) -> float:
    """Tokens a second. Nothing is streamed or stored, which is the server's cheapest way."""
    body = {"model": MODEL, "max_tokens": max_tokens, "temperature": 0, "ignore_eos": True}
    if kind == "llamacpp":
        body |= {"samplers": ["top_k"], "top_k": 1}

    async def ask(text: str) -> int:
        chat = {"messages": [{"role": "user", "content": text}]}
        async with http.post(f"{url}/v1/chat/completions", json=body | chat) as response:
            return (await response.json())["usage"]["completion_tokens"]

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http:
        began = time.perf_counter()
        return sum(await asyncio.gather(*map(ask, texts))) / (time.perf_counter() - began)


@contextlib.contextmanager
def frozen(child: Child) -> Iterator[None]:
    """So that an idle solq takes nothing from the other side of a pair."""
    child.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        child.process.send_signal(signal.SIGCONT)


def compare(kind: str, questions: Path | None, pairs: int, folder: Path) -> None:
    chat, model = load_workloads(questions, None)["chat"], smallest_real_model()
    if kind == "vllm":
        upstream = Vllm(model, SLOTS)
    else:
        cores = psutil.cpu_count(logical=False)
        upstream = LlamaCpp(write_gguf(model, folder / "model.gguf"), SLOTS, 256, cores)
    settings = {"upstream": upstream.url, "max_batch": SLOTS, "lease_seconds": 600}
    with upstream, private_service(folder, pairs + 1, **settings) as (solq, child):

        def through_solq(max_tokens: int) -> float:
            timings = solq.generate(chat.texts, max_tokens)
            return sum(t.output_tokens for t in timings) / max(t.finished for t in timings)

        def direct(max_tokens: int) -> float:
            with frozen(child):
                return asyncio.run(straight(upstream.url, kind, chat.texts, max_tokens))

        through_solq(4)  # From here on, both sides find the prompts in the server's cache.
        ratios = []
        for pair in range(pairs):
            sides = [direct, through_solq][:: -1 if pair % 2 else 1]
            speed = {side: side(chat.max_tokens) for side in sides}
            ratios.append(speed[through_solq] / speed[direct])
            print(
                f"straight {speed[direct]:.0f}, solq {speed[through_solq]:.0f} tokens/s", flush=True
            )
    print(f"{kind}: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


def load(pause: float, max_tokens: int) -> None:
    port = free_port()
    script = [sys.executable, "-m", "tests.support.scripted_upstream", str(port), str(pause)]
    url = f"http://127.0.0.1:{port}"
    with running("upstream", script) as upstream, Postgres(durable=True) as sql, Redis() as redis:
        upstream.wait_until_answers(f"{url}/v1/models")
        shared = {"database_url": sql.new_database(), "redis_url": redis.url, "model": "counter"}
        run_solq("migrate", **shared)
        with Solq("api", **shared) as api:
            api.ready()
            for number in range(4 * STREAMS):
                api.client.submit(f"Count {number}.", max_tokens=max_tokens, priority="low")
            with Solq("worker", upstream=url, max_batch=STREAMS, **shared) as worker:
                process, peaks = psutil.Process(worker.process.pid), []

                def is_done() -> bool:
                    peaks.append(process.memory_info().rss)
                    return api.client.request("GET", "/v1/stats")["queues"] == []

                until(api.workers)
                cpu_before = sum(process.cpu_times()[:2])
                until(is_done, 600, pause=1)
                cpu = sum(process.cpu_times()[:2]) - cpu_before
            jobs = list(api.client.jobs())
    assert {job.status for job in jobs} == {"succeeded"}
    tokens = sum(job.usage.completion_tokens for job in jobs)
    seconds = max(job.finished_at for job in jobs) - min(job.started_at for job in jobs)
    streaming = max(
        sum(j.first_token_at <= at.first_token_at < j.finished_at for j in jobs) for at in jobs
    )
    print(
        f"{tokens / seconds:,.0f} tokens/s for {seconds:.0f} s, on {streaming} streams at once. "
        f"The worker held at most {max(peaks) / 1e6:.0f} MB, and used {cpu / seconds:.2f} cores."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["llamacpp", "vllm", "load"])
    parser.add_argument("--questions", type=Path, help='JSONL with a {"text": …} on each line')
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--pause", type=float, default=0.005, help="between a stream's tokens")
    arguments = parser.parse_args()
    if arguments.what == "load":
        load(arguments.pause, 400)
    else:
        with tempfile.TemporaryDirectory(dir=".") as scratch:
            compare(arguments.what, arguments.questions, arguments.pairs, Path(scratch).resolve())
