"""Progress on stderr: a bar on a terminal, and now and then a line in a log."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from solq.documents.flags import is_foreign_to
from solq_cli.printing import plain

_SECONDS_BETWEEN_LOG_LINES = 10

T = TypeVar("T")


class Display:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._warned_of_script = False

    def say(self, line: str) -> None:
        self._console.print(plain(line), soft_wrap=True)

    def check_script(self, model: str, document_id: str, text: str) -> None:
        if not self._warned_of_script and is_foreign_to(model, text):
            self.warn_of_script(document_id)

    def warn_of_script(self, document_id: str) -> None:
        if not self._warned_of_script:
            self._warned_of_script = True
            self.say(
                f"Warning: {document_id} is not in the Latin script, and this model knows English "
                "only. Try one that knows the language: --model Qwen/Qwen2.5-1.5B-Instruct."
            )

    def track(self, title: str, things: Collection[T]) -> Iterator[T]:
        with self._bar() as bar:
            task = bar.add_task(title, total=len(things), note="")
            for thing in things:
                yield thing
                bar.advance(task)

    @contextlib.contextmanager
    def summarizing(self, total: int) -> Iterator[Callable[[int, float, dict[str, Any]], None]]:
        logged_at = time.monotonic()

        def show(done: int, tokens_per_second: float, batch: dict[str, Any]) -> None:
            nonlocal logged_at
            note = _note(tokens_per_second, batch)
            bar.update(task, completed=done, note=plain(note))
            if bar.disable and time.monotonic() - logged_at > _SECONDS_BETWEEN_LOG_LINES:
                logged_at = time.monotonic()
                self.say(f"{done}/{total} {note}")

        with self._bar() as bar:
            task = bar.add_task("Summarizing", total=total, note="")
            yield show

    def _bar(self) -> Progress:
        return Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TextColumn("{task.fields[note]}", markup=False),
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


def _note(tokens_per_second: float, batch: dict[str, Any]) -> str:
    if batch["paused"]:
        return f"paused; continue with `solq batches resume {batch['id']}`"
    if batch["waiting_for"]:
        return f"waiting for {batch['waiting_for']}"
    if not tokens_per_second:
        return "documents, measuring the speed"
    eta = "" if batch["eta_seconds"] is None else f", ETA {duration(batch['eta_seconds'])}"
    return f"documents, {tokens_per_second:,.0f} tokens/s{eta}"
