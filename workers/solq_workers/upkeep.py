"""Periodic duties. Each is safe when every worker runs it at once."""

import threading
import time
from collections.abc import Callable

import structlog

from solq.logs import Complaint
from solq.settings import Settings
from solq.store import backlog, chores, endings, fleet, leases, retention
from solq.store.database import Database
from solq_workers.heartbeat import Heartbeat

log = structlog.get_logger()

_ROUND_SECONDS = 0.5
_RETENTION_SECONDS = 60


class Upkeep:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        heartbeat: Heartbeat,
        reconcile_chores: Callable[[], None],
        stopping: threading.Event,
    ) -> None:
        self._settings, self._database, self._heartbeat = settings, database, heartbeat
        self._stopping = stopping
        self._duties = {
            "rescue": self._rescue,
            "timeouts": self._time_out,
            "fallbacks": self._fall_back,
            "chores": reconcile_chores,
            "retention": self._remove_expired,
        }
        self._retention_at = 0.0
        self.thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def _run(self) -> None:
        complaints = {name: Complaint(f"upkeep failed: {name}") for name in self._duties}
        while not self._stopping.wait(_ROUND_SECONDS):
            for name, duty in self._duties.items():
                if self._heartbeat.holds_lease:
                    with complaints[name].catching():
                        duty()

    def _rescue(self) -> None:
        with self._database.write() as tx:
            # Asked inside the transaction, which may have been long in coming.
            if not self._heartbeat.may_judge_others:
                return
            rescued = leases.rescue_expired(tx, self._settings.max_attempts)
            chores.rescue_expired(tx)
            fleet.forget_expired(tx)
        if rescued:
            log.warning("rescued the jobs of a silent worker", jobs=rescued)

    def _time_out(self) -> None:
        with self._database.write() as tx:
            endings.time_out_overdue(tx)

    def _fall_back(self) -> None:
        if self._heartbeat.may_judge_others:
            with self._database.write() as tx:
                backlog.move_to_fallbacks(tx)

    def _remove_expired(self) -> None:
        """Takes half a round at most, so that a large sweep delays no rescue."""
        now = time.monotonic()
        while self._retention_at <= time.monotonic() < now + _ROUND_SECONDS / 2:
            with self._database.write() as tx:
                if not retention.remove_some_expired(tx, self._settings.retention_days * 86_400):
                    kept_for = self._settings.retention_days * 86_400 or _RETENTION_SECONDS
                    self._retention_at = now + min(_RETENTION_SECONDS, kept_for)
