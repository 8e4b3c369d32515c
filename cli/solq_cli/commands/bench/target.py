"""Times a workload on a solq service."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from solq_cli.commands.bench.timing import BenchError, RequestTiming

GREEDY: Mapping[str, float] = {"temperature": 0}
DEFAULT_SAMPLING: Mapping[str, float] = {"temperature": 0.7, "top_p": 0.9}


@dataclass(frozen=True)
class Target:
    url: str
    api_keys: Iterator[str | None]  # one for each call of `generate`
    model: str | None = None

    def generate(
        self,
        prompts: Sequence[str | list[int]],
        max_tokens: int,
        sampling: Mapping[str, float] = GREEDY,
        streamed: bool = False,
    ) -> list[RequestTiming]:
        """Submits them all at once. A string is a user's message; a list holds token ids."""
        shared = {"max_tokens": max_tokens, "ignore_eos": True, "cache": False, **sampling}
        jobs = [
            {"text" if isinstance(prompt, str) else "prompt": prompt, "model": self.model, **shared}
            for prompt in prompts
        ]
        key = next(self.api_keys)
        try:
            with connect(
                self.url.replace("http", "ws", 1).rstrip("/") + "/v1/ws",
                additional_headers={"Authorization": f"Bearer {key}"} if key else {},
                compression=None,
                proxy=None,
            ) as socket:
                return _run_jobs(socket, jobs, streamed)
        except InvalidStatus as error:
            raise BenchError(
                f"{self.url} refused the benchmark with status {error.response.status_code}. "
                "Check the URL, and --api-key."
            ) from error
        except (OSError, ValueError, WebSocketException) as error:
            raise BenchError(f"Can't reach a solq service at {self.url}: {error}") from error


def _run_jobs(
    socket: ClientConnection, jobs: list[dict[str, Any]], streamed: bool
) -> list[RequestTiming]:
    start = time.perf_counter()
    for number, job in enumerate(jobs, start=1):
        socket.send(json.dumps({"type": "submit", "job": job, "ref": number, "deltas": streamed}))
    timings: list[RequestTiming] = []
    while len(timings) < len(jobs):
        event = json.loads(socket.recv())
        if event["type"] == "error":
            which = f"Request {event['ref']}" if event.get("ref") else "A request"
            raise BenchError(f"{which} was refused: {event['error']['message']}")
        if event["type"] == "done":
            timings.append(_timing(event["job"], time.perf_counter() - start))
    return timings


def _timing(job: dict[str, Any], finished: float) -> RequestTiming:
    if job["status"] != "succeeded":
        reason = job["error"]["message"] if job["error"] else f"it was {job['status']}"
        raise BenchError(f"Job {job['id']} did not succeed: {reason}")
    usage = job["usage"]
    # Only a difference of the service's times is used, since its clock may not be ours.
    first_token = finished - (job["finished_at"] - job["first_token_at"])
    return RequestTiming(
        usage["prompt_tokens"],
        usage["completion_tokens"],
        first_token,
        finished,
        usage["cached_tokens"],
    )
