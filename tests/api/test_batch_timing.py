"""A batch's `run_at`, `timeout` and `ttl`, which every kind gets from its route."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from solq import APIError
from testkit.waiting import until

MAP = {"rows": [{"a": "x"}, {"a": "y"}], "prompt": "{{a}}", "max_tokens": 2}
LINE = {"custom_id": "a", "url": "/v1/completions", "body": {"prompt": "Hi", "max_tokens": 2}}


def ended(server, batch):
    def look():
        shown = server.http.get(f"/v1/batches/{batch['id']}").json()
        return (
            shown["status"] not in ("validating", "queued", "in_progress", "cancelling") and shown
        )

    return until(look)


def is_gone(server, path):
    return server.http.get(path).status_code == 404


def test_every_kind_waits_for_its_time_with_no_job_and_can_be_cancelled(either):
    when = datetime.fromtimestamp(int(time.time()) + 3600, UTC)
    later = {"run_at": when.isoformat(), "metadata": {"name": "tonight"}}
    file_id = either.client.upload("requests.jsonl", json.dumps(LINE).encode())
    made = [
        either.http.post("/v1/maps", json=MAP | later),
        either.http.post("/v1/summaries", json={"documents": [{"text": "A river."}]} | later),
        either.http.post(
            "/v1/summaries",
            data=later | {"metadata": '{"name": "tonight"}'},
            files={"files": ("a.txt", b"A river.")},
        ),
        either.http.post(
            "/v1/batches", json={"input_file_id": file_id, "endpoint": LINE["url"]} | later
        ),
    ]
    for answer in made:
        batch = either.client.batch(answer.raise_for_status().json()["id"])
        until(lambda batch=batch: batch.refresh().status == "queued")
        assert f"{when:%Y-%m-%dT%H:%M:%SZ}" in batch.waiting_for
        shown = batch.json
        assert (shown["run_at"], shown["name"]) == (when.timestamp(), "tonight")
        assert shown["in_progress_at"] is None
        assert not either.http.get("/v1/jobs", params={"batch_id": batch.id}).json()["data"]
        assert ended(either, batch.cancel().json)["status"] == "cancelled"
    assert shown["expires_at"] == when.timestamp() + 86_400  # The window opens at `run_at`.


def test_a_batch_starts_at_its_time(either):
    run_at = time.time() + 1
    batch = either.client.create_batch("/v1/maps", **MAP, run_at=run_at)
    assert [result.status for result in batch.results()] == ["succeeded"] * 2
    jobs = either.http.get("/v1/jobs", params={"batch_id": batch.id}).json()["data"]
    assert min(job["created_at"] for job in jobs) >= run_at


def test_what_misses_the_timeout_fails_and_can_be_retried(either):
    def paused_before_its_time():
        run_at = time.time() + 1
        made = either.client.create_batch("/v1/maps", **MAP, run_at=run_at, timeout=0.1)
        with suppress(APIError):  # After a stall, it has ended.
            made.pause()
        return time.time() < run_at and [made]

    (batch,) = until(paused_before_its_time)
    assert [result.error.code for result in batch.results()] == ["batch_expired"] * 2
    assert batch.status == "expired"
    assert [result.status for result in batch.retry().results()] == ["succeeded"] * 2


def test_a_ttl_erases_a_batch_with_its_uploads_once_no_other_needs_them(either):
    own, shared, kept = (either.client.upload("a.txt", b"A river runs.") for _ in range(3))

    def summarize(*file_ids, **fields):
        documents = [{"file_id": each} for each in file_ids]
        return either.client.create_batch(
            "/v1/summaries", documents=documents, max_tokens=8, **fields
        )

    later = summarize(shared, kept, run_at=time.time() + 3600)
    brief = summarize(own, shared, ttl=0.1)
    until(lambda: is_gone(either, f"/v1/files/{own}"))
    assert is_gone(either, f"/v1/batches/{brief.id}")
    until(lambda: not either.http.get(f"/v1/jobs?batch_id={brief.id}").json()["data"])
    assert not is_gone(either, f"/v1/files/{shared}")
    later.cancel()
    until(lambda: is_gone(either, f"/v1/files/{shared}"))
    assert not is_gone(either, f"/v1/files/{kept}")


def test_a_repeat_with_other_timing_is_another_request(service):
    def send(**fields):
        return service.http.post("/v1/maps", json=MAP | fields, headers={"idempotency-key": "ttl"})

    assert send(ttl=60).json()["id"] == send(ttl=60).json()["id"]
    assert send(ttl=61).status_code == 409


@pytest.mark.parametrize(
    "fields",
    [
        {"run_at": "tomorrow"},
        {"run_at": "2030-01-31T09:00:00"},
        {"run_at": "2030-02-31T09:00:00Z"},
        {"run_at": 1_900_000_000_000},
        {"run_at": True},
        {"ttl": 0},
        {"timeout": -1},
    ],
)
def test_bad_timing_is_refused_by_name(service, fields):
    answer = service.http.post("/v1/maps", json=MAP | fields)
    assert (answer.status_code, answer.json()["error"]["param"]) == (400, *fields)
