"""Finds the files under a folder, in the order and with the omissions that people expect."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Hidden files, and what macOS, Windows, Office and Thunderbird leave beside people's own.
_HIDDEN = re.compile(r"(?is)\..*|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini|.*\.msf")
_OWN_FILE = re.compile(r"\.solq(\.tmp|\.lock|-batch)?$")  # a command's ledger, draft or lock


class Found(NamedTuple):
    """A file that `walk` has met."""

    path: str
    fault: str | None = None  # why it can't be opened
    left_out: str | None = None  # why it is no input


def walk(path: str, seen: set[str]) -> Iterator[Found]:
    """Yields a file, or the files under a folder in natural order. It follows links.

    `seen` gathers the places that it has been to. That ends cycles of links, and drops what two
    paths both name.
    """
    is_folder = os.path.isdir(path)
    place = os.path.realpath(path) if is_folder else os.path.abspath(path)
    if place in seen:
        return
    seen.add(place)
    if not is_folder:
        fault = None if os.path.isfile(path) else "It is a broken link, or not a regular file."
        yield Found(path, fault)
        return
    try:
        names = dict.fromkeys(sorted(os.listdir(path), key=natural_order))
    except OSError as error:
        yield Found(path, f"The folder can't be opened: {error.strerror}.")
        return
    for name in names:
        child = str(Path(path, name))
        if _OWN_FILE.search(name):
            continue
        if f"{name}.solq" in names or f".{name}.solq" in names:
            yield Found(child, left_out="it is another run's output")
        elif _HIDDEN.fullmatch(name):
            yield Found(child, left_out="it is hidden")
        else:
            yield from walk(child, seen)


def natural_order(path: str) -> list[list[str]]:
    """Sorts `2.txt` before `10.txt`, and a folder's files together."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.casefold())
    return [padded.split("/"), [path]]
