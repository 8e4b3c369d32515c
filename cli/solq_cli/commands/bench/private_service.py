"""A `solq serve` of the benchmark's own, on a free port and a data folder that is then removed."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from solq.store import keys
from solq.store.db.database import Database
from solq_cli.commands.bench.child import Child, free_port, running
from solq_cli.commands.bench.target import Target
from solq_cli.commands.bench.timing import BenchError
from solq_cli.runtime import data_folder
from solq_migrations.migrate import migrate


@contextlib.contextmanager
def private_service(
    parent_folder: Path, runs: int, **engine_settings: object
) -> Iterator[tuple[Target, Child]]:
    """Good for `runs` calls of `generate`. Each has its own key, and so an empty prefix cache.

    The data goes under `parent_folder`: /tmp may be in memory, where commits would cost nothing.
    """
    # The user's other settings could point the service at their real database or webhooks.
    env = {name: text for name, text in os.environ.items() if not name.upper().startswith("SOLQ_")}
    env |= {f"SOLQ_{name.upper()}": str(value) for name, value in engine_settings.items() if value}
    # Past the end of its answer a model repeats itself, which would flatter speculation.
    env["SOLQ_SPECULATION"] = "off"
    try:
        data = tempfile.TemporaryDirectory(
            prefix="bench-", dir=data_folder.prepare(parent_folder.resolve())
        )
    except OSError as error:
        raise BenchError(f"Can't write in {parent_folder}: {error.strerror}.") from error
    port = str(free_port())
    command = [sys.executable, "-Pm", "solq_cli", "serve", "--port", port, "--data-dir", data.name]
    with data:
        service = Target(f"http://127.0.0.1:{port}", iter(_make_keys(Path(data.name), runs)))
        with running("solq serve", command, env=env) as child:
            child.wait_until_answers(f"{service.url}/readyz")
            yield service, child


def _make_keys(data_dir: Path, count: int) -> list[str]:
    with contextlib.closing(Database(data_dir / data_folder.DATABASE)) as database:
        migrate(database)
        with database.write() as tx:
            return [keys.create(tx, f"run-{number}") for number in range(count)]
