"""How many requests may be in flight. The limit shrinks when the upstream says that it is busy."""

import asyncio
import heapq
import itertools
import time

from solq.jobs.lifecycle import backoff_seconds


class Slots:
    def __init__(self, most: int) -> None:
        self._most = self.limit = most
        self._in_flight = self._refusals = 0
        self._paused_until = 0.0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @property
    def pause_left(self) -> float:
        return max(0, self._paused_until - time.monotonic())

    @property
    def is_paused(self) -> bool:
        return self.pause_left > 0

    async def acquire(self, priority: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, next(self._arrivals), turn))
        self.admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # It was given a slot just before.
                self.release()
            raise

    def release(self) -> None:
        self._in_flight -= 1
        self.admit()

    def admit(self) -> None:
        while self._waiting and self._in_flight < self.limit and not self.is_paused:
            turn = heapq.heappop(self._waiting)[2]
            if not turn.done():
                self._in_flight += 1
                turn.set_result(None)

    def grow(self) -> None:
        """After a request has succeeded."""
        self._refusals = 0
        self.limit = min(self._most, self.limit + 1)

    def shrink(self, retry_after: float | None) -> None:
        """After a refusal, and before its slot is released. The others in flight were accepted."""
        self.limit = max(1, min(self.limit, self._in_flight - 1))
        if retry_after or not self.is_paused:
            self._refusals += not self.is_paused
            pause = retry_after or backoff_seconds(self._refusals, first=0.25)
            self._paused_until = max(self._paused_until, time.monotonic() + pause)
