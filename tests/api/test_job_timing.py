"""A job's `run_at` and `ttl`."""

import time
from datetime import UTC, datetime, timedelta

from testkit.waiting import until

SAME = {"text": "Name a tree.", "max_tokens": 3, "temperature": 0}


def test_a_job_waits_for_its_time_though_its_answer_is_cached(either):
    client = either.client
    client.generate(**SAME)
    when = (datetime.now(UTC) + timedelta(hours=1)).replace(microsecond=0)
    later = client.submit(**SAME, run_at=when, timeout=0.01)
    for shown in (later, client.get(later.id)):
        assert (shown.status, shown.run_at, shown.queue_position) == (
            "queued",
            when.timestamp(),
            None,
        )
        assert f"{when:%Y-%m-%dT%H:%M:%SZ}" in shown.waiting_for

    run_at = time.time() + 0.5  # A request that is slower than this is answered from the cache.
    soon = client.generate(**SAME, run_at=run_at)
    assert (soon.started_at if soon.run_at else soon.finished_at) >= run_at
    assert client.get(later.id).status == "queued"  # Its timeout has not begun.
    (queue,) = either.http.get("/v1/stats").json()["queues"]
    assert (queue["scheduled"], queue["queued"], queue["paused"]) == (1, 0, 0)
    assert client.cancel(later.id).status == "cancelled"
    assert client.generate(**SAME, run_at="2020-01-01T00:00:00+02:00").run_at is None


def test_a_ttl_erases_a_job_however_it_came_and_ended(either):
    client = either.client
    kept, waiting = client.generate(**SAME, ttl=3600), client.submit(**SAME, ttl=0.01, run_at=4e9)
    chat = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2, "ttl": 1}
    brief = [
        client.submit(**SAME, ttl=0.01).id,
        client.cancel(client.submit(**SAME, ttl=1, run_at=4e9).id).id,
        either.http.post("/v1/chat/completions", json=chat).json()["id"],
    ]
    until(lambda: all(either.http.get(f"/v1/jobs/{id}").status_code == 404 for id in brief))
    assert (client.get(kept.id).ttl, client.get(waiting.id).status) == (3600, "queued")
    client.delete(waiting.id)


def test_a_line_of_a_batch_file_has_no_timing_of_its_own(service):
    line = b'{"custom_id": "a", "body": {"prompt": "Hi", "ttl": 5}}'
    file_id = service.client.upload("requests.jsonl", line)
    batch = service.client.create_batch(
        "/v1/batches", input_file_id=file_id, endpoint="/v1/completions"
    )
    assert [result.error.code for result in batch.results()] == ["unsupported_feature"]
