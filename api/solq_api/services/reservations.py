"""A job that names no cap is charged all that it may use, and is paid back when it has ended."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from solq.errors import StoreUnavailableError
from solq.jobs.lifecycle import has_ended
from solq.store.db.database import Database
from solq.store.jobs import read as read_jobs
from solq.store.jobs.read import Position
from solq_api.services.auth import Caller
from solq_api.services.rate_limits import RateLimits

_WINDOW_SECONDS = 60  # A charge fades after this, and then there is nothing to pay back.
_POLL_SECONDS = 1


@dataclass(frozen=True)
class _Reservation:
    caller: Caller
    tokens: int  # of the answer
    made_at: float


class Reservations:
    """Each API process settles its own. One that it loses in a restart stays charged."""

    def __init__(self, database: Database, rate_limits: RateLimits) -> None:
        self._database, self._rate_limits = database, rate_limits
        self._open: dict[str, _Reservation] = {}  # by job id
        self._polling: asyncio.Task[None] | None = None

    def add(self, caller: Caller, job_id: str, tokens: int) -> None:
        if caller.tokens_per_minute:
            self._open[job_id] = _Reservation(caller, tokens, time.monotonic())
            if self._polling is None or self._polling.done():
                self._polling = asyncio.create_task(self._poll())

    async def settle(self, owner: str | None = None) -> None:
        """Pays back what the ended jobs of this key, or of all keys, did not use."""
        oldest = time.monotonic() - _WINDOW_SECONDS
        self._open = {id: each for id, each in self._open.items() if each.made_at > oldest}
        job_ids = [id for id, each in self._open.items() if owner in (None, each.caller.owner)]
        if not job_ids:
            return
        with suppress(StoreUnavailableError):
            for job_id, at in (await asyncio.to_thread(self._positions, job_ids)).items():
                if has_ended(at.state) and (made := self._open.pop(job_id, None)):
                    unused = made.tokens - at.completion_tokens
                    await self._rate_limits.refund_tokens(made.caller, unused)

    async def _poll(self) -> None:
        """The key's next request may go to another replica."""
        while self._open:
            await asyncio.sleep(_POLL_SECONDS)
            await self.settle()

    def _positions(self, job_ids: list[str]) -> dict[str, Position]:
        with self._database.read() as tx:
            return read_jobs.positions(tx, job_ids)
