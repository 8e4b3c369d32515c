"""A job as it goes into the store, and as it comes out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from solq.ids import new_id
from solq.jobs.lifecycle import State
from solq.jobs.request import JobRequest

_LEAST_LOGPROB = -9999.0  # JSON has no infinity


@dataclass(frozen=True)
class NewJob:
    request: JobRequest
    owner: str
    model: str
    prompt_token_ids: list[int] | None = None  # if it has been tokenized
    size: int | None = None  # prompt tokens, if known some other way
    idempotency_key: str | None = None
    envelope: dict[str, Any] | None = None
    id: str = field(default_factory=lambda: new_id("job"))

    @property
    def prompt_tokens(self) -> int:
        known = len(self.prompt_token_ids or ()) or self.size
        return known or self.request.estimate_prompt_tokens()


@dataclass(frozen=True)
class Segment:
    """A piece of a job's output, as one save wrote it. Its field names are stored as JSON."""

    position: int
    token_ids: list[int]
    text: str
    logprobs: list[dict[str, Any]] | None = None  # in the shape of OpenAI's chat completions
    tokens: int | None = None  # how many it holds, where an upstream did not tell all their ids

    @property
    def end(self) -> int:
        return self.position + (len(self.token_ids) if self.tokens is None else self.tokens)


@dataclass(frozen=True)
class JobRecord:
    id: str
    owner: str
    model: str
    priority: int
    flow_id: str
    rank: str
    state: State
    request: dict[str, Any]
    envelope: dict[str, Any] | None
    seed: int
    size: int
    request_hash: str | None
    fallback_model: str | None
    batch_id: str | None
    epoch: int
    failures: int
    attempts: int
    fingerprint: str | None
    prompt_token_ids: list[int] | None
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cached: bool
    finish_reason: str | None
    error: dict[str, str] | None
    created_at: float
    not_before: float
    started_at: float | None
    first_token_at: float | None
    finished_at: float | None
    segments: list[Segment]

    @property
    def output(self) -> str:
        return "".join(segment.text for segment in self.segments)

    @property
    def output_token_ids(self) -> list[int]:
        return [token for segment in self.segments for token in segment.token_ids]

    @property
    def logprobs(self) -> list[dict[str, Any]]:
        return [entry for segment in self.segments for entry in segment.logprobs or ()]


def logprob_entry(
    spelling: bytes, logprob: float, top: Iterable[tuple[bytes, float]]
) -> dict[str, Any]:
    """One token of `Segment.logprobs`, with the likeliest alternatives to it."""

    def token(spelling: bytes, logprob: float) -> dict[str, Any]:
        return {
            "token": spelling.decode(errors="replace"),
            "logprob": max(_LEAST_LOGPROB, logprob),
            "bytes": list(spelling),
        }

    return token(spelling, logprob) | {"top_logprobs": [token(*each) for each in top]}
