import pytest

from solq.batches.eta import Work, estimate_seconds

IDLE = Work(0, 0, 0)


def test_there_is_no_estimate_before_a_job_has_ended():
    left = {"jobs_left": 9, "prompt_tokens_left": 9000, "seconds": 5}
    assert estimate_seconds(ended=IDLE, in_flight=Work(2, 2000, 10), **left) is None


def test_it_goes_by_tokens_and_not_by_documents():
    def eta(tokens):
        return estimate_seconds(
            ended=Work(10, 8000, 1000),
            in_flight=IDLE,
            jobs_left=30,
            prompt_tokens_left=tokens,
            seconds=10,
        )

    assert (eta(24_000), eta(54_000)) == (pytest.approx(30), pytest.approx(60))


def test_prompts_that_the_engine_has_read_count_as_done_but_the_last_jobs_still_take_time():
    eta = estimate_seconds(
        ended=Work(10, 8000, 1000),
        in_flight=Work(30, 24_000, 3000),
        jobs_left=30,
        prompt_tokens_left=24_000,
        seconds=40,
    )
    assert eta == pytest.approx(3)
