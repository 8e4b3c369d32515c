"""Keeps an engine running: replaces a dead or hung one, and is the model's circuit breaker."""

import time
from collections.abc import Callable

import structlog

from solq.jobs.lifecycle import backoff_seconds
from solq.settings import Settings
from solq_engine.protocol import Command, EngineConfig, Progress, Ready, StartFailed
from solq_workers.engines.local import EngineEvent, EngineProcess

log = structlog.get_logger()

_LONGEST_GAP_SECONDS = 2
_SLOWEST_RELOAD = 5  # times the first load


def engine_config(settings: Settings) -> EngineConfig:
    return EngineConfig(
        model=settings.model,
        device=settings.device,
        precision=settings.precision,
        kernels=settings.kernels,
        speculation=settings.speculation,
        threads=settings.threads,
        max_batch=settings.max_batch,
        max_context=settings.max_context,
        kv_cache_mb=settings.kv_cache_mb,
    )


class Supervisor:
    """Belongs to the runner's thread, which passes every engine event to `observe`."""

    def __init__(self, settings: Settings, report: Callable[[EngineEvent], None]) -> None:
        self._settings = settings
        self._report = report
        self.process: EngineProcess | None = None
        self.ready: Ready | None = None
        self.last_error: str | None = None
        self.cannot_start = False
        self._crashes_in_a_row = 0
        self._restart_at = 0.0
        self._first_load_seconds = self._silent_seconds = 0.0
        self._made_at = self._checked_at = time.monotonic()

    @property
    def breaker_is_open(self) -> bool:
        """One bad job causes up to `max_attempts` crashes; more point at the engine itself.

        Each restart that gets as far as `Ready` is a trial, which one finished job passes.
        """
        keeps_crashing = self._crashes_in_a_row > self._settings.max_attempts
        return self.ready is None and (self.cannot_start or keeps_crashing)

    def check(self, has_work: bool) -> None:
        now, patience = time.monotonic(), self._settings.engine_hang_seconds
        # In a longer gap between checks, it was this process that slept.
        self._silent_seconds += min(now - self._checked_at, _LONGEST_GAP_SECONDS)
        self._checked_at = now
        if self.process is None:
            if now >= self._restart_at:
                self.process = EngineProcess(engine_config(self._settings), self._report)
                self._silent_seconds = 0
            return
        # The first start may have a download in it, so only a later one can be overdue.
        if self.ready is None and self._first_load_seconds:
            patience += _SLOWEST_RELOAD * self._first_load_seconds
        elif not has_work:
            self._silent_seconds = 0
        if self._silent_seconds > patience:
            self.process.kill(f"the engine hung for {patience:.0f} s")

    def observe(self, event: EngineEvent) -> None:
        now = self._checked_at = time.monotonic()
        self._silent_seconds = 0
        if isinstance(event, Progress):
            if any(output.finish_reason for output in event.outputs):
                self._crashes_in_a_row = 0
        elif isinstance(event, Ready):
            self.ready, self.cannot_start = event, False
            self._first_load_seconds = self._first_load_seconds or now - self._made_at
        elif isinstance(event, StartFailed):
            self.last_error, self.cannot_start = event.message, True
        else:
            if self.ready or not self.cannot_start:
                self.last_error = event.cause
                log.error("engine stopped", cause=event.cause)
            self.cannot_start = self.ready is None
            self.process = self.ready = None
            self._crashes_in_a_row += 1
            self._restart_at = now + backoff_seconds(self._crashes_in_a_row, first=0.1)

    def send(self, commands: list[Command]) -> None:
        if self.process:
            self.process.send(commands)

    def stop(self) -> None:
        if self.process:
            self.process.kill("the worker stopped")
            self.process.wait()
