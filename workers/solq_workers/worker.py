"""A worker: one engine, the jobs in it, and a share of the chores and the maintenance."""

import threading
from collections.abc import Collection

from solq.errors import SolqError
from solq.ids import new_id
from solq.logs import RecurringWarning
from solq.messaging import topics
from solq.messaging.bus import MessageBus
from solq.settings import Settings
from solq.store import chores, fleet
from solq.store.db.database import Database
from solq.store.jobs.claims import Claimant
from solq.store.model_cards import PromptBuilders
from solq_workers.chores import batch_closing, request_file, request_lines, summaries, webhooks
from solq_workers.chores.runner import ChoreContext, ChoreRunner
from solq_workers.consumer import consume, stop_consuming
from solq_workers.engines.base import Engine
from solq_workers.heartbeat import Heartbeat
from solq_workers.jobs.loop import Cancellations, Drain, JobLoop, Ticket, Watched
from solq_workers.maintenance import Maintenance

CHORE_KINDS = [
    *summaries.KINDS,
    *request_file.KINDS,
    *request_lines.KINDS,
    *batch_closing.KINDS,
    *webhooks.KINDS,
]

_THREADS_FOR_JOB_TICKETS = 2
_MOST_HOPS = 3
_CHORE_GRACE_SECONDS = 1


class Worker:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        bus: MessageBus,
        engine: Engine,
        prompt_builders: PromptBuilders,
        only_owner: str | None = None,
    ) -> None:
        self._settings, self._database, self._bus = settings, database, bus
        self._stopping = threading.Event()
        self._claimant = claimant = Claimant(
            new_id("worker"), settings.model, "", only_owner, settings.max_attempts
        )
        self._heartbeat = heartbeat = Heartbeat(database, settings.lease_seconds)
        self._loop = JobLoop(
            settings, database, engine, claimant, heartbeat, prompt_builders, self._pass_on
        )
        self._chores = ChoreRunner(
            ChoreContext(settings, database, prompt_builders, self._stopping),
            CHORE_KINDS,
            claimant,
            lambda: heartbeat.holds_lease,
            bus.publish,
        )
        self._maintenance = Maintenance(
            settings, database, heartbeat, self._chores, claimant, self._stopping
        )

    @property
    def is_ready(self) -> bool:
        """As other processes see it."""
        published = self._heartbeat.published
        return published is not None and published.state == "ready"

    @property
    def has_drained(self) -> bool:
        return not self._loop.thread.is_alive()

    def check(self) -> None:
        """Raises if this process had better exit than carry on."""
        if self.has_drained and not self._stopping.is_set():
            raise SolqError("The worker has stopped. The log above says why.")
        self._loop.check()

    def start(self) -> None:
        self._loop.thread.start()
        self._heartbeat.start(self._loop.describe)
        self._maintenance.thread.start()
        self._bus.listen(self._on_topics)
        consume(
            self._bus.tickets,
            self._settings.model,
            _THREADS_FOR_JOB_TICKETS + sum(kind.threads for kind in CHORE_KINDS),
            lambda priority, hops: self._loop.post(Ticket(priority, hops)),
            self._chores.run,
        )

    def drain(self, seconds: float) -> None:
        """Claims no more. Jobs still running after `seconds` are handed back at no cost."""
        self._stopping.set()
        stop_consuming()
        self._loop.post(Drain(seconds))

    def join(self) -> None:
        """Call `drain` first."""
        self._loop.thread.join()
        self._maintenance.thread.join()
        self._chores.wait_until_idle(_CHORE_GRACE_SECONDS)
        self._heartbeat.stop()
        if self._heartbeat.published:
            worker_id = self._claimant.worker_id
            with RecurringWarning("cannot sign off").catching(), self._database.write() as tx:
                chores.hand_back(tx, worker_id)
                fleet.leave(tx, worker_id)

    def _on_topics(self, heard: Collection[str]) -> None:
        if topics.CANCELLATIONS in heard:
            self._loop.post(Cancellations())
        if job_ids := topics.watched_jobs(heard):
            self._loop.post(Watched(job_ids))

    def _pass_on(self, ticket: Ticket) -> None:
        """Another worker may have the room that this one lacks."""
        if self._bus.redis and ticket.hops < _MOST_HOPS:
            self._bus.pass_on_ticket(self._settings.model, ticket.priority, ticket.hops + 1)
