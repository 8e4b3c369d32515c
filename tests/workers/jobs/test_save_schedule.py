from unittest.mock import Mock

import pytest

from solq.jobs.lifecycle import LOW
from solq_workers.engines.base import Update
from solq_workers.jobs.active_job import ActiveJob
from solq_workers.jobs.save_schedule import SaveSchedule

SAVED_AT = 100.0


def job(*, ended=False, batch_id="batch", priority=LOW, watched=False):
    record = Mock(batch_id=batch_id, priority=priority, completion_tokens=0, failures=0)
    record.segments = []
    active = ActiveJob(record, max_attempts=3)
    active.is_watched = watched
    active.receive(Update(active.engine_id, "a", 1, [1], finish_reason="stop" if ended else None))
    return active


@pytest.fixture
def schedule():
    """Has just saved tokens and results of every kind."""
    made = SaveSchedule()
    made.gathers_results = True
    jobs = [job(ended=True), job(watched=True)]
    made.note_saved(jobs, jobs, SAVED_AT)
    return made


@pytest.mark.parametrize(
    ("facts", "wait"),
    [
        ({}, 1),
        ({"watched": True}, 0.05),
        ({"priority": 1}, 0),
        ({"ended": True}, 0.5),
        ({"ended": True, "watched": True}, 0.05),
        ({"ended": True, "batch_id": None}, 0),
    ],
)
def test_a_job_waits_for_its_save_as_long_as_its_kind_allows(schedule, facts, wait):
    one = job(**facts)
    jobs = [one, *(job() for _ in range(7))]
    assert max(0, schedule.seconds_until_due(jobs, SAVED_AT)) == pytest.approx(wait)
    assert (one in schedule.due(jobs, SAVED_AT + wait - 0.001)) == (wait == 0)
    assert one in schedule.due(jobs, SAVED_AT + wait)


def test_results_do_not_wait_once_a_quarter_of_the_slots_stand_empty(schedule):
    ended = [job(ended=True), job(ended=True)]
    assert schedule.due([*ended, *(job() for _ in range(7))], SAVED_AT) == []
    assert schedule.due([*ended, *(job() for _ in range(6))], SAVED_AT) == ended


def test_results_do_not_wait_where_the_engine_has_its_own_hardware(schedule):
    schedule.gathers_results = False
    ended = job(ended=True)
    assert schedule.due([ended, *(job() for _ in range(7))], SAVED_AT) == [ended]


def test_urgent_saves_do_not_put_off_the_others_tokens(schedule):
    ended, running = job(ended=True, batch_id=None), job()
    schedule.note_saved([ended], [ended, running], SAVED_AT + 0.9)
    assert schedule.due([running], SAVED_AT + 1) == [running]
