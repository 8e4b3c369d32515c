from unittest.mock import Mock

import pytest

from solq.jobs.lifecycle import LOW
from solq_workers.engines.base import Update
from solq_workers.jobs.active_job import ActiveJob
from solq_workers.jobs.active_jobs import ActiveJobs

ENGINE = Mock(max_jobs=256, kv_tokens=None, step_tokens=500)
PROMPT = 1000


def claimed_after(cached):
    """How many more prompts a worker takes, when earlier ones had so many tokens cached."""
    active = ActiveJobs(Mock(), Mock(), Mock())
    for tokens in cached:
        record = Mock(priority=LOW, size=PROMPT, completion_tokens=0, failures=0, segments=[])
        job = ActiveJob(record, max_attempts=3)
        active.jobs = {job.engine_id: job}
        active.receive([Update(job.engine_id, "a", 1, [1], cached_tokens=tokens)])
        active.receive([Update(job.engine_id, "b", 1, [2])])
    capacity, count = active.capacity(ENGINE), 0
    while capacity.admits(LOW):
        capacity.hold(LOW, PROMPT, PROMPT, started=False)
        count += 1
    return count


@pytest.mark.parametrize(
    ("cached", "count"),
    [
        ([], 2),
        ([0] * 20, 2),
        ([880] * 20, 17),
        ([999] * 20, 32),
        ([999] * 20 + [0] * 6, 3),
    ],
)
def test_a_worker_claims_by_the_tokens_that_its_engine_has_to_compute(cached, count):
    assert claimed_after(cached) == count
