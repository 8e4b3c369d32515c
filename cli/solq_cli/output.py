"""What the commands print: data on stdout, and progress on stderr."""

import contextlib
import io
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column, Table
from rich.text import Text

from solq.errors import SolqError
from solq.json_text import Json

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED_WIDTH = 1000

_SECONDS_BETWEEN_LOG_LINES = 10
_MOST_LISTED = 10

Thing = TypeVar("Thing")


def plain(text: str) -> str:
    """Keeps text from steering the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def clipped(text: str, longest: int) -> str:
    return text[:longest] + "…" * (len(text) > longest)


@contextlib.contextmanager
def writing(place: object) -> Iterator[None]:
    """Names the place in a failure to write, since the system's error for a full disk does not."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise SolqError(f"Cannot write {place}: {cause}.") from None


def prepare_stdout() -> None:
    """Files and pipes get UTF-8, whatever the locale. A terminal gets escapes for what it lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def print_text(pieces: Iterable[str]) -> None:
    with writing("to stdout"):
        sys.stdout.writelines(pieces)
        sys.stdout.flush()


def print_json(value: Any) -> None:
    """JSON leaves some control characters as they are, so a terminal gets only ASCII."""
    print_text([json.dumps(value, ensure_ascii=sys.stdout.isatty()), "\n"])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wraps or cuts a cell, since ids are there to be copied."""
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else " ".join(plain(str(cell)).split()) for cell in row))
    with writing("to stdout"):
        Console(markup=False, emoji=False, highlight=False, width=_UNWRAPPED_WIDTH).print(table)


def local_time(moment: float | None) -> str | None:
    return None if moment is None else f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"


class ProgressDisplay:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._logged_at, self._logged_step = time.monotonic(), ""
        self._retry_said_at = -math.inf
        self.notes: list[str] = []

    def say(self, line: str) -> None:
        self._console.print(plain(line), soft_wrap=True)

    def say_some(self, lines: Iterable[str], most: int = _MOST_LISTED) -> None:
        """The first few, and a count of the rest."""
        rest = iter(lines)
        for line in islice(rest, most):
            self.say(line)
        if more := sum(1 for _ in rest):
            self.say(f"... and {more:,} more.")

    def note(self, notes: Iterable[str], *, every: bool = True) -> None:
        """Says what was left out of an input, or guessed, and keeps that in `notes`."""
        new = [*notes]
        self.notes += new
        self.say_some(new, len(new) if every else _MOST_LISTED)

    def say_retry(self, error: SolqError) -> None:
        """Says why a call is repeated: at once, and then now and again."""
        if time.monotonic() - self._retry_said_at > _SECONDS_BETWEEN_LOG_LINES:
            self._retry_said_at = time.monotonic()
            self.say(f"{error} Still trying.")

    @contextlib.contextmanager
    def waiting(self) -> Iterator[Callable[[str | None], None]]:
        """Yields the function that shows a `waiting_for`, such as a model's download."""

        def show(reason: str | None) -> None:
            if reason:
                status.update(Text(plain(f"Waiting for {reason}")))
                self._log(f"Waiting for {reason}", reason)

        with self._console.status("Waiting for the service") as status:
            yield show

    def track(self, title: str, things: Collection[Thing]) -> Iterator[Thing]:
        with self._bar() as bar:
            task = bar.add_task(title, total=len(things), note="")
            for thing in things:
                yield thing
                bar.advance(task)

    @contextlib.contextmanager
    def following(self, title: str) -> Iterator[Callable[[int, int, str], None]]:
        """Yields the function that shows how many are done, of how many, and a note."""
        self._logged_at = time.monotonic()

        def show(done: int, total: int, note: str) -> None:
            bar.update(task, completed=done, total=total or None, note=plain(note))
            count = f"{done}/{total}" if total else done
            self._log(f"{count} {note}", note if note.startswith("waiting for") else "")

        with self._bar() as bar:
            task = bar.add_task(title, total=None, note="")
            yield show

    def _log(self, line: str, reason: str) -> None:
        """Off a terminal. A new reason to wait is said at once, but not each figure after it."""
        step = reason.partition(":")[0]
        is_due = time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LOG_LINES
        if not self._console.is_terminal and (is_due or step not in ("", self._logged_step)):
            self._logged_at, self._logged_step = time.monotonic(), step
            self.say(line)

    def _bar(self) -> Progress:
        return Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TextColumn("{task.fields[note]}", markup=False, table_column=Column(overflow="fold")),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"


def batch_note(batch: Json, state: str) -> str:
    """What holds the batch up, or else `state` and the time left."""
    if batch["paused"]:
        return f"paused; continue with `solq batches resume {batch['id']}`"
    if batch["waiting_for"]:
        return f"waiting for {batch['waiting_for']}"
    eta = batch["eta_seconds"]
    return state if eta is None else f"{state}, ETA {duration(eta)}"
