"""Whether another worker of the model has a longer context, for jobs that do not fit this one's."""

import math
import time

from solq.store import fleet
from solq.store.db.database import Database
from solq.store.jobs.claims import Claimant

_REFRESH_SECONDS = 5
_REMEMBERED_SECONDS = 60  # A worker that has gone may only be restarting.
_UNKNOWN = 2**31 - 1


class LongerContexts:
    """Keeps the claimant's `longest_context` up to date."""

    def __init__(self, database: Database, claimant: Claimant) -> None:
        self._database, self._claimant = database, claimant
        self._seen_at: dict[int, float] = {}  # by length
        self._refreshed_at = -math.inf

    @property
    def exist(self) -> bool:
        return self._claimant.longest_context > self._claimant.context

    def keep_current(self) -> None:
        if time.monotonic() - self._refreshed_at >= _REFRESH_SECONDS:
            self.refresh()

    def refresh(self) -> None:
        claimant = self._claimant
        with self._database.read() as tx:
            serving = fleet.current(tx).serving(claimant.model, claimant.only_owner or "")
        others = [worker for worker in serving if worker.id != claimant.worker_id]
        now = self._refreshed_at = time.monotonic()
        seen = self._seen_at | {worker.context_length: now for worker in others}
        self._seen_at = {
            length: at for length, at in seen.items() if now - at < _REMEMBERED_SECONDS
        }
        is_unknown = any(worker.state == "loading" for worker in others)
        claimant.longest_context = _UNKNOWN if is_unknown else max(self._seen_at, default=0)
