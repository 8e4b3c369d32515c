"""Runs jobs on an upstream that is ready, and decides who is to blame when one of them fails."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

import structlog

from solq.settings import Settings
from solq_workers.engines.base import (
    Abort,
    Command,
    Event,
    Generate,
    Interruption,
    Progress,
    Throttled,
    Update,
)
from solq_workers.engines.upstream.discovery import Discovered
from solq_workers.engines.upstream.errors import (
    BrokenError,
    BusyError,
    OutageError,
    RefusedError,
    UpstreamError,
    as_sentence,
)
from solq_workers.engines.upstream.probes import check_health
from solq_workers.engines.upstream.servers.base import Saved
from solq_workers.engines.upstream.slots import Slots

log = structlog.get_logger()

_LONGEST_TICK_SECONDS = 0.25
_LONGEST_CHECK_SECONDS = 30
_WATCH_SECONDS = 3


def max_jobs(slots: int) -> int:
    """More than the slots: a worker gives bulk jobs only seven eighths, and they must fill them.

    The few that wait here take a slot as soon as it is free, with no trip to the database.
    """
    return slots + slots // 7 + 1


@dataclass(eq=False)
class _Job:
    command: Generate
    task: asyncio.Task[None] = field(init=False)
    has_slot: bool = False
    has_begun: bool = False  # Its stream has sent something.
    has_output: bool = False
    heard_at: float = 0
    timeout: asyncio.Timeout | None = None  # set while it waits for the upstream


class Dispatcher:
    def __init__(
        self, settings: Settings, found: Discovered, report: Callable[[Event], None]
    ) -> None:
        self._settings, self._found, self._report = settings, found, report
        self._slots = Slots(found.slots)
        self._jobs: dict[str, _Job] = {}
        self._updates: dict[str, Update] = {}
        self._pace = _LONGEST_TICK_SECONDS
        self._due = asyncio.Event()
        self._heard_at = 0.0
        self._outage: UpstreamError | None = None
        self._check: asyncio.Task[UpstreamError | None] | None = None
        self._busy_because: str | None = None
        self._throttle = Throttled(max_jobs(found.slots), None)

    def obey(self, commands: Sequence[Command]) -> None:
        for command in commands:
            if isinstance(command, Generate):
                job = self._jobs[command.id] = _Job(command)
                job.task = asyncio.create_task(self._run_job(job))
            elif isinstance(command, Abort):
                self._updates.pop(command.id, None)
                if dropped := self._jobs.pop(command.id, None):
                    dropped.task.cancel()
            else:
                self._pace = min(command.seconds, _LONGEST_TICK_SECONDS)

    async def run(self) -> UpstreamError:
        """Reports progress until there is an outage, and returns that."""
        loop = asyncio.get_running_loop()
        self._watch = asyncio.create_task(self._watch_while_idle())
        try:
            while not self._outage:
                tick = loop.call_later(
                    self._pace if self._jobs else _LONGEST_TICK_SECONDS, self._due.set
                )
                await self._due.wait()
                tick.cancel()
                self._due.clear()
                self._slots.admit()
                self._end_hung_streams()
                self._report_throttle()
                if self._jobs or self._updates:
                    self._report_progress()
            return self._outage
        finally:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _watch_while_idle(self) -> None:
        """With no stream to break, only this shows that the server died or has other weights."""
        while not self._outage:
            await asyncio.sleep(_WATCH_SECONDS)
            if not self._jobs:
                outage = await self._found.look_again()
                self._outage = self._outage or (None if self._jobs else outage)
        self._due.set()

    async def _run_job(self, job: _Job) -> None:
        job_id = job.command.id
        await self._slots.acquire(job.command.job.priority)
        try:
            job.has_slot = True
            await self._stream(job)
            self._slots.grow()
        except UpstreamError as error:
            # The slot is kept meanwhile, so that the health check finds the upstream with room.
            self._add(await self._judge(job_id, error), is_urgent=True)
        except Exception:
            log.exception("cannot run job", job_id=job.command.job.id)
            message = "The job could not be run, through a fault in solq. See the worker's log."
            self._add(Update(job_id, error=("internal_error", message)), is_urgent=True)
        finally:
            self._slots.release()
        self._jobs.pop(job_id, None)

    async def _stream(self, job: _Job) -> None:
        command, record = job.command, job.command.job
        saved = Saved(record.raw_output, record.completion_tokens, record.output_token_ids)
        updates = self._found.upstream.generate(command.id, command.request, record.seed, saved)
        job.heard_at = time.monotonic()
        try:
            async with asyncio.timeout(None) as job.timeout, aclosing(updates):
                async for update in updates:
                    job.heard_at = self._heard_at = time.monotonic()
                    if not job.has_begun:
                        job.has_begun = True
                        self._busy_because = self._busy_because if self._slots.is_paused else None
                    if update:
                        self._add(update, not job.has_output or bool(update.finish_reason))
                        job.has_output = True
        except TimeoutError:
            silence = time.monotonic() - job.heard_at
            raise BrokenError(f"the upstream's stream hung for {silence:.0f} s") from None
        finally:
            job.timeout = None

    async def _judge(self, job_id: str, error: UpstreamError) -> Update:
        """What becomes of the job. After an outage this does not return: all the jobs go back."""
        if isinstance(error, RefusedError):
            return Update(job_id, error=(error.code, as_sentence(error)))
        outage = await self._check_health() if isinstance(error, BrokenError) else error
        if outage is None:
            log.warning("a job broke a healthy upstream", job_id=job_id, cause=str(error))
            return Update(job_id, interruption=Interruption(error.in_full, is_jobs_fault=True))
        if isinstance(outage, BusyError):
            self._back_off(outage)
            refusal = Interruption(str(outage), was_refused=True, pause=self._slots.pause_left)
            return Update(job_id, interruption=refusal)
        self._outage = self._outage or outage
        self._due.set()
        return await asyncio.Future()  # The slot is kept, so that no other job starts meanwhile.

    def _back_off(self, error: BusyError) -> None:
        self._slots.shrink(error.retry_after)
        self._busy_because = f"the upstream to take more requests: {error}"
        # The queue decides better who goes next, and another worker may have room for them.
        for job in [job for job in self._jobs.values() if not job.has_slot]:
            del self._jobs[job.command.id]
            job.task.cancel()
            self._add(
                Update(job.command.id, interruption=Interruption("it had not started")),
                is_urgent=True,
            )

    async def _check_health(self) -> UpstreamError | None:
        """The outage, if there is one. Streams that break together share one check."""
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._generate_something())
        return await asyncio.shield(self._check)

    async def _generate_something(self) -> UpstreamError | None:
        began = time.monotonic()
        try:
            async with asyncio.timeout(
                min(self._settings.engine_hang_seconds, _LONGEST_CHECK_SECONDS)
            ):
                await check_health(self._found.upstream)
        except UpstreamError as error:
            return error
        except TimeoutError:
            if self._heard_at > began:  # Other streams go on, so the check only stood in line.
                return BusyError("the upstream has more requests than it runs at once")
            return OutageError("the upstream has stopped generating")
        return None

    def _end_hung_streams(self) -> None:
        """Before its first event a request may be in the upstream's own queue, so it gets longer.

        That holds only while the upstream shows, on other streams, that it is working.
        """
        now, settings = time.monotonic(), self._settings
        for job in self._jobs.values():
            heard_at = job.heard_at
            if not job.has_begun and now - heard_at < settings.first_token_seconds:
                heard_at = max(heard_at, self._heard_at)
            if job.timeout and now - heard_at > settings.engine_hang_seconds:
                job.timeout.reschedule(0)
                job.timeout = None

    def _add(self, update: Update, is_urgent: bool) -> None:
        if earlier := self._updates.get(update.id):
            earlier.extend(update)
        else:
            self._updates[update.id] = update
        if is_urgent:
            self._due.set()

    def _report_throttle(self) -> None:
        slots = self._slots
        throttle = Throttled(0 if slots.is_paused else max_jobs(slots.limit), self._busy_because)
        if throttle != self._throttle:
            self._throttle = throttle
            self._report(throttle)

    def _report_progress(self) -> None:
        updates, self._updates = list(self._updates.values()), {}
        read = (
            (update.prompt_tokens or 0) - update.cached_tokens
            for update in updates
            if update.finish_reason
        )
        computed = sum(read) + sum(update.tokens for update in updates)
        self._report(Progress(updates, counts={"computed_tokens": computed}))
