"""Notices workers that have died, and queues their jobs and chores again."""

import math
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass

import structlog

from solq.logs import RecurringWarning
from solq.settings import Settings
from solq.store import chores, fleet, presence
from solq.store.db.database import Database
from solq.store.fleet import Lease
from solq.store.jobs import backlog, leases
from solq_workers.heartbeat import Heartbeat

log = structlog.get_logger()

_LOOK_SECONDS = 0.25
_LOOK_SECONDS_WHEN_ALONE = 1.0
# A living worker whose lock was lost with a connection takes it again at its next look.
_ABSENT_SECONDS = 0.7


@dataclass
class _Silence:
    """For how long a lease has not been renewed, and for how much of that its lock was free."""

    seconds: float = 0
    absent_seconds: float | None = None


class Watch:
    """Times the other workers' silences on this process's clock, which nobody can set."""

    def __init__(self, default_lease_seconds: float) -> None:
        self._default_lease_seconds = default_lease_seconds
        self._silences: dict[Lease, _Silence] = {}

    def note(self, seen: Collection[Lease], present: set[int] | None, elapsed: float) -> None:
        """`present` is None while the locks say nothing about their owners."""
        elapsed = min(elapsed, 2 * _LOOK_SECONDS)  # In a longer gap, this process slept.
        earlier, self._silences = self._silences, {}
        for lease in seen:
            silence = self._silences[lease] = earlier.get(lease, _Silence(-elapsed))
            silence.seconds += elapsed
            if present is None or lease.presence is None or lease.presence in present:
                silence.absent_seconds = None
            elif silence.absent_seconds is None:
                silence.absent_seconds = 0
            else:
                silence.absent_seconds += elapsed

    @property
    def gone(self) -> list[Lease]:
        return [
            lease
            for lease, silence in self._silences.items()
            if (silence.absent_seconds or 0) >= _ABSENT_SECONDS
        ]

    @property
    def expired(self) -> list[Lease]:
        return [
            lease
            for lease, silence in self._silences.items()
            if silence.seconds >= (lease.seconds or self._default_lease_seconds)
        ]


class Rescuer:
    """Has a thread of its own, so that no other duty delays a rescue. Every worker runs one."""

    def __init__(
        self, settings: Settings, database: Database, heartbeat: Heartbeat, only_owner: str | None
    ) -> None:
        self._settings, self._database, self._heartbeat = settings, database, heartbeat
        self._presence = presence.for_database(database)
        self._present_since = math.inf
        self._watch = Watch(settings.lease_seconds)
        self._looked_at = time.monotonic()
        self._is_alone = False
        self._warns_of_stranded_jobs = self._may_be_stranded = only_owner is None
        self._stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name="rescuer", daemon=True)

    def stop(self) -> None:
        self._stopping.set()
        self.thread.join()

    def _run(self) -> None:
        warning = RecurringWarning("cannot rescue jobs")
        lock_warning = RecurringWarning("cannot hold the presence lock")
        while not self._stopping.wait(
            _LOOK_SECONDS_WHEN_ALONE if self._is_alone else _LOOK_SECONDS
        ):
            if self._heartbeat.holds_lease:
                present = None
                with lock_warning.catching():
                    present = self._stay_present()
                with warning.catching():
                    self._look(present)
        with lock_warning.catching():
            self._presence.release()

    def _stay_present(self) -> set[int] | None:
        """Returns the keys of the workers that hold their locks, if that can be relied on."""
        key = self._presence.key
        try:
            present = self._presence.held() if self._present_since < math.inf else set()
        except Exception:  # Taking the lock again will tell whether the trouble lasts.
            present = set()
        if key not in present:
            self._present_since = math.inf
            self._heartbeat.show_presence(None)
            self._presence.take()
            self._present_since = time.monotonic()
            self._heartbeat.show_presence(key)
            return None
        # What ended this worker's lock may have ended all. The others get a lease to take theirs.
        is_fresh = time.monotonic() - self._present_since < self._settings.lease_seconds
        return None if is_fresh and self._presence.ends_in_outages else present

    def _look(self, present: set[int] | None) -> None:
        own = {worker.id for worker in self._heartbeat.published}
        with self._database.read() as tx:
            others = [lease for lease in fleet.leases(tx) if lease.worker_id not in own]
            has_orphans = any(tx.execute(each.limit(1)).first() for each in _ORPHANS)
        now = time.monotonic()
        self._watch.note(others, present, now - self._looked_at)
        self._looked_at, self._is_alone = now, not others
        dead = self._watch.gone
        if self._heartbeat.may_judge_others:
            dead += self._watch.expired
        if dead or has_orphans:
            self._rescue(dead)
            self._may_be_stranded = self._warns_of_stranded_jobs
        if self._may_be_stranded:
            self._warn_of_stranded_jobs()
            self._may_be_stranded = False

    def _rescue(self, dead: Collection[Lease]) -> None:
        with self._database.write() as tx:
            for lease in dead:
                fleet.revoke(tx, lease)
            rescued = leases.rescue_expired(tx, self._settings.max_attempts)
            chores.rescue_expired(tx)
        if rescued:
            log.warning("rescued the jobs of a silent worker", jobs=rescued)

    def _warn_of_stranded_jobs(self) -> None:
        with self._database.read() as tx:
            known = fleet.current(tx)
            stranded = backlog.stranded(tx, {worker.model for worker in known.workers})
        for model, count in stranded.items():
            log.warning(
                "jobs are queued for a model that no worker serves",
                model=model,
                jobs=count,
                remedy=known.remedy_for(model),
            )


_ORPHANS = (leases.ORPHANS, chores.ORPHANS)
