"""The states of jobs and batches, a job's legal moves and its retry rules. No I/O."""

import random
from typing import Literal

from solq_client.types import Priority as Priority
from solq_client.types import State as State

BatchStatus = Literal[
    "validating", "in_progress", "cancelling", "completed", "failed", "expired", "cancelled"
]

# A priority is stored, and given to the engine, as its index here.
PRIORITIES: tuple[Priority, ...] = ("high", "normal", "low")
HIGH, NORMAL, LOW = range(3)

MOVES: dict[State, frozenset[State]] = {
    "queued": frozenset({"running", "succeeded", "failed", "cancelled"}),
    "running": frozenset({"queued", "succeeded", "failed", "cancelled"}),
    "succeeded": frozenset(),
    "failed": frozenset(),
    "cancelled": frozenset(),
}

LONGEST_DELAY_SECONDS = 120  # for which a queued job is held back before its next try
_FAILURES_OF_A_SUSPECT = 2


def has_ended(state: State) -> bool:
    return not MOVES[state]


def batch_has_ended(status: BatchStatus) -> bool:
    return status not in ("validating", "in_progress", "cancelling")


def is_suspect(failures: int) -> bool:
    """A crash takes down a whole batch. To find its cause, an engine runs one suspect at a time."""
    return failures >= _FAILURES_OF_A_SUSPECT


def must_run_alone(failures: int, max_attempts: int) -> bool:
    """A last attempt has the engine to itself, so that no job fails for another's fault."""
    return failures >= max_attempts - 1


def backoff_seconds(failures: int, first: float = 0.5, longest: float = 30) -> float:
    """Doubles with each failure. The jitter keeps those that failed together apart."""
    return min(longest, first * 2.0 ** min(failures - 1, 30)) * random.uniform(0.5, 1)
