"""Each mistake gets one shape of error, which names its cause."""

import json
import re

import pytest

HELLO = {"text": "Hello"}
CASES = {
    "no body": (b"", 400, "invalid_json", "not valid JSON"),
    "cut JSON": (b'{"text": "He', 400, "invalid_json", "line 1 column 10"),
    "not UTF-8": ('{"text": "café"}'.encode("cp1252"), 400, "invalid_json", "UTF-8"),
    "NaN": (b'{"text": "a", "top_p": NaN}', 400, "invalid_json", "NaN"),
    "endless nesting": (b"[" * 100_000, 400, "invalid_json", "nested"),
    "null": (b"null", 400, "invalid_request", "Invalid request"),
    "a list": ([], 400, "invalid_request", "dictionary"),
    "no input": ({}, 400, "invalid_request", "exactly one"),
    "two inputs": (HELLO | {"prompt": "a"}, 400, "invalid_request", "exactly one"),
    "blank text": ({"text": " \n"}, 400, "invalid_request", "`text` is empty"),
    "empty prompt": ({"prompt": ""}, 400, "invalid_request", "`prompt` is empty"),
    "no messages": ({"messages": []}, 400, "invalid_request", "`messages` is empty"),
    "a role": ({"messages": [{"role": "x", "content": "a"}]}, 400, "invalid_request", "0.role"),
    "a typo": (HELLO | {"max_token": 5}, 400, "invalid_request", "`max_token`: unknown field"),
    "out of range": (HELLO | {"temperature": 3}, 400, "invalid_request", "less than or equal to 2"),
    "zero tokens": (HELLO | {"max_tokens": 0}, 400, "invalid_request", "max_tokens"),
    "a huge seed": (HELLO | {"seed": 2**64}, 400, "invalid_request", "seed"),
    "an empty stop": (HELLO | {"stop": [""]}, 400, "invalid_request", "stop"),
    "a token id": ({"prompt": [5, 99_999]}, 400, "invalid_token_id", "99999"),
    "a long prompt": ({"prompt": [5] * 3000}, 400, "context_length_exceeded", "3000 .* 2048"),
    "megabytes": ({"text": "word " * 10**6}, 400, "context_length_exceeded", "at least .* 2048"),
    "a long answer": (HELLO | {"max_tokens": 4000}, 400, "context_length_exceeded", "4000"),
    "a model": (HELLO | {"model": "gpt-9"}, 404, "model_not_found", "gpt-9.* models are"),
    "a fallback": (HELLO | {"fallback_model": "gpt-9"}, 404, "model_not_found", "gpt-9"),
    "over the limit": (b" " * (33 << 20), 413, "body_too_large", "32 MB"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_bad_job_is_refused_with_its_cause(service, case):
    body, status, code, cause = CASES[case]
    content = body if isinstance(body, bytes) else json.dumps(body)
    answer = service.http.post("/v1/jobs", content=content)
    error = answer.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    assert (answer.status_code, error["code"]) == (status, code)
    assert re.search(cause, error["message"])


def test_a_body_of_unstated_length_is_limited_too(service):
    pieces = (b" " * (1 << 20) for _ in range(33))
    assert service.http.post("/v1/jobs", content=pieces).status_code == 413


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it_is_read(service, encoding):
    body = '{"text": "café", "max_tokens": 1}\r\n'.encode(encoding)
    headers = {"content-type": "application/x-www-form-urlencoded"}  # curl's default
    assert service.http.post("/v1/process", content=body, headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("method", "path", "status", "param"),
    [
        ("GET", "/v1/jobs?limit=0", 400, "limit"),
        ("GET", "/v1/jobs?status=done", 400, "status"),
        ("GET", "/v1/jobs/job_1?wait=61", 400, "wait"),
        ("GET", "/v1/jobs/job_1?wait=nan", 400, "wait"),
        ("GET", "/v1/jobs/job_1?wait=5", 404, None),
        ("GET", "/v2/jobs", 404, None),
        ("PUT", "/v1/jobs", 405, None),
    ],
)
def test_a_bad_address_is_refused_in_the_same_shape(service, method, path, status, param):
    answer = service.http.request(method, path)
    assert (answer.status_code, answer.json()["error"]["param"]) == (status, param)
