"""When a worker's jobs are saved. Each save takes CPU time from the engine."""

from collections.abc import Collection

from solq_workers.engines.base import Pace
from solq_workers.jobs.active_job import ActiveJob

_WATCHED_SECONDS = 0.05
_UNWATCHED_SECONDS = 1.0
_SECONDS_PER_WATCHED_JOB = 0.004
_LONGEST_WATCHED_SECONDS = 0.25
WATCHED_PACE = Pace(_WATCHED_SECONDS / 2)
UNWATCHED_PACE = Pace(_UNWATCHED_SECONDS / 4)
# Each save of a batch's results brings a claim and a chore, so the results are gathered. Their
# slots stand empty meanwhile, which bounds how many may wait.
_GATHER_SECONDS = 0.5
_MOST_GATHERED_SHARE = 0.25


class SaveSchedule:
    """Times are readings of the monotonic clock."""

    def __init__(self) -> None:
        self.gathers_results = False  # It pays only where the engine needs the worker's cores.
        self._tokens_saved_at = {True: 0.0, False: 0.0}  # by `is_watched`
        self._results_saved_at = 0.0

    def seconds_until_due(self, jobs: Collection[ActiveJob], now: float) -> float:
        return min(self._due_times(jobs).values(), default=now + _UNWATCHED_SECONDS) - now

    def due(self, jobs: Collection[ActiveJob], now: float) -> list[ActiveJob]:
        return [job for job, due_at in self._due_times(jobs).items() if due_at <= now]

    def note_saved(
        self, saved: Collection[ActiveJob], jobs: Collection[ActiveJob], began: float
    ) -> None:
        """`jobs` are all that were held when the save began."""
        for is_watched, due_at in self._tokens_due_at(jobs).items():
            if due_at <= began and any(job.is_watched == is_watched for job in saved):
                self._tokens_saved_at[is_watched] = began
        if any(job.outcome for job in saved):
            self._results_saved_at = began

    def _due_times(self, jobs: Collection[ActiveJob]) -> dict[ActiveJob, float]:
        """For each job that has something to save."""
        tokens_due_at = self._tokens_due_at(jobs)
        ended = sum(job.outcome is not None for job in jobs)
        gathers = self.gathers_results and ended < _MOST_GATHERED_SHARE * len(jobs)
        times = {}
        for job in jobs:
            if job.has_unsaved:
                times[job] = tokens_due_at[job.is_watched]
            if gathers and job.outcome and job.record.batch_id:
                times[job] = min(times[job], self._results_saved_at + _GATHER_SECONDS)
            elif job.is_urgent:
                times[job] = 0
        return times

    def _tokens_due_at(self, jobs: Collection[ActiveJob]) -> dict[bool, float]:
        watched = sum(job.is_watched for job in jobs) * _SECONDS_PER_WATCHED_JOB
        pause = min(max(_WATCHED_SECONDS, watched), _LONGEST_WATCHED_SECONDS)
        saved_at = self._tokens_saved_at
        return {True: saved_at[True] + pause, False: saved_at[False] + _UNWATCHED_SECONDS}
