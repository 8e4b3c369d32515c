"""Periodic duties. Each is safe when every worker runs it at once."""

import math
import threading
import time

import structlog

from solq.logs import RecurringWarning
from solq.settings import Settings
from solq.store import chores, fleet, maintenance, retention
from solq.store.db.database import Database
from solq.store.jobs import fallbacks, finish, leases
from solq.store.jobs.claims import Claimant
from solq_workers.chores.runner import ChoreRunner
from solq_workers.heartbeat import Heartbeat

log = structlog.get_logger()

_ROUND_SECONDS = 0.5
_RETENTION_SECONDS = 60
_RETENTION = "retention"


class Maintenance:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        heartbeat: Heartbeat,
        chore_runner: ChoreRunner,
        claimant: Claimant,
        stopping: threading.Event,
    ) -> None:
        self._settings, self._database, self._heartbeat = settings, database, heartbeat
        self._chore_runner, self._claimant, self._stopping = chore_runner, claimant, stopping
        self._duties = {
            maintenance.RESCUE: self._rescue,
            maintenance.TIMEOUTS: self._time_out,
            maintenance.FALLBACKS: self._fall_back,
            _RETENTION: self._remove_expired,
        }
        self._retention_at = 0.0
        self.thread = threading.Thread(target=self._run, name="maintenance", daemon=True)

    def _run(self) -> None:
        warnings = {
            name: RecurringWarning(f"maintenance failed: {name}")
            for name in ("chores", *self._duties)
        }
        while not self._stopping.wait(_ROUND_SECONDS):
            if not self._heartbeat.holds_lease:
                continue
            pending = {_RETENTION}
            with warnings["chores"].catching():
                with self._database.read() as tx:
                    pending |= maintenance.pending(
                        tx, self._chore_runner.kinds, self._claimant.only_owner
                    )
                self._chore_runner.reconcile(pending)
            for name, duty in self._duties.items():
                if name in pending:
                    with warnings[name].catching():
                        duty()

    def _rescue(self) -> None:
        with self._database.write() as tx:
            # If even our own lease has expired, the clock jumped or the machine was asleep.
            alive = {worker.id for worker in fleet.current(tx).workers}
            if self._claimant.worker_id not in alive or not self._heartbeat.may_judge_others:
                return
            rescued = leases.rescue_expired(tx, self._settings.max_attempts)
            chores.rescue_expired(tx)
            fleet.forget_expired(tx)
        if rescued:
            log.warning("rescued the jobs of a silent worker", jobs=rescued)

    def _time_out(self) -> None:
        with self._database.write() as tx:
            finish.time_out_overdue(tx)

    def _fall_back(self) -> None:
        if self._heartbeat.may_judge_others:
            with self._database.write() as tx:
                fallbacks.move_stranded(tx)

    def _remove_expired(self) -> None:
        """Sweeps for half a round at most, so that a large sweep does not delay a rescue."""
        now, kept_for = time.monotonic(), self._settings.retention_days * 86_400
        while self._retention_at <= time.monotonic() < now + _ROUND_SECONDS / 2:
            with self._database.write() as tx:
                if not retention.remove_some_expired(tx, kept_for, bool(self._claimant.only_owner)):
                    self._retention_at = now + min(_RETENTION_SECONDS, kept_for or math.inf)
