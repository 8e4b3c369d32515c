"""The flags of every command that reads documents."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from solq.json_text import Json
from solq_cli.options import AsJson, Encoding, HeaderRow, Sheet, with_flags

if TYPE_CHECKING:
    from solq_cli.runner.runner import Flags

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH", help="Files, folders, zips, or - for stdin.")
]


@dataclass(frozen=True, kw_only=True)
class Reading:
    text_column: Annotated[
        list[str] | None,
        typer.Option(help="The column of a table that holds the text. May be repeated."),
    ] = None
    id_column: Annotated[str | None, typer.Option(help="The column that names each row.")] = None
    sheet: Sheet = None
    header_row: HeaderRow = None
    encoding: Encoding = None
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the first N documents.")
    ] = None
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Count, list unreadable files and estimate the time."),
    ] = False
    as_json: AsJson = False

    def flags(
        self, paths: list[str], outs: list[Path] | None, options: Json, schema: Path | None = None
    ) -> "Flags":
        """`options` are the command's own fields of the request."""
        from solq_cli.runner.runner import Flags  # Other commands need none of its imports.

        options = options | {
            "text_column": [*filter(None, self.text_column or ())] or None,
            "encoding": self.encoding,
            "id_column": self.id_column,
            "sheet": self.sheet,
            "header_row": self.header_row,
        }
        return Flags(paths, outs or [], options, schema, self.sample, self.dry_run, self.as_json)


with_reading = with_flags("reading", Reading)
