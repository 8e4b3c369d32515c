"""The asynchronous client."""

import json
import os
import time
import uuid
from collections.abc import AsyncGenerator
from typing import Any, Self, Unpack
from urllib.parse import quote

import httpx

from solq_client.errors import APIError, JobError, SolqError
from solq_client.retry import Retries, raise_for_refusal
from solq_client.types import Job, JobOptions, State

DEFAULT_URL = "http://127.0.0.1:8750"
_LONG_POLL_SECONDS = 30
_TIMEOUT = httpx.Timeout(connect=5, read=_LONG_POLL_SECONDS + 30, write=60, pool=None)


class AsyncClient:
    """Talks to a solq service, by default the one in `SOLQ_URL`, with the key in `SOLQ_API_KEY`.

    A call that meets a dropped connection, a 429 or a 503 is repeated for up to `retry_seconds`.
    That is safe, since every submission carries an idempotency key.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retry_seconds: float = 60
    ) -> None:
        url = url or os.environ.get("SOLQ_URL") or DEFAULT_URL
        api_key = (api_key or os.environ.get("SOLQ_API_KEY") or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise SolqError("An API key is plain ASCII. Check what was pasted.")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise SolqError(f"{url!r} is not a URL like {DEFAULT_URL}.")
        self._retry_seconds = retry_seconds
        self._http = httpx.AsyncClient(
            base_url=address,
            headers={"authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=_TIMEOUT,
            # There is no cap, because each waiting call holds a connection and would block others.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            # A proxy cannot reach this machine's loopback address, so none is used for it.
            trust_env=address.host not in ("127.0.0.1", "localhost", "::1"),
        )

    async def submit(
        self,
        text: str | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Returns as soon as the job is safely queued."""
        body = dict(options) if text is None else {"text": text, **options}
        answer = await self.request("POST", "/v1/jobs", json=body, idempotency_key=idempotency_key)
        return Job.model_validate(answer)

    async def get(self, job_id: str) -> Job:
        return Job.model_validate(await self.request("GET", _job_path(job_id)))

    async def wait(self, job_id: str, timeout: float | None = None) -> Job:
        """Returns the job once it has ended in any state, or raises `TimeoutError`."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            wait = max(0, min(_LONG_POLL_SECONDS, deadline - time.monotonic()))
            answer = await self.request("GET", _job_path(job_id), params={"wait": wait})
            job = Job.model_validate(answer)
            if job.status not in ("queued", "running"):
                return job
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"Job {job_id} is still {job.status}. It has not been cancelled."
                )

    async def generate(self, text: str | None = None, **options: Unpack[JobOptions]) -> Job:
        """Submits and waits. Raises `JobError` unless the job succeeds."""
        return _succeeded(await self.wait((await self.submit(text, **options)).id))

    async def stream(self, job_id: str) -> AsyncGenerator[str]:
        """Yields the output as it is written, with no gap or repeat across reconnects.

        Raises `JobError` at the end unless the job succeeded.
        """
        retries, cursor = Retries(self._http.base_url, self._retry_seconds), ""
        while True:
            try:
                path = f"{_job_path(job_id)}/events"
                async with self._http.stream("GET", path, params={"after": cursor}) as response:
                    await raise_for_refusal(response)
                    async for line in response.aiter_lines():
                        event = _parse_event(line)
                        retries.reset()
                        if event.get("type") == "delta":
                            cursor = event["cursor"]
                            yield event["text"]
                        elif event.get("type") == "done":
                            _succeeded(Job.model_validate(event["job"]))
                            return
                raise httpx.ReadError("the stream ended early")
            except (APIError, httpx.TransportError) as error:
                await retries.after(error)

    async def cancel(self, job_id: str) -> Job:
        return Job.model_validate(await self.request("POST", f"{_job_path(job_id)}/cancel"))

    async def delete(self, job_id: str) -> None:
        await self.request("DELETE", _job_path(job_id))

    async def jobs(self, status: State | None = None) -> AsyncGenerator[Job]:
        """Yields jobs, newest first, and fetches pages as they are needed."""
        page = {"has_more": True, "last_id": ""}
        while page["has_more"]:
            query = {"status": status or "", "after": page["last_id"], "limit": 100}
            page = answer = await self.request("GET", "/v1/jobs", params=query)
            for job in answer["data"]:
                yield Job.model_validate(job)

    async def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: dict[str, Any] | None = None,
        data: dict[str, str] | None = None,
        files: Any = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Calls any of solq's own routes, with retries. Returns its JSON, or else its bytes."""
        retries = Retries(self._http.base_url, self._retry_seconds)
        headers = {"idempotency-key": idempotency_key or uuid.uuid4().hex}
        content = None
        if json is not None:
            content, headers["content-type"] = _encode(json), "application/json"
        while True:
            try:
                response = await self._http.request(
                    method,
                    path,
                    content=content,
                    params=params,
                    data=data,
                    files=files,
                    headers=headers,
                )
                await raise_for_refusal(response)
            except (APIError, httpx.TransportError) as error:
                await retries.after(error)
            else:
                is_json = response.headers.get("content-type", "").startswith("application/json")
                return response.json() if is_json else response.content

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()


def _job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id or ' ', safe='', errors='replace')}"


def _encode(body: Any) -> bytes:
    """Encodes JSON as ASCII, because UTF-8 cannot encode half of a surrogate pair."""
    return json.dumps(body).encode()


def _parse_event(line: str) -> dict[str, Any]:
    if not line.startswith("data:"):
        return {}
    try:
        event: dict[str, Any] = json.loads(line.removeprefix("data:"))
    except ValueError:
        raise httpx.ReadError("the stream ended inside an event") from None
    if event["type"] == "error":
        raise APIError(event["status"], event["error"]["code"], event["error"]["message"])
    return event


def _succeeded(job: Job) -> Job:
    if job.status != "succeeded":
        raise JobError(job)
    return job
