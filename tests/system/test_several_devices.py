"""One worker with an engine on each of several devices. CPUs and scripts stand in for cards."""

import json
import os
import shutil
import signal
from collections import Counter

import pytest

from solq.errors import SolqError
from solq.settings import Settings
from solq_cli.runtime.engines import by_device
from solq_engine import machine
from testkit.processes import Solq, run_solq
from testkit.waiting import until
from tests.system.test_several_models import ended, submit

CARDS = "cuda:0,cuda:1"


def running(server):
    return {each["requested_device"]: each["running_jobs"] for each in server.workers()}


def with_both(server):
    return until(lambda: len(server.workers()) == 2) and server


def test_all_is_every_gpu_and_they_share_the_cores(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 16)
    monkeypatch.setattr(machine, "count_gpus", lambda: 3)
    found = [(each.device, each.threads) for each in by_device(Settings(device="all"))]
    assert found == [("cuda:0", 5), ("cuda:1", 5), ("cuda:2", 5)]
    assert [each.threads for each in by_device(Settings(device="all", threads=7))] == [7] * 3
    assert len(by_device(Settings(device="all", upstream="http://127.0.0.1:1"))) == 1
    monkeypatch.setattr(machine, "count_gpus", lambda: 0)
    with pytest.raises(SolqError, match="sees 0 GPUs"):
        by_device(Settings(device="all"))


def test_torch_is_asked_for_the_gpus_in_a_process_of_its_own(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("class cuda: device_count = lambda: 4")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(machine, "has_gpu_driver", lambda: True)
    assert machine.count_gpus() == 4


@pytest.mark.parametrize("names", ["cuda:0,cuda:0", "cuda,cuda:0", "auto,cpu", "all,cpu", "cpu,"])
def test_a_list_that_may_name_a_gpu_twice_is_refused(names):
    with pytest.raises(SolqError, match="Name each GPU once"):
        by_device(Settings(device=names))


def test_two_engines_share_a_batch_which_ends_whole_when_one_is_killed(tiny_model, tmp_path):
    settings = {"model": tiny_model, "data_dir": tmp_path, "device": "cpu,cpu", "max_batch": 4}
    with Solq("serve", **settings) as server:
        with_both(server.ready())
        body = {"model": tiny_model, "max_tokens": 1500, "ignore_eos": True, "temperature": 0}
        lines = [
            {"custom_id": str(n), "url": "/v1/completions", "body": body | {"prompt": f"Row {n}"}}
            for n in range(60)
        ]

        def run(meanwhile):
            text = "\n".join(json.dumps(line | {"method": "POST"}) for line in lines)
            file = server.http.post("/v1/files", files={"file": text}, data={"purpose": "batch"})
            request = {"input_file_id": file.json()["id"], "endpoint": "/v1/completions"}
            made = server.http.post("/v1/batches", json=request | {"completion_window": "24h"})
            meanwhile()
            route = f"/v1/batches/{made.json()['id']}"
            batch = until(
                lambda: (found := server.http.get(route).json())["completed_at"] and found
            )
            assert batch["request_counts"] == {"total": 60, "completed": 60, "failed": 0}
            output = server.http.get(f"/v1/files/{batch['output_file_id']}/content").text
            results = [json.loads(line) for line in output.splitlines()]
            return sorted(
                (each["custom_id"], each["response"]["body"]["choices"][0]["text"])
                for each in results
            )

        def kill_one():
            def at_work():
                both = server.workers()
                return all(w["running_jobs"] and w["tokens_per_second"] for w in both) and both

            victim, survivor = until(at_work)
            os.kill(victim["engine_pid"], signal.SIGKILL)
            until(lambda: server.logged("engine stopped"))
            pids = {each["engine_pid"] for each in with_both(server).workers()}
            assert survivor["engine_pid"] in pids

        interrupted = run(kill_one)
        assert len(server.logged("engine stopped")) == 1
        for line in lines:  # The same again, but not from the result cache.
            line["body"]["cache"] = False
        assert interrupted == run(lambda: None)


def test_each_job_goes_to_the_device_with_the_fewest(scripted, script):
    server = with_both(scripted(device=CARDS).ready())
    for count in range(1, 13):
        submit(server, script, "hold")
        until(lambda count=count: len([*server.client.jobs("running")]) == count)
    until(lambda: sum(running(server).values()) == 12)
    assert min(running(server).values()) >= 4  # Each also looks for work once a second.


def test_only_the_row_of_a_device_that_works_shows_a_speed(scripted, script):
    server = with_both(scripted(device=CARDS).ready())
    submit(server, script, tokens=1500)
    speeds = until(
        lambda: any(found := [w["tokens_per_second"] for w in server.workers()]) and found
    )
    assert Counter(map(bool, speeds)) == {True: 1, False: 1}


@pytest.mark.parametrize("broken", ["cuda:0", "cuda:1"])
@pytest.mark.parametrize("has_more_models", [False, True])
def test_a_device_that_cannot_start_stops_no_other(scripted, script, broken, has_more_models):
    (script / f"broken {broken}").touch()
    others = {"load_models": shutil.copytree(script, script.with_name("other"))}
    server = scripted(device=CARDS, **others if has_more_models else {}).ready()
    # Each model has a row, and they fail one after the other.
    failing = until(lambda: len(rows := server.workers("failing")) > has_more_models and rows)
    assert len(failing) == 1 + has_more_models
    for row in failing:
        assert (row["requested_device"], row["last_error"]) == (broken, "the weights are damaged")
    assert ended(server, submit(server, script))["status"] == "succeeded"
    [logged] = until(lambda: server.logged("a device cannot start"))
    assert (logged["device"], logged["cause"]) == (broken, "the weights are damaged")
    (script / f"broken {broken}").unlink()
    assert with_both(server).process.poll() is None


def test_the_server_exits_when_no_device_can_start(scripted, script):
    (script / "broken").touch()
    server = scripted(device=CARDS)
    assert server.process.wait(60) == 1 and "the weights are damaged" in server.log


def test_a_clusters_worker_has_a_row_for_each_device(scripted_cluster, script):
    api, worker = (
        scripted_cluster("api").ready(),
        scripted_cluster("worker", device=CARDS, max_batch=2),
    )
    with_both(api)
    jobs = [submit(api, script, "hold") for _ in range(6)]
    until(lambda: running(api) == {"cuda:0": 2, "cuda:1": 2})
    (script / "release").touch()
    assert {ended(api, job)["status"] for job in jobs} == {"succeeded"}
    worker.process.terminate()
    assert worker.process.wait(60) == 0 and not api.workers()


def test_a_commands_own_service_takes_several_devices(tiny_model, tmp_path):
    flags = "--device", "cpu,cpu", "--max-tokens", 3, "--json"
    done = run_solq("generate", "Hello", *flags, model=tiny_model, data_dir=tmp_path)
    assert json.loads(done.stdout)["status"] == "succeeded", done.stderr
