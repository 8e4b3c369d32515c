"""The whole service in front of a scripted upstream: its features, and its faults."""

import json
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from email.utils import formatdate

import pytest

from solq import APIError
from testkit.openai_clients import connect
from testkit.processes import Solq, run_solq
from testkit.waiting import until
from tests.support import hosted_upstreams as hosted
from tests.support.scripted_engine import FAULT_AT, counting
from tests.support.scripted_upstream import CONTEXT, MODEL, ScriptedUpstream

WHOLE = counting(8)
KEY = "sk-a-very-secret-key"
SCHEMA = {"type": "object", "properties": {"k": {"type": "string"}}, "required": ["k"]}
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
CALLED = {"name": "f", "arguments": '{"k": "v"}'}
BOUND = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:

        def start(upstream, **settings):
            stack.enter_context(upstream)
            settings = {"data_dir": tmp_path / "data", "lease_seconds": 2} | settings
            return stack.enter_context(Solq("serve", upstream=upstream.url, **settings)).ready()

        yield start


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    with ScriptedUpstream(key=KEY, slots=4) as upstream:
        settings = {"upstream": upstream.url, "upstream_api_key": KEY, "log_level": "debug"}
        program = [sys.executable, "-X", "importtime", "-m", "solq_cli"]
        with Solq("serve", program=program, data_dir=data_dir, **settings) as server:
            yield server.ready(), upstream


@pytest.fixture
def shared(_shared):
    """A service, and the SGLang that it stands in front of, which has four slots and a key."""
    server, upstream = _shared
    upstream.release.clear()
    upstream.requests.clear()
    yield server, upstream
    upstream.release.set()
    upstream.refusal, upstream.key, upstream.pause = None, KEY, 0.002
    if not upstream.is_up:
        upstream.start()
    until(server.workers)


def submit(server, text="plain", **options):
    return server.client.submit(text, **{"max_tokens": 8} | options)


def run(server, text="plain", **options):
    return server.client.wait(submit(server, text, **options).id)


def held(server, text="hold", **options):
    job = submit(server, text, **options)
    until(lambda: server.client.get(job.id).output == counting(FAULT_AT))
    return job


def waiting_for(server, job):
    return server.client.get(job.id).waiting_for or ""


def test_the_worker_is_described_and_has_no_torch(shared):
    server, _ = shared
    (worker,) = server.workers()
    shown = [worker[name] for name in ("model", "engine", "resume", "max_batch", "context_length")]
    assert shown == [MODEL, "sglang", "continue", 4, CONTEXT]
    run(server, **BOUND)
    imported = {line.rpartition("|")[2].strip() for line in server.log.splitlines()}
    assert "aiohttp" in imported and not imported & {"torch", "huggingface_hub", "transformers"}


def test_a_job_has_the_servers_counts_and_ids_and_is_cached(shared):
    server, upstream = shared
    options = {"temperature": 0, "return_token_ids": True, "logprobs": 1}
    job, again = run(server, "counted", **options), run(server, "counted", **options)
    assert (job.output, job.output_token_ids) == (WHOLE, list(range(8)))
    assert job.usage.prompt_tokens == len(job.prompt_token_ids) == len("<user>counted")
    assert [entry["token"] for entry in job.logprobs] == [f"{n} " for n in range(8)]
    assert (again.cached, again.output, len(upstream.asked("counted"))) == (True, WHOLE, 1)
    until(lambda: 'solq_engine_generated_tokens_total{model="counter"} 0.0' not in metrics(server))


def metrics(server):
    return server.http.get("/metrics").raise_for_status().text


def test_openais_routes_and_long_summaries_work(shared):
    server, upstream = shared
    client, chat = connect(server), [{"role": "user", "content": "Hi"}]
    chunks = client.chat.completions.create(model=MODEL, messages=chat, max_tokens=8, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == WHOLE
    assert (
        client.responses.create(model=MODEL, input="Hi", max_output_tokens=8).output_text == WHOLE
    )

    text = " ".join(f"{number}." for number in range(1500))
    body = {"documents": [{"text": text}], "max_tokens": 8, "instruction": "Be brief."}
    path = f"/v1/batches/{server.client.request('POST', '/v1/summaries', json=body)['id']}/results"
    (result,) = until(lambda: server.client.request("GET", path)["data"])
    assert result["status"] == "succeeded", result["error"]
    assert len(upstream.asked("Be brief")) > len(result["sections"]) > 3


def test_long_prompts_are_refused_or_lose_their_oldest_turns(shared):
    server, upstream = shared
    with pytest.raises(APIError) as refusal:
        submit(server, "a " * CONTEXT)
    assert refusal.value.code == run(server, "a" * CONTEXT).error.code == "context_length_exceeded"
    turns = [{"role": "user", "content": letter * 900} for letter in "wxyz"]
    job = run(server, None, messages=turns, truncate="oldest_turns")
    assert (job.output, job.usage.prompt_tokens) == (WHOLE, 2 * len("<user>" + "z" * 900))
    assert not upstream.asked("xxx") and upstream.asked("yyy")


def test_bulk_work_fills_the_slots_and_no_more_and_priorities_go_first(shared):
    server, upstream = shared
    upstream.most_in_flight = 0
    bulk = [submit(server, f"hold {number}", priority="low") for number in range(12)]
    until(lambda: upstream.in_flight == 4)
    urgent = submit(server, "urgent", priority="high")
    until(lambda: server.client.get(urgent.id).status == "running")
    server.client.cancel(bulk[0].id)
    assert server.client.wait(urgent.id).output == WHOLE
    assert server.client.get(bulk[-1].id).status == "queued"
    assert upstream.most_in_flight == 4
    for job in bulk:
        server.client.cancel(job.id)
    until(lambda: upstream.in_flight == 0)


def test_a_timeout_ends_the_request_and_keeps_the_text(shared):
    server, upstream = shared
    job = run(server, "hold", timeout=4)
    assert (job.error.code, job.output) == ("timeout", counting(FAULT_AT))
    until(lambda: upstream.in_flight == 0)


def test_an_outage_costs_no_attempt_and_the_job_continues(shared):
    server, upstream = shared
    job, bound = held(server), submit(server, "hold bound", **BOUND)
    stream = server.client.stream(job.id)
    text = next(stream)
    until(lambda: upstream.in_flight == 2)
    upstream.kill()
    until(lambda: "does not answer" in waiting_for(server, job))
    assert server.client.get(bound.id).output == ""
    doctor = run_solq("doctor", **server.settings)
    assert doctor.returncode == 1 and doctor.stdout.count("does not answer") == 2, doctor.stdout

    upstream.release.set()
    upstream.start()
    assert text + "".join(stream) == WHOLE
    assert server.client.get(job.id).attempts == 1
    (continued,) = [body for body in upstream.asked("hold") if body["input_ids"][-1] == 2]
    assert continued["sampling_params"]["max_new_tokens"] == 8 - FAULT_AT
    bound = server.client.wait(bound.id)
    assert (json.loads(bound.output), bound.attempts) == ({"k": "v"}, 1)


@pytest.mark.parametrize("status", [401, 404, 500, 502])
def test_an_upstream_that_fails_every_request_is_an_outage(shared, status):
    server, upstream = shared
    upstream.refusal = status, {}
    job = submit(server)
    until(lambda: f"answered {status}" in waiting_for(server, job))
    upstream.refusal = None
    job = server.client.wait(job.id)
    assert (job.output, job.attempts) == (WHOLE, 1)


@pytest.mark.parametrize("fault", ["cut", "reset"])
def test_a_stream_that_ends_early_is_a_fault_and_no_answer(shared, fault):
    server, _ = shared
    once, always, bystander = (submit(server, text) for text in (f"{fault} once", fault, "hold"))
    once = server.client.wait(once.id)
    assert (once.output, once.attempts) == (WHOLE, 2)
    until(lambda: server.client.get(always.id).attempts >= 3)
    shared[1].release.set()
    always = server.client.wait(always.id)
    assert (always.error.code, always.attempts) == ("worker_crashed", 4)
    assert always.output == counting(FAULT_AT)
    assert server.client.wait(bystander.id).attempts == 1


def test_a_spell_of_402s_loses_none_of_200_jobs(shared):
    server, upstream = shared
    jobs = [submit(server, f"hold {number}") for number in range(200)]
    for _ in range(2):
        upstream.refusal = 402, {}
        upstream.release.set()
        until(lambda: "credit has run out" in waiting_for(server, jobs[-1]))
        upstream.release.clear()
        upstream.refusal = None
        until(lambda: server.workers() and upstream.in_flight == 4)
    upstream.release.set()
    ended = [server.client.wait(job.id) for job in jobs]
    assert {(job.output, job.attempts) for job in ended} == {(WHOLE, 1)}


def test_weights_that_change_in_a_restart_are_neither_spliced_nor_cached(shared, monkeypatch):
    server, upstream = shared
    assert [run(server, "first", temperature=0).cached for _ in range(2)] == [False, True]
    begun = held(server, "hold for the swap")
    upstream.kill()
    until(lambda: server.workers("failing"))
    again = submit(server, "first", temperature=0)
    monkeypatch.setitem(upstream.quirks, "mark", "#")
    upstream.release.set()
    upstream.start()
    begun, again = server.client.wait(begun.id), server.client.wait(again.id)
    assert (begun.error.code, begun.output) == ("cannot_continue", counting(FAULT_AT))
    assert not again.cached and again.output.startswith("#0 #1")
    monkeypatch.undo()
    upstream.kill()
    until(lambda: server.workers("failing"))


def test_other_weights_behind_an_idle_worker_end_the_caching_at_once(shared):
    server, upstream = shared
    assert [run(server, "swap", temperature=0).cached for _ in range(2)] == [False, True]
    upstream.quirks["weights"] = "others"
    assert not run(server, "swap", temperature=0).cached


def test_saved_ids_that_end_inside_a_character_are_not_continued_from(shared, monkeypatch):
    server, upstream = shared
    monkeypatch.setitem(upstream.quirks, "half", "\ufffd")
    run(server, "cut once by half")
    tokens = upstream.asked("by half")[1]["input_ids"]
    assert len(tokens) == len("<user>cut once by half" + counting(FAULT_AT))


def test_after_two_outages_innocent_jobs_soon_run_together_again(shared):
    server, upstream = shared
    jobs = [submit(server, f"hold {number}", **BOUND) for number in range(5)]
    for _ in range(2):
        until(
            lambda: upstream.in_flight == 4 and [w["running_jobs"] for w in server.workers()] == [5]
        )
        upstream.kill()
        until(lambda: server.workers("failing"))
        upstream.start()
    until(lambda: server.workers() and upstream.in_flight == 1)
    upstream.most_in_flight, upstream.pause = 0, 0.2
    upstream.release.set()
    assert [server.client.wait(job.id).attempts for job in jobs] == [1] * 5
    assert upstream.most_in_flight == 2


def test_a_job_that_keeps_killing_the_upstream_fails_alone(shared):
    server, upstream = shared
    killer, others = submit(server, "die"), [submit(server, max_tokens=50) for _ in range(3)]

    def has_ended():
        if not upstream.is_up and server.workers("failing"):
            upstream.start()
        return server.client.get(killer.id).status == "failed"

    until(has_ended)
    if not upstream.is_up:
        upstream.start()
    assert server.client.get(killer.id).attempts == 4
    ended = [server.client.wait(job.id) for job in others]
    assert [(job.output, job.attempts) for job in ended] == [(counting(50), 1)] * 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(shared, as_date):
    server, upstream = shared
    began = time.monotonic()
    upstream.refusal = (
        429,
        {"retry-after": formatdate(time.time() + 5, usegmt=True) if as_date else "4"},
    )
    job = submit(server)
    until(lambda: upstream.requests)
    until(lambda: "answered 429" in waiting_for(server, job))
    upstream.refusal = None
    job = server.client.wait(job.id)
    assert (job.output, job.attempts) == (WHOLE, 1)
    assert upstream.requests[1][0] - (began if as_date else upstream.requests[0][0]) > 3.5


def test_a_full_queue_inside_a_stream_and_a_job_that_is_always_refused_block_nobody(shared):
    server, _ = shared
    refused = submit(server, "status=429")
    job = run(server, "overflow")
    assert (job.output, job.attempts) == (WHOLE, 1)
    assert server.client.cancel(refused.id).attempts == 1


def test_a_refusal_or_a_broken_schema_fails_only_that_job(shared):
    server, _ = shared
    refused, invalid = run(server, "status=422"), run(server, "disobey", **BOUND)
    assert (refused.error.code, refused.attempts) == ("upstream_refused", 1)
    assert (invalid.error.code, invalid.output) == ("schema_violation", "")
    assert run(server, max_tokens=2, **BOUND).finish_reason == "length"


def test_the_key_appears_nowhere(shared):
    """This server repeats the key in each of its errors."""
    server, upstream = shared
    failed = [run(server, f"private status={status}") for status in (400, 500)]
    assert all("Bearer [key]" in job.error.message for job in failed)
    upstream.key = "another"
    job = submit(server)
    until(lambda: "SOLQ_UPSTREAM_API_KEY" in waiting_for(server, job))

    paths = ["/v1/jobs?limit=1000", "/v1/workers", "/v1/models", "/v1/stats", "/metrics", "/readyz"]
    shown = [server.http.get(path).text for path in paths]
    shown.append(server.http.post("/v1/process", json={"text": "a"}).text)
    for command in (["doctor"], ["generate", "a"], ["generate", "a", "--model", MODEL]):
        ran = run_solq(*command, **server.settings)
        assert ran.returncode == 1 and "SOLQ_UPSTREAM_API_KEY" in ran.stdout + ran.stderr
        shown += [ran.stdout, ran.stderr]
    with closing(sqlite3.connect(server.settings["data_dir"] / "solq.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = [repr(database.execute(f"SELECT * FROM {name}").fetchall()) for (name,) in tables]
    assert "Bearer [key]" in "".join(rows)
    assert not [text for text in (*shown, *rows, server.log) if KEY in text]
    assert not [line for line in server.log.splitlines() if "private status" in line]
    server.client.cancel(job.id)


def test_after_kill_9_a_job_continues_with_a_stop_string_across_the_gap(serve):
    upstream = ScriptedUpstream("vllm")
    server = serve(upstream)
    job = held(server)
    stopped = submit(server, "hold on", stop="2 3")
    until(lambda: server.client.get(stopped.id).output == counting(2))
    server.kill()
    upstream.release.set()
    assert server.start().client.wait(job.id).output == WHOLE
    assert server.client.wait(stopped.id).output == counting(2)
    assert sorted(body["max_tokens"] for body in upstream.asked("hold")) == [5, 6, 8, 8]


def test_a_hung_stream_is_the_jobs_fault_but_a_frozen_server_is_not(serve):
    upstream = ScriptedUpstream()
    server = serve(upstream, engine_hang_seconds=2)
    job = run(server, "hang once")
    assert (job.output, job.attempts) == (WHOLE, 2)
    upstream.is_frozen = True
    job = submit(server)
    until(lambda: "generating" in waiting_for(server, job))
    upstream.is_frozen = False
    job = server.client.wait(job.id)
    assert (job.output, job.attempts) == (WHOLE, 1)


def test_a_plain_openai_server_withholds_text_and_names_what_it_lacks(serve):
    quirks = {"cuts_to": 100, "ignores": ["response_format"], "refuses": "max_tokens", "prefix": ""}
    upstream = ScriptedUpstream("openai", **quirks)
    server = serve(upstream)
    (worker,) = until(server.workers)
    assert (worker["engine"], worker["resume"]) == ("openai", "restart")
    lacking = [
        {"top_k": 5},
        {"min_p": 0.1},
        {"min_tokens": 2},
        {"stop_token_ids": [1]},
        {"continue_final_message": True},
        {"add_generation_prompt": False},
        {"ignore_eos": True},
        {"return_token_ids": True},
        BOUND,
    ]
    for option in [*lacking, {"truncate": "oldest_turns"}, {"repetition_penalty": 1.1}]:
        with pytest.raises(APIError) as refusal:
            submit(server, **option)
        assert (refusal.value.code, [refusal.value.param]) == ("unsupported_feature", list(option))
    with pytest.raises(APIError, match="response_format"):
        server.client.request("POST", "/v1/summaries", json={"documents": [{"text": "a"}]} | BOUND)

    job = submit(server, "cut once")
    assert list(server.client.stream(job.id)) == [WHOLE]
    assert [body["max_completion_tokens"] for body in upstream.asked("cut")] == [8, 8]
    assert server.client.get(job.id).usage.prompt_tokens == len("<user>cut once")
    cut = run(server, "word " * 200)
    assert (cut.error.code, cut.output) == ("context_length_exceeded", "")


@pytest.mark.parametrize("model", [MODEL, None])
def test_jobs_are_accepted_and_wait_if_the_upstream_is_down_at_the_start(model, tmp_path):
    upstream = ScriptedUpstream("vllm")
    with Solq("serve", upstream=upstream.url, model=model, data_dir=tmp_path) as server:
        job = submit(server.ready("/healthz"))
        until(lambda: "does not answer" in waiting_for(server, job))
        with upstream:
            job = server.ready().client.wait(job.id)
            assert (job.model, job.output, job.attempts) == (MODEL, WHOLE, 1)
            assert [worker["model"] for worker in server.workers()] == [MODEL]


def test_a_map_runs_on_a_model_that_takes_no_temperature_and_a_rerun_is_not_probed(tmp_path):
    (tmp_path / "rows.csv").write_text("country\nFrance\n")
    with hosted.Gpt5() as api:
        settings = {"upstream": api.base_url, "model": api.model, "upstream_api_key": hosted.KEY}
        for prompt in ("Capital of {{country}}?", "Chief city of {{country}}?"):
            api.requests.clear()
            arguments = ["map", "rows.csv", "--prompt", prompt, "--json"]
            ran = run_solq(*arguments, cwd=tmp_path, data_dir=tmp_path / "data", **settings)
            assert "Paris." in ran.stdout, ran.stderr
        assert len(api.requests) == 2


def test_a_local_model_falls_back_on_an_upstream(scripted_cluster, script):
    with ScriptedUpstream("vllm") as upstream:
        api = scripted_cluster("api").ready()
        local = scripted_cluster("worker", lease_seconds=2)
        shared = {name: local.settings[name] for name in ("database_url", "redis_url")}
        with Solq("worker", upstream=upstream.url, lease_seconds=2, **shared):
            assert until(lambda: len(api.workers()) == 2)
            assert {worker["engine"] for worker in api.workers()} == {"builtin", "vllm"}
            assert run(api, fallback_model=MODEL).model == str(script)
            local.kill()
            job = run(api, fallback_model=MODEL)
            assert (job.model, job.output) == (MODEL, WHOLE)


def test_the_commands_need_no_server(tmp_path):
    (tmp_path / "note.txt").write_text("The ferry leaves at noon. It returns at six.")
    line = {"custom_id": "a", "url": "/v1/completions", "body": {"prompt": "a", "max_tokens": 8}}
    (tmp_path / "in.jsonl").write_text(json.dumps(line))
    with ScriptedUpstream("vllm") as upstream:

        def solq(*arguments):
            ran = run_solq(*arguments, "--upstream", upstream.url, cwd=tmp_path, data_dir=tmp_path)
            assert ran.returncode == 0, ran.stderr
            return ran.stdout

        assert solq("generate", "Hi", "--max-tokens", 8) == f"{WHOLE}\n"
        assert json.loads(solq("summarize", "note.txt", "--dry-run", "--json"))["tokens"] > 10
        assert (
            json.loads(solq("summarize", "note.txt", "--effort=high", "--json"))["model"] == MODEL
        )
        solq("batches", "run", "in.jsonl", "--out", "out.jsonl")
        assert WHOLE in (tmp_path / "out.jsonl").read_text()
        assert "vllm" in solq("doctor")
        assert "single" in solq("bench", "--workload", "single")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--upstream", "{url}"], "has several models. Pass --model with: a, b."),
        (["--upstream", "{url}", "--model", "c"], "has no model 'c'. Pass --model with: a, b."),
        (["--upstream", "{url}/wrong", "--model", "a"], "answered 404"),
        (["--upstream", "{url}", "--upstream-kind", "ollama"], "does not answer as ollama does"),
        (["--upstream", "localhost:8000"], "must look like http://"),
        (["--upstream", "http://me:secret@localhost"], "SOLQ_UPSTREAM_API_KEY"),
    ],
)
def test_a_wrong_upstream_ends_the_start_and_is_named(arguments, words, tmp_path):
    with ScriptedUpstream("vllm", models=["a", "b"]) as upstream:
        arguments = [each.format(url=upstream.url) for each in arguments]
        ran = run_solq("serve", *arguments, data_dir=tmp_path)
    assert ran.returncode == 1 and words in ran.stderr, ran.stderr
    assert "Traceback" not in ran.stderr and "secret" not in ran.stderr


def test_reasoning_is_kept_apart_and_continued_after_a_fault(shared):
    server, upstream = shared
    job = run(server, "ponder cut once", reasoning=True, stop="B", max_tokens=20)
    assert (job.reasoning, job.output, job.attempts) == ("A B", "0 1 ", 2)
    assert job.usage.reasoning_tokens == 4
    assert upstream.asked("ponder")[-1]["input_ids"][-3:] == [0, 1, 2]


def test_a_server_with_no_tools_can_only_be_made_to_call(shared):
    server, _ = shared
    with pytest.raises(APIError, match="cannot choose"):
        submit(server, tools=TOOLS)
    job = run(server, "cut once to call", tools=TOOLS, tool_choice="required")
    assert (job.output, job.finish_reason, job.attempts) == ("", "tool_calls", 2)
    assert [call["function"] for call in job.tool_calls] == [CALLED]
    assert (
        run(server, "disobey", tools=TOOLS, tool_choice="required").error.code == "schema_violation"
    )


def test_a_servers_own_calls_are_withheld_and_checked(serve):
    upstream = ScriptedUpstream("vllm", has_tools=True)
    server = serve(upstream)
    job = run(server, "cut once", tools=TOOLS)
    assert ([call["function"] for call in job.tool_calls], job.attempts) == ([CALLED], 2)
    assert run(server, "disobey", tools=TOOLS).error.code == "schema_violation"
    assert run(server, "short", tools=TOOLS, max_tokens=2).finish_reason == "length"
    result = {"role": "tool", "content": "Done", "tool_call_id": job.tool_calls[0]["id"]}
    calling = {"role": "assistant", "tool_calls": job.tool_calls}
    run(server, None, messages=[{"role": "user", "content": "Go"}, calling, result], tools=TOOLS)
    # This server's template drops earlier calls.
    assert upstream.asked('<tool_call>\n{"name": "f", "arguments": {"k": "v"}}')
    run(server, "sampled", min_tokens=2, stop_token_ids=[9])
    (sent,) = upstream.asked("sampled")
    assert (sent["min_tokens"], sent["stop_token_ids"]) == (2, [9])
