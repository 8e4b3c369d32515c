"""How fast a run goes, kept for the next `--dry-run`."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from solq.batches.eta import Work
from solq_cli.commands.resumable.ledger import Ledger, digest

# Tokens count when their job ends, and jobs end in waves.
_WINDOW_SECONDS = 180
_FEWEST_TOKENS_WORTH_KEEPING = 1000


@dataclass(frozen=True)
class _Reading:
    at: float
    read: int
    written: int


class Speedometer:
    def __init__(self) -> None:
        self._first: _Reading | None = None
        self._recent: deque[_Reading] = deque()

    def note(self, batch: dict[str, Any]) -> None:
        usage = batch["usage"]
        read = usage["input_tokens"] - usage["input_tokens_details"]["cached_tokens"]
        reading = _Reading(time.monotonic(), read, usage["output_tokens"])
        if batch["waiting_for"] or batch["paused"]:
            self._first = None
            self._recent.clear()
        self._first = self._first or reading
        self._recent.append(reading)
        while reading.at - self._recent[0].at > _WINDOW_SECONDS:
            self._recent.popleft()

    @property
    def tokens_per_second(self) -> float:
        old, new = self._recent[0], self._recent[-1]
        return (new.read + new.written - old.read - old.written) / max(new.at - old.at, 1e-3)

    def save(self, ledger: Ledger, model: str) -> None:
        first, last = self._first or self._recent[-1], self._recent[-1]
        work = Work(0, last.read - first.read, last.written - first.written)
        if work.prompt_tokens >= _FEWEST_TOKENS_WORTH_KEEPING:
            ledger.put(speed_key(model), work.cost / (last.at - first.at))


def speed_key(model: str | None) -> str:
    """Its record is in `Work.cost` a second."""
    return f"speed:{digest(model)}"
