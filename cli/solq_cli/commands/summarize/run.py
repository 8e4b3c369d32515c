"""One run of `solq summarize`, from its paths to its output."""

import dataclasses
import functools
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from solq.documents.encoding import decode, decode_name
from solq.documents.sandbox import Sandbox
from solq.errors import SolqError
from solq.jobs.request import validated
from solq.json_text import parse_json
from solq.prompting.grammar import grammar_for
from solq.settings import Settings
from solq.summaries.options import SummaryOptions
from solq_cli.commands.summarize import outputs
from solq_cli.commands.summarize.batch import PENDING, BatchRun
from solq_cli.commands.summarize.display import Display
from solq_cli.commands.summarize.dry_run import forecast
from solq_cli.commands.summarize.inputs import STDIN, Inputs, find_inputs
from solq_cli.commands.summarize.ledger import Ledger, digest, ledger_path
from solq_cli.commands.summarize.memory import Memory
from solq_cli.commands.summarize.speed import speed_key
from solq_cli.commands.summarize.survey import Entry, Survey
from solq_cli.output.printing import print_json
from solq_cli.runtime.connection import connect, find_service
from solq_cli.runtime.engines import with_upstream_model

SOME_FAILED, INTERRUPTED = 3, 130
_MOST_LISTED = 10


@dataclasses.dataclass(frozen=True)
class Order:
    paths: list[str]
    outs: list[Path]  # the ledger lies beside the first
    options: dict[str, Any]
    schema: Path | None
    sample: int | None
    dry_run: bool
    as_json: bool


def run(settings: Settings, order: Order) -> int:
    """Returns the exit status."""
    display = Display()
    try:
        with ExitStack() as stack:
            return _run(settings, order, display, stack)
    except KeyboardInterrupt:
        display.say("Stopped." + " The same command continues from here." * bool(order.outs))
        return INTERRUPTED
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SolqError(f"Cannot use {error.filename or 'the disk'}: {error.strerror}.") from None


def _run(settings: Settings, order: Order, display: Display, stack: ExitStack) -> int:
    for out in order.outs:
        outputs.check_writable(out)
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="solq-")))
    inputs = find_inputs(order.paths, order.outs, scratch)
    settings = with_upstream_model(settings)
    options = _options(settings, order)
    ledger = stack.enter_context(_open_ledger(order, scratch))
    stash = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    sandbox = stack.enter_context(Sandbox())
    survey, memory = (
        Survey(inputs, options.columns, ledger, sandbox, stash, options.encoding),
        Memory(ledger, options, functools.cache(lambda: bool(find_service(settings)))),
    )
    entries: Sequence[Entry] = _entries(inputs, survey, order.sample, display)
    _list(display, [f"Left out {path}: it is hidden." for path in inputs.hidden])
    _list(display, survey.skipped)

    if order.dry_run:
        found = forecast(entries, survey, memory, options, settings, display)
        if order.as_json:
            print_json(dataclasses.asdict(found))
        else:
            outputs.print_text(f"{line}\n" for line in found.lines())
        return SOME_FAILED if found.unreadable else 0

    if memory.missing(entries) or PENDING in ledger:
        with connect(
            settings, work=f"summarize-{digest(os.path.realpath(ledger.path))}"
        ) as service:
            batch = BatchRun(service, memory, display, options)
            try:
                entries = batch.complete(entries, survey)
            except KeyboardInterrupt:
                batch.leave(can_continue=bool(order.outs))
                raise
    status = _deliver(order, lambda: memory.results(entries), display)
    if not order.sample:
        ledger.compact([*survey.ledger_keys, *map(memory.key, entries), speed_key(options.model)])
    return status


def _options(settings: Settings, order: Order) -> SummaryOptions:
    """The model is always named, as a summary from another one doesn't count as done."""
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
    options = validated(SummaryOptions, given)
    grammar_for(options.response_format)
    return options


def _batch_name(paths: Sequence[str]) -> str:
    """What the dashboard shows."""
    first = "stdin" if paths[0] == STDIN else os.path.basename(os.path.abspath(paths[0]))
    return decode_name(os.fsencode(first)) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)


def _open_ledger(order: Order, scratch: Path) -> Ledger:
    path = ledger_path(order.outs[0]) if order.outs else None
    if path is None or (order.dry_run and not path.exists()):
        return Ledger(scratch / "ledger")
    return Ledger(path, read_only=order.dry_run)


def _entries(inputs: Inputs, survey: Survey, sample: int | None, display: Display) -> list[Entry]:
    entries: list[Entry] = []
    for file in display.track("Reading", inputs.files):
        entries += survey.entries(file)
        if sample and len(entries) >= sample:
            break
    return entries[:sample]


def _deliver(order: Order, results: outputs.Results, display: Display) -> int:
    for out in order.outs:
        outputs.write_output(out, results)
    if order.as_json or not order.outs:
        outputs.print_text((outputs.as_jsonl if order.as_json else outputs.as_text)(results))
    counts: Counter[str] = Counter()
    failures = []
    for result in results():
        counts[outputs.standing(result)] += 1
        counts["reused"] += result["cached"]
        counts["unchecked"] += _lacks_evidence(result, order)
        if result["error"]:
            failures.append(f"Failed {result['document_id']}: {result['error']['message']}")
        elif "english_only_model" in result["flags"]:
            display.warn_of_script(result["document_id"])
    _list(display, failures)
    if counts["unchecked"]:
        display.say(
            f"Kept {counts['unchecked']:,} that an earlier release wrote, with no evidence. "
            "To make them again, add --style quoted or --style written."
        )
    written = f" Wrote {', '.join(map(str, order.outs))}." if order.outs else ""
    display.say(
        f"{counts['clean'] + counts['flagged']:,} summarized ({counts['reused']:,} reused, "
        f"{counts['flagged']:,} flagged), {counts['failed']:,} failed.{written}"
    )
    return SOME_FAILED if failures else 0


def _lacks_evidence(result: outputs.Result, order: Order) -> bool:
    return bool(result["summary"]) and not result["sentences"] and not order.schema


def _list(display: Display, lines: Sequence[str]) -> None:
    for line in lines[:_MOST_LISTED]:
        display.say(line)
    if len(lines) > _MOST_LISTED:
        display.say(f"... and {len(lines) - _MOST_LISTED:,} more.")
