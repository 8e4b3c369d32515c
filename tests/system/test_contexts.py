"""Workers of one model whose contexts differ in length."""

from tests.support.scripted_engine import FAULT_AT, counting
from tests.support.waiting import until


def test_what_a_short_context_cut_is_neither_reused_nor_changed(scripted, script):
    short = scripted(max_context=100, drain_seconds=0).ready()
    turns = [{"role": role, "content": "word " * 3} for role in ("user", "assistant") * 9]
    chat = {"messages": [*turns, {"role": "user", "content": "Hi"}], "truncate": "oldest_turns"}
    requests = [{"text": "plain"}, chat | {"max_tokens": 4}]
    assert short.client.generate(**requests[0], temperature=0).usage.total_tokens == 100
    short.client.generate(**requests[1], temperature=0)
    # Only a prompt that has lost its first turn does not crash.
    turns = [{"role": "user", "content": "crash"}, *turns, {"role": "user", "content": "hold"}]
    begun = short.client.submit(**chat | {"messages": turns}, max_tokens=8)
    until(lambda: short.client.get(begun.id).output == counting(FAULT_AT))
    short.process.terminate()
    short.process.wait()

    (script / "release").touch()
    client = scripted().ready().client
    assert client.wait(begun.id).output == counting(8)
    for request in requests:
        job = client.generate(**request, temperature=0)
        assert not job.cached
        assert job.usage.total_tokens > 100


def test_prompts_are_checked_against_a_worker_that_is_still_there(scripted_cluster):
    api = scripted_cluster("api").ready()

    def accepts_a_long_prompt():
        return api.http.post("/v1/jobs", json={"prompt": [5] * 500, "max_tokens": 1}).is_success

    scripted_cluster("worker")
    until(api.workers)
    short = scripted_cluster("worker", max_context=100)
    until(lambda: len(api.workers()) == 2)
    short.process.terminate()
    short.process.wait()
    until(accepts_a_long_prompt)
