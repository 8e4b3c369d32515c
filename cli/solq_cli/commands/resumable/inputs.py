"""The files that the command's paths name, in the order of the output."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copyfileobj

from solq.documents.archives import LITTER, natural_order
from solq.documents.encoding import decode_name
from solq.errors import SolqError

STDIN = "-"


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str
    path: str
    fault: str | None = None  # why it can't be opened


@dataclass
class Inputs:
    files: list[InputFile] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    sole_file: str | None = None  # its name, if the paths name one file and no folder


def find_inputs(paths: Sequence[str], outs: Sequence[Path], scratch: Path) -> Inputs:
    inputs = Inputs()
    seen: set[str] = set()
    own = {os.path.realpath(out) for out in outs}
    for given in paths:
        if given == STDIN or Path(given).is_fifo():
            inputs.files.append(_spool(given, scratch / f"pipe{len(inputs.files)}"))
        elif not os.path.lexists(given):
            raise SolqError(f"There is no file or folder {given!r}.")
        elif os.path.realpath(given) in own:
            raise SolqError(f"{given!r} is both an input and --out. Choose another --out.")
        elif os.path.isfile(given) and os.path.exists(f"{given}.solq"):  # another run's output
            inputs.files.append(InputFile(decode_name(os.fsencode(given)), given))
        else:
            inputs.files.extend(_walk(str(Path(given)), own, seen, inputs.hidden))
    if not inputs.files:
        raise SolqError(f"There are no files in {', '.join(map(repr, paths))}.")
    if len(paths) == 1 and not os.path.isdir(paths[0]):
        inputs.sole_file = inputs.files[0].name
    return inputs


def _walk(path: str, own: set[str], seen: set[str], hidden: list[str]) -> Iterator[InputFile]:
    """Follows links. `seen` ends their cycles, and drops what two paths both name."""
    name = "/".join(decode_name(os.fsencode(part)) for part in path.split(os.sep))
    is_folder = os.path.isdir(path)
    identity = os.path.realpath(path) if is_folder else os.path.abspath(path)
    if identity in seen or _is_output(path, own):
        return
    seen.add(identity)
    if not is_folder:
        fault = "It is a broken link, or not a regular file."
        yield InputFile(name, path, None if os.path.isfile(path) else fault)
        return
    try:
        entries = sorted(os.listdir(path), key=natural_order)
    except OSError as error:
        yield InputFile(name, path, f"The folder can't be opened: {error.strerror}.")
        return
    for entry in entries:
        child = str(Path(path, entry))
        if not (entry.startswith(".") or LITTER.search(entry)):
            yield from _walk(child, own, seen, hidden)
        elif not _is_output(child, own):
            hidden.append(child)


def _is_output(path: str, own: set[str]) -> bool:
    """--out and every ledger, which would otherwise be input on the next run."""
    if re.search(r"\.solq(\.tmp)?$", path):
        return True
    same_name = os.path.basename(path) in map(os.path.basename, own)
    return (same_name and os.path.realpath(path) in own) or os.path.exists(f"{path}.solq")


def _spool(given: str, copy: Path) -> InputFile:
    if given == STDIN and sys.stdin.isatty():
        print("Reading the document from the keyboard; end it with Ctrl-D.", file=sys.stderr)
    with copy.open("wb") as target:
        if given == STDIN:
            copyfileobj(sys.stdin.buffer, target)
            return InputFile("stdin", str(copy))
        with open(given, "rb") as source:
            copyfileobj(source, target)
    return InputFile(given, str(copy))
