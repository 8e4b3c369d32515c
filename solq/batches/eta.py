"""How long a batch still needs. No I/O."""

from dataclasses import dataclass

# When the engine is full, writing one token takes about as long as reading this many.
_OUTPUT_TOKEN_COST = 2.0


@dataclass(frozen=True)
class Work:
    jobs: float
    prompt_tokens: float
    output_tokens: float

    @property
    def cost(self) -> float:
        return self.prompt_tokens + _OUTPUT_TOKEN_COST * self.output_tokens


def estimate_seconds(
    *, ended: Work, in_flight: Work, jobs_left: float, prompt_tokens_left: float, seconds: float
) -> float | None:
    """Divides the work left by the speed over the `seconds` in which the batch had jobs running.

    The jobs left include those in flight. Their progress counts as done, because the engine reads
    most of a small batch before the first job ends.
    """
    done = ended.cost + in_flight.cost
    if not ended.jobs or not done or seconds <= 0:
        return None
    output_left = jobs_left * ended.output_tokens / ended.jobs
    left = Work(
        jobs_left,
        max(0, prompt_tokens_left - in_flight.prompt_tokens),
        # Short jobs end first, so the mean is too low for the last ones. Hence the floor.
        max(output_left / 2, output_left - in_flight.output_tokens),
    )
    return left.cost * seconds / done
