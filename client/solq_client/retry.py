"""Decides when the client retries, and which error it raises when it gives up."""

import asyncio
import random
import time

import httpx

from solq_client.errors import APIError, UnreachableError

_WORTH_RETRYING = (429, 502, 503, 504)


class Retries:
    """Gives up after `seconds` of failures in a row."""

    def __init__(self, url: httpx.URL, seconds: float) -> None:
        self._url, self._seconds = url, seconds
        self._failures = 0
        self._deadline = 0.0

    def reset(self) -> None:
        self._failures = 0

    async def after(self, error: APIError | httpx.TransportError) -> None:
        """Pauses before the next try, or raises."""
        if not self._failures:
            self._deadline = time.monotonic() + self._seconds
        self._failures += 1
        pause = min(2, 0.1 * 2.0 ** min(self._failures - 1, 30)) * random.uniform(0.5, 1)
        if isinstance(error, APIError):
            pause = max(pause, error.retry_after or 0)
            if error.status not in _WORTH_RETRYING or time.monotonic() + pause > self._deadline:
                raise error
        elif time.monotonic() + pause > self._deadline:
            address = self._url.copy_with(username=None, password=None)
            raise UnreachableError(
                f"solq does not answer at {address} ({str(error) or type(error).__name__}). "
                "Start it with `solq serve`, or check the URL."
            ) from error
        await asyncio.sleep(pause)


async def raise_for_refusal(response: httpx.Response) -> None:
    if response.is_success:
        return
    await response.aread()
    wait = response.headers.get("retry-after", "")
    retry_after = float(wait) if wait.isdecimal() else None
    try:
        error = response.json()["error"]
        details = error["code"], error["message"], error["param"]
    except (ValueError, KeyError, TypeError):  # A proxy or some other server answered.
        details = "http_error", f"The server answered {response.status_code}. Is it solq?", None
    raise APIError(response.status_code, *details, retry_after)
