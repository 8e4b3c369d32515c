"""Twenty thousand jobs later."""

import json

import psutil

from tests.support.processes import events
from tests.support.waiting import until

WAVE = 500


def test_memory_is_flat_and_expired_rows_are_gone(scripted):
    server = scripted(max_batch=WAVE, retention_days=5 / 86_400, log_level="warning").ready()
    # Kept per job, this much would add up to 40 MB in the second half.
    job = {"prompt": [5], "max_tokens": 1, "metadata": {"filler": "x" * 4000}}
    megabytes = []
    with server.socket("/v1/ws", max_queue=None) as socket:
        for _ in range(20_000 // WAVE):
            for _ in range(WAVE):
                socket.send(json.dumps({"type": "submit", "job": job}))
            for _ in range(WAVE):
                *_, last = events(socket)
                assert last["type"] == "done" or last["error"]["code"] == "job_not_found"
            megabytes.append(psutil.Process(server.process.pid).memory_info().rss >> 20)
    # A fresh process grows by up to 30 MB in the first half, and by 10 in the second.
    assert megabytes[-1] - megabytes[len(megabytes) // 2 - 1] < 20, megabytes
    until(lambda: not server.http.get("/v1/jobs").json()["data"], pause=0.2)
