"""A state machine that drives jobs through every move, against a plain model of the rules."""

from dataclasses import dataclass

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from solq.jobs.lifecycle import MOVES, PRIORITIES, has_ended
from solq.store import counters, fleet
from solq.store.db import schema
from solq.store.jobs import finish, leases
from solq.store.jobs import read as read_jobs
from solq.store.jobs.claims import Claimant
from tests.solq.store import rows

MAX_ATTEMPTS = 3
WORKERS = st.sampled_from(["east", "west"])


@dataclass
class Expected:
    state: str = "queued"
    text: str = ""
    epoch: int = 0
    failures: int = 0
    worker: str | None = None
    has_timeout: bool = False

    def move(self, state):
        assert state in MOVES[self.state]
        self.state, self.worker = state, None

    def lose_an_attempt(self):
        self.failures += 1
        self.move("queued" if self.failures < MAX_ATTEMPTS else "failed")


def test_the_job_life_cycle(database):
    class LifeCycle(RuleBasedStateMachine):
        @initialize()
        def start(self):
            rows.empty(database)
            self.jobs, self.erased, self.claims = {}, [], []
            for worker in ("east", "west"):
                rows.sign_on(database, worker)
            self.submit("normal", False)
            self.claim("east", 1)

        def pick_claim(self, data):
            """Any claim ever made, as a worker that slept through its loss would use it."""
            claim = self.claims[-data.draw(st.integers(1, len(self.claims)))]
            job = self.jobs.get(claim.id)
            return claim, job, bool(job and job.state == "running" and job.epoch == claim.epoch)

        @rule(priority=st.sampled_from(PRIORITIES), has_timeout=st.booleans())
        def submit(self, priority, has_timeout):
            (job,) = rows.submit(database, priority=priority, timeout=3600 if has_timeout else None)
            self.jobs[job.id] = Expected(has_timeout=has_timeout)

        @rule(worker=WORKERS, count=st.integers(1, 3))
        def claim(self, worker, count):
            rows.skip_backoff(database)
            any_queued = any(job.state == "queued" for job in self.jobs.values())
            claimed = rows.claim(database, count, Claimant(worker, rows.MODEL, rows.WEIGHTS))
            assert bool(claimed) == any_queued
            for record in claimed:
                job = self.jobs[record.id]
                job.move("running")
                job.epoch, job.worker = job.epoch + 1, worker
                assert (record.output, record.attempts) == (job.text, job.failures + 1)
            self.claims += claimed

        @rule(
            data=st.data(),
            text=st.text(min_size=1, max_size=3),
            last=st.booleans(),
            twice=st.booleans(),
        )
        def save(self, data, text, last, twice):
            claim, job, held = self.pick_claim(data)
            position, outcome = len(job.text) if job else 0, rows.SUCCESS if last else None
            assert rows.save(database, claim, text, outcome, position) == held
            if twice:  # The commit's answer was lost, and the worker repeats it.
                assert not rows.save(database, claim, text, outcome, position)
            if held:
                job.text += text
                if last:
                    job.move("succeeded")

        @rule(data=st.data(), crashed=st.booleans())
        def give_back(self, data, crashed):
            claim, job, held = self.pick_claim(data)
            with database.write() as tx:
                if crashed:
                    leases.retry_if_held(tx, {claim.id: claim.epoch}, MAX_ATTEMPTS, "it crashed")
                else:
                    leases.hand_back_if_held(tx, {claim.id: claim.epoch})
            if held:
                job.lose_an_attempt() if crashed else job.move("queued")

        @rule(worker=WORKERS)
        def lose_lease(self, worker):
            with database.write() as tx:
                (lease,) = (each for each in fleet.leases(tx) if each.worker_id == worker)
                assert fleet.revoke(tx, lease)
                leases.rescue_expired(tx, MAX_ATTEMPTS)
            rows.sign_on(database, worker)
            for job in self.jobs.values():
                if job.worker == worker:
                    job.lose_an_attempt()

        @precondition(lambda self: self.jobs)
        @rule(data=st.data(), erase=st.booleans())
        def cancel(self, data, erase):
            job_id = list(self.jobs)[data.draw(st.integers(0, len(self.jobs) - 1))]
            with database.write() as tx:
                finish.erase(tx, job_id) if erase else finish.stop(tx, [job_id], finish.CANCELLED)
            if not has_ended(self.jobs[job_id].state):
                self.jobs[job_id].move("cancelled")
            if erase:
                self.erased.append(self.jobs.pop(job_id))

        @rule()
        def pass_every_deadline(self):
            deadline = schema.jobs.c.deadline
            with database.write() as tx:
                tx.execute(schema.jobs.update().where(deadline.is_not(None)).values(deadline=0))
                finish.time_out_overdue(tx)
            for job in self.jobs.values():
                if job.has_timeout and not has_ended(job.state):
                    job.move("failed")

        @invariant()
        def the_store_agrees_and_each_job_has_ended_at_most_once(self):
            with database.read() as tx:
                stored, _ = read_jobs.page(tx, None, limit=1000)
                totals = counters.totals(tx)
            assert {job.id: (job.state, job.output, job.epoch) for job in stored} == {
                job_id: (job.state, job.text, job.epoch) for job_id, job in self.jobs.items()
            }
            states = [job.state for job in (*self.jobs.values(), *self.erased)]
            for state in filter(has_ended, MOVES):
                assert totals.get(("ann", rows.MODEL, state), 0) == states.count(state)

    run_state_machine_as_test(
        LifeCycle,
        settings=settings(
            max_examples=25,
            stateful_step_count=30,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
