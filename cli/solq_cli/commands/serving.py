"""The commands that run the service. Each imports it late, so that `solq --help` is quick."""

import signal
import socket
import sys
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import structlog
import typer

from solq import allocator
from solq.advice import explain
from solq.errors import SolqError, StoreUnavailableError
from solq.logs import RecurringWarning
from solq.settings import Settings
from solq_cli.options import ENGINE, LISTENING, LOADING, with_settings
from solq_cli.runtime import data_folder
from solq_cli.runtime.engines import engines_for

if TYPE_CHECKING:
    from solq.store.db.database import Database
    from solq_cli.runtime.node import Node

log = structlog.get_logger()

_IDLE_CHECK_SECONDS = 0.2
_MIGRATE_PATIENCE_SECONDS = 30


class _Signals:
    """Counts requests to stop. The first drains, and the second cuts that short."""

    def __init__(self) -> None:
        self.count = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def _note(self, _number: int, _frame: object) -> None:
        self.count += 1


@with_settings(*LISTENING, "data_dir", *ENGINE, *LOADING, log_level="info")
def serve(settings: Settings) -> None:
    """Run everything on this machine: the API, a worker and its engine."""
    signals = _Signals()
    log.info("starting", data_dir=str(settings.data_dir))
    from solq_api.server import listen, local_url
    from solq_cli.runtime.node import Node
    from solq_cli.runtime.storage import open_database
    from solq_migrations.migrate import migrate

    with ExitStack() as stack:
        address_file = stack.enter_context(data_folder.occupy(settings.data_dir))
        with closing(open_database(settings)) as database:
            migrate(database)
            _refuse_to_open_without_keys(settings, database)
        listener = listen(settings.listen_host, settings.listen_port)
        url = local_url(listener)
        address_file.write_text(url)
        log.info("listening", url=url)
        if settings.upstream:
            from solq_cli.runtime.unnamed_model import serve_until_named

            settings = serve_until_named(settings, listener, lambda: signals.count > 0)
        if signals.count:
            return
        node = stack.enter_context(Node(settings))
        _start_worker(node, settings)
        node.start_api(listener)
        log.info(_starting(settings), model=settings.model)
        node.run_until(lambda: bool(signals.count or (node.worker and node.worker.is_ready)))
        if not signals.count:
            log.info("solq is ready", url=url)
        _run_then_drain(node, signals, settings)


@with_settings(*LISTENING, "model", "model_aliases", "embedding_model", log_level="info")
def api(settings: Settings) -> None:
    """Run one API replica of a cluster, on SOLQ_DATABASE_URL and SOLQ_REDIS_URL."""
    _require_cluster(settings)
    signals = _Signals()
    log.info("starting")
    from solq_api.server import listen, local_url
    from solq_cli.runtime.node import Node

    with Node(settings) as node:
        warning = RecurringWarning("waiting for the database, to see whether it has keys")
        while not signals.count:
            try:
                _refuse_to_open_without_keys(settings, node.database)
                break
            except StoreUnavailableError as error:
                warning.report(explain(error))
                time.sleep(_IDLE_CHECK_SECONDS)
        listener = listen(settings.listen_host, settings.listen_port)
        node.start_api(listener)
        log.info("listening", url=local_url(listener))
        _run_then_drain(node, signals, settings)


@with_settings(*ENGINE, log_level="info")
def worker(
    settings: Settings,
    check: Annotated[
        bool, typer.Option("--check", help="Start nothing; fail unless this host's worker is well.")
    ] = False,
) -> None:
    """Run one worker of a cluster, on SOLQ_DATABASE_URL and SOLQ_REDIS_URL."""
    _require_cluster(settings)
    if check:
        _check_worker(settings)
        return
    if settings.upstream:
        from solq_cli.runtime.unnamed_model import wait_until_named

        settings = wait_until_named(settings)
    signals = _Signals()
    from solq_cli.runtime.node import Node

    with Node(settings) as node:
        _start_worker(node, settings)
        log.info(_starting(settings), model=settings.model)
        _run_then_drain(node, signals, settings)


@with_settings("data_dir")
def migrate(settings: Settings) -> None:
    """Create the tables, or bring them up to this version. Safe to run again."""
    from solq.store.db.schema import REVISION
    from solq_cli.runtime.storage import open_database
    from solq_migrations.migrate import migrate as run_migrations

    database = open_database(settings)
    warning = RecurringWarning("waiting for the database")
    deadline = time.monotonic() + _MIGRATE_PATIENCE_SECONDS
    while True:
        try:
            database.revision()
            break
        except StoreUnavailableError as error:
            if database.is_sqlite or not error.may_be_starting or time.monotonic() > deadline:
                raise
            warning.report(explain(error))
            time.sleep(_IDLE_CHECK_SECONDS)
    changed = run_migrations(database)
    print(f"The schema is {'now' if changed else 'already'} at {REVISION}.", file=sys.stderr)


def _start_worker(node: "Node", settings: Settings) -> None:
    node.start_worker(engines_for(settings, [settings.model, *settings.on_demand_models]))


def _starting(settings: Settings) -> str:
    if settings.upstream:
        return "asking the upstream what it can do"
    return "loading the model; its first use downloads it"


def _run_then_drain(node: "Node", signals: _Signals, settings: Settings) -> None:
    allocator.collect_as_usual()
    node.run_until(lambda: signals.count > 0, _IDLE_CHECK_SECONDS)
    if running := node.worker:
        log.info("draining; signal again to stop at once", seconds=settings.drain_seconds)
        running.drain(settings.drain_seconds)
        node.run_until(lambda: signals.count > 1 or running.has_drained)


def _check_worker(settings: Settings) -> None:
    from solq.store import fleet
    from solq_cli.runtime.storage import open_database

    host = socket.gethostname()
    with open_database(settings).read() as tx:
        states = {each.state for each in fleet.current(tx).workers if each.report["host"] == host}
    if not states or ("failing" in states and states <= {"failing", "unloaded"}):
        raise SolqError(f"No worker on {host} has a lease and a working engine.")


def _require_cluster(settings: Settings) -> None:
    if not settings.database_url or not settings.redis_url:
        raise SolqError(
            "A cluster's parts need SOLQ_DATABASE_URL and SOLQ_REDIS_URL. "
            "To run everything on one machine, use `solq serve`."
        )


def _refuse_to_open_without_keys(settings: Settings, database: "Database") -> None:
    from solq.store import keys
    from solq_api.services.auth import is_loopback

    if settings.api_key or is_loopback(settings.listen_host):
        return
    with database.read() as tx:
        if not keys.every(tx):
            raise SolqError(
                f"Listening on {settings.listen_host} with no API key would let anyone in. "
                "Run `solq keys create NAME`, or set SOLQ_API_KEY."
            )
