"""Starts a contender, and yields the way to time a workload on it."""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.race import peers
from solq_cli.bench.child import Child, free_port, running
from solq_cli.bench.timing import BenchError, RequestTiming

Prompts = list[list[int]]


@dataclass(frozen=True)
class Started:
    child: Child
    generate: Callable[[Prompts, int], list[RequestTiming]]


@contextlib.contextmanager
def runner(python: str | Path, module: str, **settings: Any) -> Iterator[Started]:
    command = [python, "-m", f"benchmarks.race.runners.{module}", json.dumps(settings, default=str)]
    env = {**os.environ, "HF_HUB_OFFLINE": "1"}
    with running(module, command, piped=True, env=env, cwd=peers.ROOT) as child:
        requests, answers = child.process.stdin, child.process.stdout
        assert requests and answers

        def generate(prompts: Prompts, max_tokens: int) -> list[RequestTiming]:
            request = json.dumps({"prompts": prompts, "max_tokens": max_tokens})
            with contextlib.suppress(BrokenPipeError):
                print(request, file=requests, flush=True)
            if not (answer := answers.readline()):
                raise child.failure()
            return [RequestTiming(**timing) for timing in json.loads(answer)]

        yield Started(child, generate)


@contextlib.contextmanager
def llama_server(model: Path, threads: int, flags: list[str]) -> Iterator[Started]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command: list[str | Path] = [
        peers.llama_server(), "--model", model, "--threads", str(threads), "--port", str(port),
        "--offline", "--no-cache-prompt", "--cache-ram", "0", *flags,
    ]  # fmt: skip
    with running("llama-server", command) as child:
        child.wait_until_answers(f"{url}/health")
        yield Started(child, lambda *workload: asyncio.run(_complete_all(url, *workload)))


async def _complete_all(url: str, prompts: Prompts, max_tokens: int) -> list[RequestTiming]:
    async def complete(prompt: list[int]) -> RequestTiming:
        request = {
            "prompt": prompt,
            "n_predict": max_tokens,
            "ignore_eos": True,
            # Its cheapest way to be greedy: no other sampler looks at the vocabulary.
            "samplers": ["top_k"],
            "top_k": 1,
            "response_fields": ["timings"],
        }
        response = await http.post(f"{url}/completion", json=request)
        finished = time.perf_counter() - start
        if not response.is_success:
            raise BenchError(f"llama-server refused a request: {response.text}")
        timings = response.json()["timings"]
        # Not streamed, which would cost it CPU; its own clock tells when decoding began.
        first_token = finished - timings["predicted_ms"] / 1000
        return RequestTiming(
            len(prompt), timings["predicted_n"], first_token, finished, timings["cache_n"]
        )

    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(timeout=None, limits=limits, trust_env=False) as http:
        start = time.perf_counter()
        return list(await asyncio.gather(*map(complete, prompts)))
