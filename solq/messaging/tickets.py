"""Celery's messages. A ticket says only that there is work; the worker then claims it in SQL."""

import hashlib
import time

from celery import Celery
from kombu.transport import TRANSPORT_ALIASES

from solq.messaging import redis_urls

RUN_JOBS = "solq.run_jobs"
RUN_CHORES = "solq.run_chores"
CHORE_QUEUE = "solq.chores"

# More tickets would add no information, and would pile up while there is no worker.
_MOST_WAITING = 8
_FULL_QUEUE_PAUSE_SECONDS = 0.25
_IN_MEMORY = "solq-memory://localhost/"


def job_queue(model: str, priority: int) -> str:
    return f"solq.jobs.{hashlib.sha256(model.encode()).hexdigest()[:16]}.{priority}"


class Tickets:
    def __init__(self, redis_url: str | None) -> None:
        TRANSPORT_ALIASES["solq-memory"] = "solq.messaging.memory_transport:Transport"
        self.app = Celery("solq", set_as_current=False, fixups=[])
        broker = redis_urls.checked(redis_url) if redis_url else _IN_MEMORY
        self.app.conf.update(
            # Unlike `broker_url`, these two outrank another program's CELERY_BROKER_URL.
            broker_read_url=broker,
            broker_write_url=broker,
            broker_channel_error_retry=True,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            # SQL redelivers work, and emulated acks can crash a worker when Redis restarts.
            broker_transport_options={"ack_emulation": False, **redis_urls.SOCKET_OPTIONS},
        )
        self._connection = self.app.connection_for_write(transport_options={"max_retries": 0})
        self._full_until: dict[str, float] = {}

    def publish_for_jobs(self, model: str, priority: int, hops: int = 0) -> None:
        self._publish(RUN_JOBS, job_queue(model, priority), priority, hops)

    def publish_for_chores(self, kind: str) -> None:
        self._publish(RUN_CHORES, CHORE_QUEUE, kind)

    def _publish(self, task: str, queue: str, *arguments: object) -> None:
        """Sends a ticket, or raises if the broker is down. Only one thread may call this."""
        if time.monotonic() < self._full_until.get(queue, 0):
            return
        try:
            if self._connection.default_channel.queue_declare(queue).message_count < _MOST_WAITING:
                self.app.send_task(
                    task, arguments, queue=queue, connection=self._connection, ignore_result=True
                )
            else:
                self._full_until[queue] = time.monotonic() + _FULL_QUEUE_PAUSE_SECONDS
        except Exception:
            self._connection.collect()
            raise
