"""What a run has before it reads anything: its files, its ledger and its model."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from solq.documents.document import Columns
from solq.documents.encoding import decode, decode_name
from solq.documents.sandbox import Sandbox
from solq.errors import SolqError
from solq.json_text import Json, parse_json
from solq.settings import Settings
from solq_cli.commands.resumable.destinations import check_writable
from solq_cli.commands.resumable.inputs import STDIN, Inputs, find_inputs
from solq_cli.commands.resumable.ledger import Ledger, ledger_path
from solq_cli.commands.resumable.survey import Entry, Survey
from solq_cli.output.progress import ProgressDisplay
from solq_cli.runtime.connection import connect, find_service
from solq_cli.runtime.engines import with_upstream_model

SOME_FAILED, INTERRUPTED = 3, 130


@dataclass(frozen=True)
class Order:
    paths: list[str]
    outs: list[Path]  # the ledger lies beside the first
    options: Json
    schema: Path | None
    sample: int | None
    dry_run: bool
    as_json: bool


class Session:
    def __init__(
        self, settings: Settings, order: Order, stack: contextlib.ExitStack, scratch: Path
    ) -> None:
        self.order, self._stack, self._scratch = order, stack, scratch
        self.inputs: Inputs = find_inputs(order.paths, order.outs, scratch)
        self.settings = with_upstream_model(settings)
        self.sandbox = stack.enter_context(Sandbox())

    def request_fields(self) -> Json:
        """The model is always named, as a result from another one doesn't count as done."""
        settings, order = self.settings, self.order
        given = {name: value for name, value in order.options.items() if value not in (None, "")}
        given |= {"model": settings.model, "metadata": {"name": _batch_name(order.paths)}}
        if not settings.chosen_model and find_service(settings):
            with connect(settings) as service:
                given["model"] = service.client.request("GET", "/v1/models")["data"][0]["id"]
        if order.schema:
            try:
                schema = parse_json(decode(order.schema.read_bytes()))
            except (ValueError, SolqError) as error:
                raise SolqError(f"--schema {order.schema} is not JSON: {error}.") from None
            given["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
        return given

    def open_ledger(self) -> Ledger:
        path = ledger_path(self.order.outs[0]) if self.order.outs else None
        if path is None or (self.order.dry_run and not path.exists()):
            return self._stack.enter_context(Ledger(self._scratch / "ledger", is_temporary=True))
        return self._stack.enter_context(Ledger(path, read_only=self.order.dry_run))

    def scratch_file(self) -> BinaryIO:
        return self._stack.enter_context(tempfile.TemporaryFile())

    def survey(self, ledger: Ledger, columns: Columns, encoding: str | None) -> Survey:
        return Survey(self.inputs, columns, ledger, self.sandbox, self.scratch_file(), encoding)

    def entries(
        self, survey: Survey, display: ProgressDisplay, *, parse: bool = False
    ) -> list[Entry]:
        entries: list[Entry] = []
        for file in display.track("Reading", self.inputs.files):
            entries += survey.entries(file, parse=parse)
            if self.order.sample and len(entries) >= self.order.sample:
                break
        display.say_some([f"Left out {path}: it is hidden." for path in self.inputs.hidden])
        display.say_some(survey.skipped)
        return entries[: self.order.sample]


def run_session(
    settings: Settings,
    order: Order,
    suffixes: Collection[str],
    display: ProgressDisplay,
    run: Callable[[Session], int],
) -> int:
    """Returns the exit status. `suffixes` are those that --out may have."""
    try:
        for out in order.outs:
            check_writable(out, suffixes)
        with (
            tempfile.TemporaryDirectory(prefix="solq-") as scratch,
            contextlib.ExitStack() as stack,
        ):
            return run(Session(settings, order, stack, Path(scratch)))
    except KeyboardInterrupt:
        display.say("Stopped." + " The same command continues from here." * bool(order.outs))
        return INTERRUPTED
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SolqError(f"Cannot use {error.filename or 'the disk'}: {error.strerror}.") from None


def _batch_name(paths: Sequence[str]) -> str:
    """What the dashboard shows."""
    first = "stdin" if paths[0] == STDIN else os.path.basename(os.path.abspath(paths[0]))
    return decode_name(os.fsencode(first)) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
