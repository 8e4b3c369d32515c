"""One run of `solq map`, from its paths to its output."""

import dataclasses
from functools import partial
from itertools import chain

from solq.documents.document import Columns
from solq.jobs.request import validated
from solq.maps.options import MapOptions
from solq.settings import Settings
from solq_cli.commands.map import reading
from solq_cli.commands.map.answers import Answers
from solq_cli.commands.map.dry_run import forecast
from solq_cli.commands.map.report import deliver
from solq_cli.commands.resumable.destinations import TABLE_SUFFIXES, check_room, print_text
from solq_cli.commands.resumable.estimate import UnloadedModel
from solq_cli.commands.resumable.session import SOME_FAILED, Order, Session, run_session
from solq_cli.commands.resumable.speed import speed_key
from solq_cli.output.printing import print_json
from solq_cli.output.progress import ProgressDisplay


def run(settings: Settings, order: Order, text_column: list[str] | None) -> int:
    """Returns the exit status."""
    display = ProgressDisplay()
    body = partial(_run, display, Columns(text_column))
    return run_session(settings, order, TABLE_SUFFIXES, display, body)


def _run(display: ProgressDisplay, columns: Columns, session: Session) -> int:
    order = session.order
    options = validated(MapOptions, session.request_fields())
    options.check()
    table = reading.read_tables(session, options, display)
    rows = reading.document_rows(session, options) if table is None else table
    ledger = session.open_ledger()
    survey = session.survey(ledger, columns, options.encoding)
    if table is None:
        reading.add_documents(rows, session, survey, display)
    session.sandbox.close()  # It may hold the memory of a whole table.
    check_room(order.outs, len(rows))
    answers = Answers(rows, ledger, options)

    if order.dry_run:
        model = UnloadedModel(options.model or "", session.settings)
        found = forecast(rows, answers, options, model, ledger)
        if order.as_json:
            print_json(dataclasses.asdict(found))
        else:
            print_text(f"{line}\n" for line in found.lines())
        return SOME_FAILED if found.failing else 0

    answers.complete(session.settings, display)
    status = deliver(order, rows, answers, options, display)
    if not order.sample:
        keys = (row.key for row in rows if row.key)
        ledger.compact(chain(survey.ledger_keys, keys, [speed_key(options.model)]))
    return status
