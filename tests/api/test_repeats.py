"""A refused or repeated request costs no tokens, and a repeat outlives a change of settings."""

import json
from concurrent.futures import ThreadPoolExecutor

IDLE = {"text": "plain", "model": "idle/model"}


def test_repeats_do_not_spend_the_token_limit(counting, new_key):
    with counting.http_as(new_key("repeats", tokens_per_minute=1000)) as http:

        def post(key, max_tokens):
            body = {"text": "plain", "max_tokens": max_tokens}
            return http.post("/v1/jobs", json=body, headers={"idempotency-key": key})

        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(lambda _: post("same", 60), range(40)))
        assert len({answer.json()["id"] for answer in answers}) == 1
        assert {post("same", 500).status_code for _ in range(3)} == {409}
        assert post("other", 850).status_code == 202
        assert post("third", 850).json()["error"]["code"] == "rate_limit_exceeded"
        assert post("same", 60).json()["id"] == answers[0].json()["id"]


def test_refusals_do_not_spend_the_token_limit(counting, new_key):
    with counting.http_as(new_key("refusals", tokens_per_minute=2000)) as http:
        too_many = {"prompt": ["a"] * 4, "n": 100, "max_tokens": 2}
        for _ in range(3):
            refused = http.post("/v1/completions", json=too_many)
            assert refused.json()["error"]["code"] == "too_many_jobs"
            assert http.post("/v1/process", json=IDLE | {"max_tokens": 1500}).status_code == 503
        accepted = http.post("/v1/jobs", json=IDLE | {"max_tokens": 1900})
        assert accepted.status_code == 202
        http.post(f"/v1/jobs/{accepted.json()['id']}/cancel")


def test_a_repeat_finds_its_work_after_the_settings_have_changed(scripted):
    settings = {"webhook_secret": "secret", "webhook_allow": "127.0.0.1"}
    server = scripted(other_models="idle/model", **settings).ready()
    line = {"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": {"prompt": "a"}}
    file = server.http.post(
        "/v1/files", files={"file": json.dumps(line)}, data={"purpose": "batch"}
    ).json()
    shared = {"model": "idle/model", "webhook_url": f"{server.url}/healthz"}
    bodies = {
        "/v1/jobs": {"text": "plain"},
        "/v1/responses": {"input": "plain", "background": True},
        "/v1/summaries": {"documents": [{"text": "A river runs."}]},
        "/v1/maps": {"prompt": "Say {{a}}", "rows": [{"a": "b"}]},
        "/v1/batches": {
            "input_file_id": file["id"],
            "endpoint": "/v1/completions",
            "completion_window": "24h",
        },
    }

    def post_all(key):
        return [
            server.http.post(path, json=body | shared, headers={"idempotency-key": key + path})
            for path, body in bodies.items()
        ]

    first = [answer.json()["id"] for answer in post_all("first")]
    server.kill()
    server.settings |= dict.fromkeys(["other_models", *settings])
    server.start().ready()
    assert [answer.json().get("id") for answer in post_all("first")] == first
    assert {answer.status_code for answer in post_all("new")} <= {400, 404}
