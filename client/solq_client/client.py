"""The blocking client, which runs `AsyncClient` on an event loop of its own."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, Coroutine, Iterator
from typing import Any, Self, TypeVar, Unpack

from solq_client.aio import AsyncClient
from solq_client.errors import SolqError
from solq_client.types import Job, JobOptions, State

Result = TypeVar("Result")


class Client:
    """Has the methods of `AsyncClient`, which describes them. Threads may share one."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retry_seconds: float = 60
    ) -> None:
        self._client = AsyncClient(url, api_key, retry_seconds=retry_seconds)
        self._loop = loop = asyncio.new_event_loop()
        threading.Thread(target=_serve, args=[loop, self._client], daemon=True).start()
        self._stop = weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)

    def submit(
        self,
        text: str | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        return self._run(self._client.submit(text, idempotency_key=idempotency_key, **options))

    def get(self, job_id: str) -> Job:
        return self._run(self._client.get(job_id))

    def wait(self, job_id: str, timeout: float | None = None) -> Job:
        return self._run(self._client.wait(job_id, timeout))

    def generate(self, text: str | None = None, **options: Unpack[JobOptions]) -> Job:
        return self._run(self._client.generate(text, **options))

    def stream(self, job_id: str) -> Iterator[str]:
        return self._iterate(self._client.stream(job_id))

    def cancel(self, job_id: str) -> Job:
        return self._run(self._client.cancel(job_id))

    def delete(self, job_id: str) -> None:
        self._run(self._client.delete(job_id))

    def jobs(self, status: State | None = None) -> Iterator[Job]:
        return self._iterate(self._client.jobs(status))

    def request(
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
        return self._run(
            self._client.request(
                method,
                path,
                json=json,
                params=params,
                data=data,
                files=files,
                idempotency_key=idempotency_key,
            )
        )

    def close(self) -> None:
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        if not self._stop.alive:
            work.close()
            raise SolqError("This client has been closed.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # This stops the call after Ctrl-C.

    def _iterate(self, source: AsyncGenerator[Result]) -> Iterator[Result]:
        """Iterates over `source` on the loop, which closes it if the caller stops early."""

        async def advance() -> Result | None:
            return await anext(source, None)

        while (item := self._run(advance())) is not None:
            yield item


def _serve(loop: asyncio.AbstractEventLoop, client: AsyncClient) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(client.close())
