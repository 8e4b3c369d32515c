"""The shape of `GET /v1/stats`."""

from typing import Literal

from pydantic import BaseModel, Field

from solq.store import stats
from solq_api.schemas.batches import Batch


class Percentiles(BaseModel):
    """Seconds from submission, over succeeded jobs. Null if there were none."""

    p50: float | None
    p95: float | None


class Waits(BaseModel):
    latency: Percentiles
    first_token: Percentiles


class Outcomes(BaseModel):
    succeeded: int
    failed: int
    cancelled: int
    success_rate: float | None = Field(description="Leaves out cancelled jobs.")


class Recent(Waits, Outcomes):
    """The jobs that ended within the window."""

    seconds: float = Field(description=f"The window, cut to the last {stats.MAX_ENDINGS} jobs.")
    jobs_per_second: float
    prompt_tokens_per_second: float
    completion_tokens_per_second: float
    interactive: Waits = Field(description="The priorities `high` and `normal`.")
    bulk: Waits = Field(description="The priority `low`.")


class Totals(Outcomes):
    """Of all jobs that have ever ended, deleted ones too."""

    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cache_hits: int
    retries: int
    cost: float = Field(description="At today's SOLQ_INPUT_PRICE and SOLQ_OUTPUT_PRICE.")


class KeyUsage(Totals):
    key: str = Field(description="The key's name.")
    model: str


class Queue(BaseModel):
    model: str
    running: int
    queued: int = Field(description="Not counting those in paused batches.")
    paused: int
    capped: bool = Field(description="Whether counting stopped before the queue's end.")
    oldest_seconds: float | None = Field(description="The longest wait at the queue's front.")
    waiting_for: str | None = Field(description="Why queued jobs cannot start.")


class EngineTotals(BaseModel):
    """Counted as the engines work, not when a job ends."""

    read_tokens: int = Field(description="Roughly, the prompt tokens that were computed.")
    generated_tokens: int


class Stats(BaseModel):
    object: Literal["stats"] = "stats"
    time: float
    recent: Recent
    totals: Totals
    usage: list[KeyUsage]
    queues: list[Queue] = Field(description="One for each model with unfinished jobs.")
    unfinished_batches: list[Batch] = Field(description=f"The oldest {stats.MAX_BATCHES}.")
    engine: EngineTotals | None = Field(description="For admin keys only.")
