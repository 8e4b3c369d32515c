"""Several models under one `solq serve`, on scripted engines."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from solq.settings import Settings
from solq_cli.commands.doctor.checks import check_on_demand
from testkit.processes import Solq
from testkit.waiting import until
from tests.support.scripted_engine import FAULT_AT, counting
from tests.support.scripted_upstream import ScriptedUpstream

TEXT = "A river runs through the old town. People waited on the platform."


@pytest.fixture
def copy(script):
    return lambda name: shutil.copytree(script, script.with_name(name))


def submit(server, model, text="Hello", tokens=4, **fields):
    body = {"model": str(model), "text": text, "max_tokens": tokens, "cache": False, **fields}
    answer = server.http.post("/v1/jobs", json=body)
    assert answer.status_code == 202, answer.text
    return answer.json()["id"]


def job(server, job_id):
    return server.http.get(f"/v1/jobs/{job_id}").json()


def ended(server, job_id):
    return until(lambda: (found := job(server, job_id))["finished_at"] and found)


def chat(server, model):
    messages = [{"role": "user", "content": "Hello"}]
    body = {"model": str(model), "messages": messages, "max_tokens": 4}
    return server.http.post("/v1/chat/completions", json=body)


def statuses(server):
    listed = server.http.get("/v1/models").json()["data"]
    return [model["status"] for model in listed if model["default_for"] != ["embeddings"]]


def summarize(server, model):
    body = {"model": str(model), "documents": [{"id": "a", "text": TEXT}], "style": "written"}
    answer = server.http.post("/v1/summaries", json=body | {"max_tokens": 16})
    assert answer.status_code == 202, answer.text
    return answer.json()["id"]


def request_batch(server, models):
    lines = (
        {
            "custom_id": str(model),
            "method": "POST",
            "url": "/v1/completions",
            "body": {"model": str(model), "prompt": "Hello", "max_tokens": 4},
        }
        for model in models
    )
    file = {"file": ("in.jsonl", "\n".join(map(json.dumps, lines)))}
    file_id = server.http.post("/v1/files", files=file, data={"purpose": "batch"}).json()["id"]
    body = {"input_file_id": file_id, "endpoint": "/v1/completions", "completion_window": "24h"}
    return server.http.post("/v1/batches", json=body).json()["id"]


def results(server, batch_id):
    until(lambda: server.http.get(f"/v1/batches/{batch_id}").json()["status"] == "completed")
    return server.http.get(f"/v1/batches/{batch_id}/results").json()["data"]


def test_alternating_jobs_are_grouped(scripted, script, copy):
    other = copy("other")
    server = scripted(load_models=other, max_loaded_models=1).ready()
    assert statuses(server) == ["ready", "unloaded"]
    submit(server, script, "hold")  # However slowly the jobs come, the first model is not idle.
    jobs = [submit(server, (script, other)[number % 2], tokens=2) for number in range(300)]
    (script / "release").touch()
    assert {ended(server, each)["output"] for each in jobs} == {counting(2)}
    assert 2 <= len(server.logged("model ready")) <= 4
    assert sorted(statuses(server)) == ["ready", "unloaded"]
    assert server.http.get("/readyz").status_code == 200


def test_endless_work_yields_and_survives_a_kill_and_a_drain(scripted, script, copy):
    other = copy("other")
    settings = {"max_loaded_models": 1, "model_turn_seconds": 1, "drain_seconds": 0}
    server = scripted(load_models=other, **settings).ready()
    (other / "stuck").touch()
    endless = submit(server, script, "hold", 8, priority="low")
    until(lambda: job(server, endless)["output"] == counting(FAULT_AT))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(chat, server, other)
        until(lambda: statuses(server) == ["unloaded", "loading"])
        reason = f"{other} to make room for {script} to load"
        until(lambda: job(server, endless)["waiting_for"] == reason)
        (other / "stuck").unlink()
        assert answer.result().json()["choices"][0]["message"]["content"] == counting(4)
    (script / "release").touch()
    assert [ended(server, endless)[name] for name in ("output", "attempts")] == [counting(8), 1]

    held = submit(server, other, "hold", 8)
    until(lambda: job(server, held)["output"] == counting(FAULT_AT))
    server.kill()
    server.start().ready()
    until(lambda: (found := job(server, held))["attempts"] == 2 and found["status"] == "running")
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait() == 0
    (other / "release").touch()
    server.start().ready()
    assert [ended(server, held)[name] for name in ("output", "attempts")] == [counting(8), 2]


def test_a_model_that_cannot_load_fails_only_its_own_work(scripted, script, copy):
    good, broken, absent = copy("good"), copy("broken"), script.with_name("absent")
    (broken / "broken").touch()
    server = scripted(load_models=f"{good},{broken},{absent}", model_idle_seconds=2).ready()
    bystander = submit(server, script, "hold", 8)
    summaries = [summarize(server, good), summarize(server, absent)]
    requests = request_batch(server, [good, broken])
    doomed, saved = submit(server, broken), submit(server, broken, fallback_model=str(good))

    error = ended(server, doomed)["error"]
    assert error["code"] == "model_load_failed" and "the weights are damaged" in error["message"]
    assert "the weights are damaged" in chat(server, broken).json()["error"]["message"]
    assert "damaged" in server.http.get(f"/v1/models/{broken}").json()["last_error"]
    assert [ended(server, saved)[name] for name in ("model", "output")] == [str(good), counting(4)]
    (written,), (failed,) = (results(server, batch) for batch in summaries)
    assert written["status"] == "succeeded"
    assert failed["error"]["code"] == "model_load_failed"
    assert "neither a folder" in failed["error"]["message"]
    damaged = {line["custom_id"]: "damaged" in str(line) for line in results(server, requests)}
    assert damaged == {str(good): False, str(broken): True}
    assert server.http.get("/readyz").status_code == 200

    (broken / "broken").unlink()
    (script / "release").touch()
    assert [ended(server, bystander)[name] for name in ("output", "attempts")] == [counting(8), 1]
    until(lambda: statuses(server)[:3] == ["ready", "unloaded", "unloaded"])
    assert chat(server, broken).status_code == 200
    submit(server, broken, "hold", 8)  # That keeps it loaded.

    def once_reported():  # A job may end before the heartbeat that tells of the load.
        shown = server.http.get(f"/v1/models/{broken}").json()
        return shown["status"] == "ready" and shown

    assert until(once_reported)["last_error"] is None
    assert str(absent) not in [line["model"] for line in server.logged("loading a model")]
    found = [check_on_demand(Settings(model=str(model))).status for model in (good, absent)]
    assert found == ["ok", "fail"]


def test_a_model_waits_for_memory(scripted, script, copy):
    other = copy("other")
    server = scripted(load_models=other, kv_cache_mb=2**30, model_turn_seconds=1).ready()
    assert chat(server, other).status_code == 200
    until(lambda: statuses(server) == ["unloaded", "ready"])


def test_the_names_are_an_upstreams_other_models(tmp_path):
    flags = ["--load-model", "b", "--load-model", "c", "--load-model", "absent"]
    with (
        ScriptedUpstream("vllm", models=["a", "b", "c"]) as upstream,
        Solq("serve", *flags, model="a", upstream=upstream.url, data_dir=tmp_path) as server,
    ):
        assert statuses(server.ready()) == ["ready", "unloaded", "unloaded", "unloaded"]
        assert chat(server, "b").json()["choices"][0]["message"]["content"] == counting(4)
        assert upstream.requests[-1][1]["model"] == "b"
        error = ended(server, submit(server, "absent"))["error"]
        assert "has no model 'absent'" in error["message"]

        upstream.kill()
        waiting = submit(server, "c")
        until(lambda: "to recover" in job(server, waiting)["waiting_for"])
        upstream.start()
        assert ended(server, waiting)["output"] == counting(4)
