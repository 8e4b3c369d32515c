"""Starts a contender, and yields the way to time a workload on it."""

import asyncio
import contextlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.race import peers
from benchmarks.race.prompts import Prompts
from solq_cli.commands.bench.child import Child, free_port, running
from solq_cli.commands.bench.private_service import private_service
from solq_cli.commands.bench.timing import BenchError, RequestTiming

MOST_RUNS = 18  # three workloads in three variants, each after a warm-up


@dataclass(frozen=True)
class Started:
    child: Child
    # Takes prompts and `max_tokens`. Only solq's takes more: see `Target.generate`.
    generate: Callable[..., list[RequestTiming]]


@contextlib.contextmanager
def solq(model: str, threads: int) -> Iterator[Started]:
    engine = {"model": peers.model_folder(model), "threads": threads}
    with private_service(peers.HOME / "solq", MOST_RUNS, **engine) as (service, child):
        yield Started(child, service.generate)


def bare_engine(model: str, threads: int) -> AbstractContextManager[Started]:
    return _runner(sys.executable, "bare_engine", model=peers.model_folder(model), threads=threads)


def openvino(
    model: str, threads: int, weights: str, **settings: Any
) -> AbstractContextManager[Started]:
    path = peers.gguf(model, "q8_0") if weights == "gguf" else peers.openvino_model(model, weights)
    return _runner(peers.python(), "openvino_batching", model=path, threads=threads, **settings)


def transformers(model: str, threads: int, **settings: Any) -> AbstractContextManager[Started]:
    # solq's own environment has the newer transformers; OpenVINO's exporter holds the peers' back.
    folder = peers.model_folder(model)
    return _runner(
        sys.executable, "transformers_generate", model=folder, threads=threads, **settings
    )


@contextlib.contextmanager
def _runner(python: str | Path, module: str, **settings: Any) -> Iterator[Started]:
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
def llama_server(model: str, threads: int, precision: str, flags: str) -> Iterator[Started]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command: list[str | Path] = [
        peers.llama_server(), "--model", peers.gguf(model, precision.lower()),
        "--threads", str(threads), "--host", "127.0.0.1", "--port", str(port),
        "--offline", "--no-cache-prompt", "--cache-ram", "0", *flags.split(),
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
