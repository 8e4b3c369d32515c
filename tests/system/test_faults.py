"""Engines that crash, hang or cannot start, and workers that stop."""

import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest
from cryptography.fernet import Fernet

from solq import APIError, Client
from testkit.processes import events
from testkit.waiting import until
from tests.support.scripted_engine import FAULT_AT, counting

WHOLE = counting(8)


def submit(server, text="plain", **options):
    return server.client.submit(text, **{"max_tokens": 8} | options)


def held(server, **options):
    """A job that has saved some tokens and will not go on until the script releases it."""
    job = submit(server, "hold", **options)
    until(lambda: server.client.get(job.id).output == counting(FAULT_AT))
    return job


def test_a_job_that_kills_its_engine_fails_alone(scripted, script):
    server = scripted().ready()
    mates = [held(server) for _ in range(3)]
    killer = submit(server, "crash")
    until(lambda: server.client.get(mates[0].id).attempts >= 2)
    (script / "release").touch()

    failed = server.client.wait(killer.id)
    assert (failed.status, failed.error.code, failed.attempts) == ("failed", "worker_crashed", 4)
    assert failed.output == counting(FAULT_AT)
    assert [server.client.wait(mate.id).output for mate in mates] == [WHOLE] * 3


def test_a_hung_engine_is_replaced_but_a_slow_job_is_not(scripted, script):
    server = scripted(engine_hang_seconds=2).ready()
    job = server.client.wait(submit(server, "hang").id)
    assert (job.status, job.output, job.attempts) == ("succeeded", WHOLE, 2)
    assert "hung" in until(server.workers)[0]["last_error"]

    slow = held(server)
    outlasted = server.client.wait(submit(server, "hold", timeout=3).id)
    assert (outlasted.error.code, outlasted.output) == ("timeout", counting(FAULT_AT))
    (script / "release").touch()
    assert server.client.wait(slow.id).attempts == 1


def test_cancel_frees_the_engine_and_keeps_the_output(scripted):
    server = scripted(max_batch=1).ready()
    running = held(server)
    first, second = submit(server), submit(server)
    assert [server.client.get(job.id).queue_position for job in (first, second)] == [1, 2]
    with pytest.raises(TimeoutError):
        server.client.wait(first.id, timeout=0.05)

    assert server.client.cancel(first.id).status == "cancelled"
    assert server.client.cancel(running.id).output == counting(FAULT_AT)
    assert server.client.wait(second.id).output == WHOLE
    until(lambda: server.workers()[0]["kv_tokens_used"] == 0)
    assert server.client.get(first.id).output == ""


def test_interactive_jobs_pass_bulk_work_that_fills_the_engine(scripted):
    server = scripted(max_batch=8).ready()
    bulk = [submit(server, "hold", priority="low") for _ in range(12)]
    until(lambda: server.workers()[0]["running_jobs"] == 7)
    assert server.client.wait(submit(server).id).output == WHOLE
    held(server)
    assert server.client.wait(submit(server, priority="high").id).output == WHOLE
    assert server.client.get(bulk[-1].id).status == "queued"


def test_sigterm_drains_and_then_hands_back_at_no_cost(scripted, script):
    server = scripted(drain_seconds=600).ready()
    finishes = held(server)
    server.process.send_signal(signal.SIGTERM)
    until(lambda: server.workers("draining"))
    stays_queued = submit(server, "hold")
    (script / "release").touch()
    assert server.process.wait() == 0

    (script / "release").unlink()
    server.start().ready()
    assert server.client.get(finishes.id).output == WHOLE
    until(lambda: server.client.get(stays_queued.id).output == counting(FAULT_AT))
    with server.socket(f"/v1/jobs/{stays_queued.id}/ws") as socket:
        next(events(socket))
        server.process.send_signal(signal.SIGTERM)
        until(lambda: server.workers("draining"))
        server.process.send_signal(signal.SIGINT)
        assert list(events(socket))[-1]["error"]["code"] == "shutting_down"
    assert server.process.wait() == 0
    assert "Traceback" not in server.log

    (script / "release").touch()
    job = server.start().client.wait(stays_queued.id)
    assert (job.output, job.attempts) == (WHOLE, 1)


def test_while_a_model_is_down(scripted_cluster, script, tmp_path):
    spare = str(shutil.copytree(script, tmp_path / "spare"))
    api = scripted_cluster("api", other_models=spare).ready()
    impatient = Client(api.url, retry_seconds=0)

    def process(**fields):
        return impatient.request("POST", "/v1/process", json={"max_tokens": 8} | fields)

    early = submit(api, temperature=0)
    assert "solq worker" in early.waiting_for
    scripted_cluster("worker")
    scripted_cluster("worker", model=spare)
    assert api.client.wait(early.id).output == WHOLE

    (script / "broken").touch()
    trigger = submit(api, "crash")
    until(lambda: api.workers("failing"))
    api.client.cancel(trigger.id)
    waiting = submit(api)
    assert "the weights are damaged" in api.client.get(waiting.id).waiting_for
    with pytest.raises(APIError, match="the weights are damaged") as refusal:
        process(text="new")
    assert (refusal.value.status, refusal.value.retry_after) == (503, 5)
    assert process(text="plain", temperature=0)["cached"]
    until(lambda: api.workers("ready"))
    moved = process(text="new", fallback_model=spare)
    assert (moved["model"], moved["output"]) == (spare, WHOLE)

    (script / "broken").unlink()
    assert api.client.wait(waiting.id).output == WHOLE


def test_a_frozen_workers_late_writes_are_refused(scripted_cluster, script):
    api = scripted_cluster("api").ready()
    frozen = scripted_cluster("worker", lease_seconds=2)
    job = held(api)
    frozen.process.send_signal(signal.SIGSTOP)
    scripted_cluster("worker", lease_seconds=2)
    until(lambda: api.client.get(job.id).attempts > 1)
    (script / "release").touch()
    frozen.process.send_signal(signal.SIGCONT)

    assert "".join(api.client.stream(job.id)) == WHOLE
    until(lambda: [worker["running_jobs"] for worker in api.workers()] == [0, 0])
    assert api.client.get(job.id).output == WHOLE


def test_work_goes_on_without_redis_and_tickets_flow_again_after(scripted_cluster):
    api, redis = scripted_cluster("api").ready(), scripted_cluster.redis
    for _ in range(30):
        submit(api)
    with redis.client() as client:
        queue = until(lambda: client.keys("solq.jobs.*"))[0]
        assert client.llen(queue) <= 8  # Tickets do not pile up while there is no worker.

    scripted_cluster("worker")
    api.client.generate("plain", max_tokens=1)
    redis.stop()
    assert "".join(api.client.stream(submit(api).id)) == WHOLE

    redis.start()
    with redis.client() as client:

        def tickets_are_taken():
            api.client.generate("plain", max_tokens=1)
            used = client.info("commandstats")
            return {"cmdstat_lpush", "cmdstat_brpop"} <= set(used) and not client.llen(queue)

        until(tickets_are_taken)
        until(lambda: client.pubsub_numsub("solq.news")[0][1] == 2)


def test_a_database_outage_is_a_503_and_costs_no_attempt(postgres, new_redis, scripted, script):
    from testkit.servers import Postgres

    with Postgres() as own:
        server = scripted(database_url=own.url(), lease_seconds=2).ready()
        job = held(server)
        stream = server.client.stream(job.id)
        text = next(stream)
        own.stop()

        for answer in (
            server.http.post("/v1/jobs", json={"text": "x"}),
            server.http.get("/readyz"),
        ):
            assert answer.status_code == 503
            assert answer.json()["error"]["code"] == "database_unavailable"
            assert answer.headers["retry-after"]
        assert server.http.get("/healthz").status_code == 200
        time.sleep(2)  # The outage is to outlast the lease.

        own.start()
        until(server.workers)
        (script / "release").touch()
        assert text + "".join(stream) == WHOLE
        assert [(each.id, each.attempts) for each in server.client.jobs()] == [(job.id, 1)]
        server.kill()


def test_a_full_disk_is_a_503_and_never_a_false_202(scripted, tmp_path):
    resource = pytest.importorskip("resource")
    server = scripted().ready()
    unlimited = resource.RLIM_INFINITY
    room = (tmp_path / "data/solq.db-wal").stat().st_size + 300_000
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, unlimited))
    body = {"text": "plain", "max_tokens": 8, "metadata": {"filler": "x" * 10_000}}
    accepted = []
    while (answer := server.http.post("/v1/jobs", json=body)).status_code == 202:
        accepted.append(answer.json()["id"])
    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "database_unavailable")

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert {server.client.wait(job_id).output for job_id in accepted} == {WHOLE}
    assert [job.id for job in server.client.jobs()] == accepted[::-1]


def test_a_full_queue_is_a_429_but_a_retry_still_finds_its_job(scripted):
    server = scripted(max_queued=3, other_models="unserved").ready()

    def post(key):
        body = {"text": "plain", "model": "unserved"}
        return server.http.post("/v1/jobs", json=body, headers={"idempotency-key": key})

    accepted, refused = [post(key) for key in "abc"], post("d")
    assert [answer.status_code for answer in accepted] == [202] * 3
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "queue_full")
    assert refused.headers["retry-after"]
    assert post("a").json()["id"] == accepted[0].json()["id"]
    server.client.cancel(accepted[0].json()["id"])
    until(lambda: post("d").status_code == 202)


def test_finished_jobs_go_after_the_retention_time(scripted):
    server = scripted(retention_days=1 / 86_400).ready()
    running, ended = held(server), submit(server)
    until(lambda: server.http.get(f"/v1/jobs/{ended.id}").status_code == 404)
    assert server.client.get(running.id).status == "running"


def test_suspects_take_turns_while_other_jobs_go_on(scripted):
    server = scripted().ready()
    suspects = [held(server, priority="low") for _ in range(3)]

    def running(attempt):
        jobs = [server.client.get(job.id) for job in suspects]
        return sum((job.status, job.attempts) == ("running", attempt) for job in jobs)

    for attempt in (1, 2):
        until(lambda attempt=attempt: running(attempt) == 3)
        server.client.generate("plain", max_tokens=1)  # So they have reached the engine.
        psutil.Process(server.process.pid).children()[0].kill()
    until(lambda: running(3))
    assert server.client.generate("plain", max_tokens=8).output == WHOLE
    assert running(3) == 1


def test_an_engine_that_hangs_while_restarting_is_replaced(scripted, script):
    server = scripted(engine_hang_seconds=1).ready()
    (script / "stuck").touch()
    os.kill(server.workers()[0]["engine_pid"], signal.SIGKILL)
    assert "hung" in until(lambda: server.workers("failing"))[0]["last_error"]
    (script / "stuck").unlink()


def test_a_job_whose_encryption_key_is_gone_blocks_no_other(scripted):
    server = scripted(encryption_keys=Fernet.generate_key().decode(), drain_seconds=0).ready()
    file = server.http.post("/v1/files", files={"file": ("a.txt", b"Text")}).json()
    response = server.http.post("/v1/responses", json={"input": "a", "max_output_tokens": 2}).json()
    locked = held(server)
    server.process.terminate()
    server.process.wait()

    keyless = scripted().ready()
    assert keyless.client.generate("plain", max_tokens=8).output == WHOLE
    with pytest.raises(APIError, match="SOLQ_ENCRYPTION_KEYS"):
        keyless.client.get(locked.id)
    keyless.client.delete(locked.id)
    for path in (f"files/{file['id']}", f"responses/{response['id']}"):
        assert [keyless.http.delete(f"/v1/{path}").status_code for _ in range(2)] == [200, 404]
    assert len(list(keyless.client.jobs())) == 1


def test_a_newer_schema_stops_submissions(scripted, tmp_path):
    server = scripted().ready()
    with closing(sqlite3.connect(tmp_path / "data/solq.db", timeout=60)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    until(lambda: "Upgrade solq" in server.http.post("/v1/jobs", json={"text": "plain"}).text)
