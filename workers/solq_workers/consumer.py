"""The Celery worker, which turns tickets into calls."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from celery.worker import WorkController, state
from celery.worker.consumer import Consumer

from solq.jobs.lifecycle import PRIORITIES
from solq.logs import RecurringWarning
from solq.messaging.tickets import CHORE_QUEUE, RUN_CHORES, RUN_JOBS, Tickets, job_queue

_RECONNECT_SECONDS = 0.5


class _EagerConsumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, connection: Any) -> Any:
        """Reconnects at a short interval, because Celery's own backoff grows to 30 s."""
        warning = RecurringWarning("cannot take tickets from Redis; falling back on polling")
        connection.ensure_connection(
            lambda error, _interval: warning.report(str(error)),
            max_retries=None,
            interval_start=_RECONNECT_SECONDS,
            interval_step=0,
            interval_max=_RECONNECT_SECONDS,
        )
        warning.clear()
        return connection


def consume(
    tickets: Tickets,
    models: Sequence[str],
    threads: int,
    run_jobs: Callable[[str, int, int], None],
    run_chores: Callable[[str], None],
) -> None:
    """Starts consuming, until `stop_consuming`. A process has one consumer."""
    app = tickets.app
    app.set_default()  # The pool's threads look their tasks up in the default app.
    model_of_queue = {
        job_queue(model, priority): model for model in models for priority in range(len(PRIORITIES))
    }

    def jobs_task(task: Any, priority: int, hops: int) -> None:
        run_jobs(model_of_queue[task.request.delivery_info["routing_key"]], priority, hops)

    def chores_task(kind: str) -> None:
        run_chores(kind)

    app.task(jobs_task, name=RUN_JOBS, shared=False, bind=True)
    app.task(chores_task, name=RUN_CHORES, shared=False)

    def run() -> None:
        controller = WorkController(
            app=app,
            pool_cls="threads",
            consumer_cls=_EagerConsumer,
            concurrency=threads,
            queues=[*model_of_queue, CHORE_QUEUE],
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        controller.start()

    threading.Thread(target=run, name="celery", daemon=True).start()


def stop_consuming() -> None:
    state.should_stop = os.EX_OK
