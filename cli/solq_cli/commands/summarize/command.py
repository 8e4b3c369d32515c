"""The flags of `solq summarize`."""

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
def summarize(
    settings: Settings,
    queueing: Queueing,
    reading: Reading,
    paths: Paths,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .jsonl, .xlsx, .parquet, .md or .html file. May be repeated. "
            "Default: stdout",
        ),
    ] = None,
    effort: Annotated[
        Literal["low", "medium", "high"] | None,
        typer.Option(
            help="low: quotes, with no model. medium: quotes, by embeddings. high: writes, "
            "and checks each sentence. Default: low, or high for a written summary"
        ),
    ] = None,
    style: Annotated[
        Literal["auto", "quoted", "written"],
        typer.Option(
            help="quoted: the source's own sentences. written: the model's words. "
            "auto quotes with a small model, unless there is an instruction, schema or language."
        ),
    ] = "auto",
    language: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A written summary's language. Default: the source's"),
    ] = None,
    instruction: Annotated[
        str | None, typer.Option(help="What to focus on, or which form to take.")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="A summary's cap, which sets its length. Default: 256")
    ] = None,
    schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A JSON schema file that each summary must follow."),
    ] = None,
) -> None:
    """Summarize documents of any length. Run it again to continue, or to redo what changed.

    Exits with 3 if some documents failed.
    """
    # Other commands need none of its imports.
    from solq_cli.commands.summarize.runner import SummaryRunner

    options = {
        "effort": effort,
        "style": style,
        "language": language,
        "instruction": instruction,
        "max_tokens": max_tokens,
    }
    flags = reading.flags(paths, out, options, schema)
    raise typer.Exit(SummaryRunner(settings, flags, queueing).run())
