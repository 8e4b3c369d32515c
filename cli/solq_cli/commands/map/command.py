"""The flags of `solq map`."""

from pathlib import Path
from typing import Annotated

import typer

from solq.errors import SolqError
from solq.settings import Settings
from solq_cli.options import CLIENT, ENGINE, AsJson, with_settings


@with_settings(*CLIENT, *ENGINE)
def map_rows(
    settings: Settings,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH", help="Tables, a folder of documents, or - for stdin."),
    ],
    prompt: Annotated[
        str | None, typer.Option(help="Each {{column}} is replaced by the row's cell.")
    ] = None,
    prompt_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file that holds the prompt.")
    ] = None,
    system: Annotated[str | None, typer.Option(help="A system prompt.")] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME:TYPE",
            help="A column to fill: text, int, number, bool, or choices such as a,b,c. "
            "A last ? allows null. May be repeated.",
        ),
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON schema, in place of --field.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .jsonl, .xlsx or .parquet file. May be repeated. Default: stdout",
        ),
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="An answer's cap.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet.")] = None,
    text_column: Annotated[
        list[str] | None,
        typer.Option(help="For tables in a folder: the column that gives {{text}}."),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="That of files which are not Unicode. Default: guessed"),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the first N rows, and show them.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show a prompt, list bad rows and estimate the time."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a prompt over every row of a table. Run it again to continue, or to redo what changed.

    Exits with 3 if some rows failed.
    """
    # Other commands need none of these imports.
    from solq_cli.commands.map.run import run
    from solq_cli.commands.resumable.session import Order

    if (prompt is None) == (prompt_file is None):
        raise typer.BadParameter("give either --prompt or --prompt-file.")
    options = {
        "prompt": _read_prompt(prompt_file) if prompt_file else prompt,
        "system": system,
        "fields": field or None,
        "max_tokens": max_tokens,
        "sheet": sheet,
        "encoding": encoding,
    }
    order = Order(paths, out or [], options, schema, sample, dry_run, as_json)
    raise typer.Exit(run(settings, order, text_column))


def _read_prompt(path: Path) -> str:
    """The line break that editors put at a file's end is no part of it."""
    from solq.documents.encoding import decode

    try:
        return decode(path.read_bytes()).replace("\r\n", "\n").rstrip("\n")
    except OSError as error:
        raise SolqError(f"Cannot read --prompt-file {path}: {error.strerror}.") from None
    except SolqError as error:
        raise SolqError(f"Cannot read --prompt-file {path}. {error}") from None
