"""A batch's progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar(is_wanted: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that shows a batch, on stderr or in a notebook."""
    if not is_wanted:
        yield lambda _batch: None
        return
    from tqdm.auto import tqdm

    # The time left is the service's estimate. tqdm's would count results that were there already.
    with tqdm(total=1, bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}{postfix}]") as bar:

        def show(batch: dict[str, Any]) -> None:
            counts, notes = batch["request_counts"], []
            bar.total, bar.n = counts["total"], counts["completed"] + counts["failed"]
            if batch["waiting_for"]:
                notes.append(f"waiting for {batch['waiting_for']}")
            elif batch["eta_seconds"]:
                notes.append(f"{tqdm.format_interval(batch['eta_seconds'])} left")
            if counts["failed"]:
                notes.append(f"{counts['failed']} failed")
            bar.set_postfix_str(", ".join(notes))

        yield show
