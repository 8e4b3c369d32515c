"""One run of `solq summarize`, from its paths to its output."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence

from solq.jobs.request import validated
from solq.prompting.grammar import grammar_for
from solq.settings import Settings
from solq.summaries.options import SummaryOptions
from solq_cli.commands.resumable.batch import PENDING
from solq_cli.commands.resumable.destinations import check_room, print_text
from solq_cli.commands.resumable.session import SOME_FAILED, Order, Session, run_session
from solq_cli.commands.resumable.speed import speed_key
from solq_cli.commands.resumable.survey import Entry
from solq_cli.commands.summarize import outputs
from solq_cli.commands.summarize.batch import SummaryBatch
from solq_cli.commands.summarize.display import Display
from solq_cli.commands.summarize.dry_run import forecast
from solq_cli.commands.summarize.memory import Memory
from solq_cli.output.printing import print_json
from solq_cli.runtime.connection import find_service


def run(settings: Settings, order: Order) -> int:
    """Returns the exit status."""
    display = Display()
    return run_session(settings, order, outputs.SUFFIXES, display, functools.partial(_run, display))


def _run(display: Display, session: Session) -> int:
    settings, order = session.settings, session.order
    options = validated(SummaryOptions, session.request_fields())
    grammar_for(options.response_format)
    ledger = session.open_ledger()
    survey = session.survey(ledger, options.columns, options.encoding)
    memory = Memory(ledger, options, functools.cache(lambda: bool(find_service(settings))))
    entries: Sequence[Entry] = session.entries(survey, display)
    check_room(order.outs, len(entries))

    if order.dry_run:
        found = forecast(entries, survey, memory, options, settings, display)
        if order.as_json:
            print_json(dataclasses.asdict(found))
        else:
            print_text(f"{line}\n" for line in found.lines())
        return SOME_FAILED if found.unreadable else 0

    if memory.missing(entries) or PENDING in ledger:
        entries = SummaryBatch(memory, display, options).complete(settings, entries, survey)
    status = _deliver(order, lambda: memory.results(entries), display)
    if not order.sample:
        ledger.compact([*survey.ledger_keys, *map(memory.key, entries), speed_key(options.model)])
    return status


def _deliver(order: Order, results: outputs.Results, display: Display) -> int:
    for out in order.outs:
        display.say_some(outputs.write_output(out, results))
    if order.as_json or not order.outs:
        print_text((outputs.as_jsonl if order.as_json else outputs.as_text)(results))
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
    display.say_some(failures)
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
