"""Write results as JSONL, CSV, Markdown or HTML, one at a time. Text stays text in each."""

import codecs
import csv
import io
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from importlib import resources
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2

from solq.errors import SolqError
from solq.summaries.evidence import Sentence, is_doubtful
from solq.summaries.flags import MEANINGS
from solq_cli.commands.summarize.atomic import replacing
from solq_cli.output.printing import plain

Result = dict[str, Any]
# Gives the results in input order, anew on each call: the report makes several passes.
Results = Callable[[], Iterator[Result]]

CSV_COLUMNS = ("document_id", "status", "summary", "flags", "error", "characters")
FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<!\w)_|_(?![^\W_])|^[>#=:]|^-(?! \w)|#$", re.MULTILINE
)


def write_output(path: Path, results: Results) -> None:
    with replacing(path) as file:
        for piece in FORMATS[path.suffix.lower()](results):
            file.write(piece.encode(errors="replace"))


def check_writable(path: Path) -> None:
    """Before the night's work, not after it."""
    if path.suffix.lower() not in FORMATS:
        raise SolqError(f"--out {path} must end in one of: {', '.join(FORMATS)}.")
    if path.is_dir():
        raise SolqError(f"--out {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise SolqError(f"There is no folder {path.parent} for --out. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise SolqError(f"The folder of --out {path} is not writable.")


def print_text(pieces: Iterable[str]) -> None:
    """In UTF-8, whatever the locale."""
    for piece in pieces:
        sys.stdout.buffer.write(plain(piece).encode(errors="replace"))
    sys.stdout.buffer.flush()


def as_text(results: Results) -> Iterator[str]:
    """For reading on a terminal. A lone summary comes bare, so that it can be piped."""
    several = len(list(islice(results(), 2))) > 1
    for result in results():
        if not result["error"]:
            flags = "".join(f" [{flag}]" for flag in result["flags"])
            title = f"== {result['document_id']}{flags}\n" if several else ""
            yield f"{title}{result['summary']}\n" + "\n" * several


def as_jsonl(results: Results) -> Iterator[str]:
    for result in results():
        line = json.dumps(result, ensure_ascii=False)
        # Legal in JSON, but `splitlines` and some editors end a line there.
        yield re.sub("[\x7f-\x9f\u2028\u2029]", lambda mark: f"\\u{ord(mark[0]):04x}", line) + "\n"


def as_csv(results: Results) -> Iterator[str]:
    yield codecs.BOM_UTF8.decode()  # without it, Excel reads the file in the local encoding
    yield ",".join(CSV_COLUMNS) + "\r\n"
    for result in results():
        values = result | {"flags": " ".join(result["flags"]), "error": _error_text(result)}
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(
            _inert(values[column]) for column in CSV_COLUMNS
        )
        yield line.getvalue()


def as_markdown(results: Results) -> Iterator[str]:
    yield "# Summaries\n"
    for result in results():
        yield f"\n## {_literal(' '.join(result['document_id'].split()))}\n\n"
        if result["error"]:
            yield f"**Failed.** {_literal(_error_text(result))}\n"
            continue
        yield f"{_literal(result['summary'] or '')}\n"
        if result["flags"]:
            yield f"\n**Check.** {' '.join(MEANINGS.get(flag, flag) for flag in result['flags'])}\n"


def as_html(results: Results) -> Iterator[str]:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    source = (
        resources.files("solq_cli.commands.summarize").joinpath("report.html").read_text("utf-8")
    )
    return environment.from_string(source).generate(
        counts=Counter(map(standing, results())),
        results_in=lambda group: (result for result in results() if standing(result) == group),
        meanings=MEANINGS,
        doubtful_first=_doubtful_first,
        is_doubtful=is_doubtful,
    )


FORMATS: dict[str, Callable[[Results], Iterator[str]]] = {
    ".jsonl": as_jsonl,
    ".csv": as_csv,
    ".md": as_markdown,
    ".html": as_html,
}


def standing(result: Result) -> str:
    if result["status"] != "succeeded":
        return "failed"
    return "flagged" if result["flags"] else "clean"


def _doubtful_first(sentences: list[Sentence]) -> list[Sentence]:
    """The least supported comes first, and those that are not doubtful keep their order."""
    return sorted(sentences, key=lambda each: each["support"] if is_doubtful(each) else 1)


def _error_text(result: Result) -> str:
    return str(result["error"]["message"]) if result["error"] else ""


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    if not isinstance(value, str):
        return value
    # Where the list separator is `;`, Excel ignores our quotes and starts a cell at each of these.
    value = re.sub(r"(?<=[;\t\r\n])(?= *(?:[=+@]|-(?! \w+[ ,.:])))", "'", value)
    return f"'{value}" if FORMULA_START.match(value) else value


def _literal(text: str) -> str:
    lines = "\n".join(line.strip() for line in text.splitlines())
    return MARKDOWN_SYNTAX.sub(lambda mark: f"\\{mark[0]}", lines)
