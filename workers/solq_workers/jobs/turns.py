"""Which models fit in memory together, and when one makes room for another. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass

_MEMORY_SHARE = 0.8
_LEAST_FREE_SHARE = 0.05
_TURN_IN_LOADS = 4  # Loading then takes at most a fifth of the time.
_LONG_TURN_IN_TURNS = 8
_LEAST_LINGER_SECONDS, _MOST_LINGER_SECONDS = 2, 5


@dataclass(frozen=True)
class Memory:
    total: int
    available: int

    @property
    def is_short(self) -> bool:
        return self.available < self.total * _LEAST_FREE_SHARE

    def has_room(self, needed: int, loaded: Sequence[int]) -> bool:
        """A KV cache takes its memory only as it fills, so `available` alone would mislead."""
        spare = self.available - self.total * _LEAST_FREE_SHARE
        return needed <= spare and needed + sum(loaded) <= self.total * _MEMORY_SHARE


@dataclass(frozen=True)
class Waiter:
    """A model that has work, and is not loaded."""

    since: float
    priority: int  # of its most urgent job
    was_cut_short: bool  # Its last turn ended before its work did.


@dataclass(frozen=True)
class Holder:
    """A model that is loaded."""

    ready_at: float
    load_seconds: float
    idle_since: float | None
    priority: int  # of its most urgent job


def turn_ends_at(holder: Holder, waiter: Waiter, turn_seconds: float) -> float:
    """When a loaded model has to make room for one that waits."""
    turn = max(turn_seconds, _TURN_IN_LOADS * holder.load_seconds)
    if waiter.priority < holder.priority:
        ends_at = holder.ready_at + turn
    else:
        # Two backlogs gain nothing from short turns, and would pay for each with a load.
        turns = _LONG_TURN_IN_TURNS if waiter.was_cut_short else 1
        ends_at = max(holder.ready_at, waiter.since) + turns * turn
    if holder.idle_since is None:
        return ends_at
    # Its next job may be just about to arrive, which is worth waiting about one load for.
    linger = min(max(holder.load_seconds, _LEAST_LINGER_SECONDS), _MOST_LINGER_SECONDS)
    return min(ends_at, holder.idle_since + min(linger, turn_seconds))
