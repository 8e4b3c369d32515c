"""What one run of a workload took, and the figures that follow from it."""

import math
import statistics
from dataclasses import dataclass

from solq.errors import SolqError


class BenchError(SolqError):
    """A benchmark can't run, or its result would mislead. The message says why."""


@dataclass(frozen=True)
class RequestTiming:
    """Times are seconds since the workload's first submission."""

    prompt_tokens: int
    output_tokens: int
    first_token: float
    finished: float
    cached_tokens: int = 0


@dataclass(frozen=True)
class Figures:
    tokens_per_second: float
    seconds: float
    first_token_median: float
    latency_p95: float
    requests: int
    prompt_tokens: int
    output_tokens: int
    cached_tokens: int


def figures_of(timings: list[RequestTiming], max_tokens: int, counts_input: bool) -> Figures:
    for timing in timings:
        if timing.output_tokens != max_tokens:
            raise BenchError(
                f"A request gave {timing.output_tokens} tokens instead of {max_tokens}, "
                "so the run can't be compared with others. Is the model's context long enough?"
            )
    latencies = sorted(timing.finished for timing in timings)
    prompt_tokens = sum(timing.prompt_tokens for timing in timings)
    output_tokens = sum(timing.output_tokens for timing in timings)
    counted = output_tokens + (prompt_tokens if counts_input else 0)
    return Figures(
        tokens_per_second=counted / latencies[-1],
        seconds=latencies[-1],
        first_token_median=statistics.median(timing.first_token for timing in timings),
        latency_p95=latencies[math.ceil(0.95 * len(latencies)) - 1],
        requests=len(timings),
        prompt_tokens=prompt_tokens,
        output_tokens=output_tokens,
        cached_tokens=sum(timing.cached_tokens for timing in timings),
    )
