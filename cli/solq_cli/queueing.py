"""The flags that say when work runs and how long it is kept, for every command that submits any."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from solq.batches.options import with_shared_fields
from solq.jobs.request import validated
from solq.json_text import Json
from solq_cli.options import with_flags

_PANEL = "Queue"

MetadataFilter = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only those with this metadata. Repeatable."),
]


@dataclass(frozen=True)
class Queueing:
    timing: Json = field(default_factory=dict)  # `run_at`, `timeout` and `ttl`, where set
    metadata: dict[str, str] = field(default_factory=dict)
    keeps: bool = True

    def added_to(self, body: Json) -> Json:
        metadata = (body.get("metadata") or {}) | self.metadata
        return body | self.timing | ({"metadata": metadata} if metadata else {})


class _NoFields(BaseModel, allow_inf_nan=False):
    pass


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=_PANEL)


def _read_flags(
    *,
    run_at: Annotated[
        str | None,
        _option(metavar="TIME", help="Start then: Unix seconds, or as in 2030-01-31T09:00."),
    ] = None,
    timeout: Annotated[
        float | None, _option(metavar="SECONDS", help="What has not finished by then fails.")
    ] = None,
    ttl: Annotated[
        float | None,
        _option(metavar="SECONDS", help="The service erases the work this long after it ends."),
    ] = None,
    no_keep: Annotated[
        bool, _option("--no-keep", help="Erase it from the service once the output is written.")
    ] = False,
    metadata: Annotated[
        list[str] | None, _option(metavar="KEY=VALUE", help="For finding it later. Repeatable.")
    ] = None,
) -> Queueing:
    given = {"run_at": run_at and _seconds_of(run_at), "timeout": timeout, "ttl": ttl}
    timing = {name: value for name, value in given.items() if value is not None}
    queueing = Queueing(timing, read_metadata(metadata), not no_keep)
    validated(with_shared_fields(_NoFields), queueing.added_to({}))  # before any model is loaded
    return queueing


with_queueing = with_flags("queueing", _read_flags)


def read_metadata(pairs: list[str] | None) -> dict[str, str]:
    return read_pairs(pairs, "--metadata")


def read_pairs(pairs: list[str] | None, flag: str) -> dict[str, str]:
    found = dict(pair.split("=", 1) for pair in pairs or () if "=" in pair)
    if len(found) < len(pairs or ()):
        raise typer.BadParameter("give each name once, as NAME=VALUE.", param_hint=flag)
    return found


def _seconds_of(time: str) -> float:
    """A time with no zone is this machine's."""
    try:
        return float(time)
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(time.upper()).timestamp()
    except (ValueError, OverflowError):
        message = "give Unix seconds, or a time such as 2030-01-31T09:00."
        raise typer.BadParameter(message, param_hint="--run-at") from None
