"""The chore that checks a batch's input file, then queues its lines. It resumes where it was."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import islice

from solq.api_errors import APIError, not_found
from solq.batches.records import BatchRecord, NewItem
from solq.chores import FILL_BATCH, Chore
from solq.errors import FileDeletedError
from solq.openai.batch_file import Line, Problem, read_lines
from solq.openai.batch_lines import Planner
from solq.store import chores, files, fleet
from solq.store.batches import control as batch_control
from solq.store.batches import create as create_batches
from solq.store.batches import items
from solq.store.batches import progress as batch_progress
from solq.store.db.database import Transaction
from solq.store.jobs import backlog
from solq_workers.chores.runner import ChoreContext, ChoreKind, why_given_up


class _OvertakenError(Exception):
    """The batch was cancelled, the chore went to another worker, or this one is stopping."""


def _fill(context: ChoreContext, held: Sequence[Chore]) -> None:
    (chore,) = held
    with suppress(_OvertakenError):
        with _locked(context, chore) as (tx, batch):
            planner = Planner(context.settings, batch, fleet.current(tx).models)
        try:
            # Lines are queued only from a file that has passed.
            problems = [] if batch.total else _check(context, chore, planner, batch.owner)
            if not problems:
                _queue(context, chore, planner)
        except FileDeletedError as deleted:
            error = not_found("file", deleted.file_id)
            problems = [Problem(error.code, error.message)]
        _finish(context, chore, problems)


def _give_up(context: ChoreContext, held: Sequence[Chore]) -> None:
    message = why_given_up("file")
    with suppress(_OvertakenError):
        _finish(context, held[0], [Problem("worker_failed", message)])


def _check(context: ChoreContext, chore: Chore, planner: Planner, owner: str) -> list[Problem]:
    """Returns the problems that make the whole file fail.

    A line with a bad body fails alone later, unless no line at all names a known model.
    """
    problems: list[Problem] = []
    unknown_model: Problem | None = None
    jobs: Counter[str] = Counter()  # by model
    for entry in _entries(context, planner.batch):
        if isinstance(entry, Problem):
            problems.append(entry)
            continue
        try:
            jobs.update(map(planner.model_of, planner.requests(entry.body)))
        except APIError as error:
            if error.code == "model_not_found" and not unknown_model:
                message = f"Line {entry.number}: {error.message}"
                unknown_model = Problem(error.code, message, entry.number, f"body.{error.param}")
    if problems:
        return problems
    if not jobs:
        return [unknown_model] if unknown_model else []
    with context.database.read() as tx:
        limit = context.settings.max_queued
        room = limit - backlog.depth(tx, owner, limit)
    if jobs.total() > room:
        message = (
            f"This is {jobs.total()} jobs, but a key may queue {limit} (SOLQ_MAX_QUEUED) and has "
            f"room for {room}. Split the file, or try again later."
        )
        return [Problem("queue_full", message)]
    with _locked(context, chore) as (tx, batch):
        batch.model = jobs.most_common(1)[0][0]
        batch_progress.save(tx, batch)
    return []


def _queue(context: ChoreContext, chore: Chore, planner: Planner) -> None:
    def weighed(line: Line) -> tuple[NewItem, int, int]:
        try:
            jobs = planner.jobs(line.body)
        except APIError:
            jobs = []  # Its start chore meets the same error, and makes that its result.
        item = NewItem(line.number, {"custom_id": line.custom_id, "body": line.body}, jobs)
        rows = len(jobs) or 1
        return item, rows, rows * line.size

    lines = (entry for entry in _entries(context, planner.batch) if isinstance(entry, Line))
    for piece in create_batches.transaction_sized(
        map(weighed, islice(lines, planner.batch.total, None))
    ):
        with _locked(context, chore) as (tx, batch):
            items.add(tx, batch, piece)
            batch_progress.save(tx, batch)


def _finish(context: ChoreContext, chore: Chore, problems: Sequence[Problem]) -> None:
    errors = [asdict(problem) for problem in problems]
    with _locked(context, chore) as (tx, batch):
        if not errors:
            batch_control.activate(tx, batch)
        elif batch.total:  # The lines that were already queued have to be stopped.
            batch.errors = errors
            batch_control.cancel(tx, batch)
        else:
            batch_control.fail(tx, batch, errors)
        chores.complete_if_held(tx, [chore])


def _entries(context: ChoreContext, batch: BatchRecord) -> Iterator[Line | Problem]:
    with context.database.read() as tx:
        file = files.get(tx, batch.spec["input_file_id"])
    if file is None:
        raise FileDeletedError(batch.spec["input_file_id"])
    for entry in read_lines(files.read_parts(context.database, file), batch.endpoint):
        if context.stopping.is_set():
            raise _OvertakenError
        yield entry


@contextmanager
def _locked(context: ChoreContext, chore: Chore) -> Iterator[tuple[Transaction, BatchRecord]]:
    with context.database.write() as tx:
        batch = batch_progress.lock(tx, [chore.subject_id]).get(chore.subject_id)
        if batch and batch.status == "validating" and chores.is_held(tx, chore):
            yield tx, batch
            return
        chores.complete_if_held(tx, [chore])
    raise _OvertakenError


# There are two threads, so that a small file does not wait for a large one.
KINDS = [ChoreKind(FILL_BATCH, _fill, _give_up, threads=2)]
