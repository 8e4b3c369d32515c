"""The flags of `solq digest`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from solq.settings import Settings
from solq_cli.options import CLIENT, ENGINE, with_settings
from solq_cli.queueing import Queueing, with_queueing
from solq_cli.reading import Paths, Reading, with_reading


@with_settings(*CLIENT, *ENGINE)
@with_queueing
@with_reading
def digest(
    settings: Settings,
    queueing: Queueing,
    reading: Reading,
    paths: Paths,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A .html, .md or .json file. May be repeated. Default: stdout"
        ),
    ] = None,
    effort: Annotated[
        Literal["low", "medium", "high"],
        typer.Option(
            help="low: groups by words, and quotes. medium: groups by embeddings, and quotes. "
            "high: also has the model name the themes, write, and check each sentence."
        ),
    ] = "high",
    instruction: Annotated[
        str | None, typer.Option(help="What to look for, such as: What do customers ask for?")
    ] = None,
    themes: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many to make. Default: the documents decide"),
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A table's column, whose values are then the themes."),
    ] = None,
) -> None:
    """Find and count the themes of many documents. Run it again to continue, or to update it.

    Exits with 3 if some documents failed.
    """
    # Other commands need none of its imports.
    from solq_cli.commands.digest.runner import DigestRunner

    options = {
        "effort": effort,
        "instruction": instruction,
        "themes": themes,
        "group_by": group_by,
    }
    flags = reading.flags(paths, out, options)
    raise typer.Exit(DigestRunner(settings, flags, queueing).run())
