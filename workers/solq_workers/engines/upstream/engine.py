"""The engine for `--upstream`. Each run has a thread, with one event loop for all its streams."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from solq.errors import SolqError
from solq.settings import Settings
from solq_workers.engines.base import Command, Event, Ready, StartFailed, Stopped
from solq_workers.engines.upstream.connection import Connection
from solq_workers.engines.upstream.discovery import Discovered, discover
from solq_workers.engines.upstream.dispatcher import Dispatcher, max_jobs
from solq_workers.engines.upstream.errors import BusyError, as_sentence

log = structlog.get_logger()


class UpstreamEngine:
    pid = None

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def start(self, report: Callable[[Event], None]) -> None:
        self._dispatcher: Dispatcher | None = None
        self._stopped_because = "the worker stopped"
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._serve(report))
        self._thread = threading.Thread(
            target=self._run, args=[report], name="upstream", daemon=True
        )
        self._thread.start()

    def send(self, commands: Sequence[Command]) -> None:
        if self._dispatcher:
            self._call_soon(self._dispatcher.obey, commands)

    def stop(self, cause: str) -> None:
        self._stopped_because = cause
        self._call_soon(self._task.cancel)

    def wait(self) -> None:
        self._thread.join()

    def _call_soon(self, function: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has closed, and `Stopped` is on its way.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _run(self, report: Callable[[Event], None]) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                stopped = runner.get_loop().run_until_complete(self._task)
            except asyncio.CancelledError:
                stopped = Stopped(self._stopped_because, is_outage=True)
            except Exception:
                log.exception("the upstream engine failed")
                stopped = Stopped("the worker's upstream engine failed")
        report(stopped)

    async def _serve(self, report: Callable[[Event], None]) -> Stopped:
        def report_failure(error: SolqError) -> None:
            report(StartFailed(as_sentence(error), may_pass=isinstance(error, BusyError)))

        async with Connection(self._settings) as connection:
            try:
                found = await discover(connection, self._settings, report_failure)
            except SolqError as error:
                report_failure(error)
                return _outage(error)
            self._dispatcher = Dispatcher(self._settings, found, report)
            report(_ready(found))
            return _outage(await self._dispatcher.run())


def _outage(error: SolqError) -> Stopped:
    retry_after = error.retry_after if isinstance(error, BusyError) else None
    return Stopped(str(error), is_outage=True, retry_after=retry_after)


def _ready(found: Discovered) -> Ready:
    upstream = found.upstream
    details = {
        "device": "upstream",
        "engine_version": found.facts.version,
        "max_batch": found.slots,
        "resume": "continue" if upstream.continues else "restart",
    }
    return Ready(upstream.card, max_jobs(found.slots), details=details)
