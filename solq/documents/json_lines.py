"""Split JSON Lines into lines. What counts as a valid line is up to the caller."""

import io
from collections.abc import Iterator
from typing import TextIO

# Joining files leaves a byte order mark before a line, and Windows' `copy` ends one with Ctrl-Z.
_PADDING = " \t\n\ufeff\x1a\x00"


def numbered_lines(file: TextIO, longest: int = -1) -> Iterator[tuple[int, str | None]]:
    """The lines that hold something. One that reaches `longest` characters is `None`.

    Only CR and LF end a line, since U+2028 and the like may stand in a JSON string.
    """
    pieces = iter(lambda: file.readline(longest), "")
    for number, text in enumerate(pieces, 1):
        if len(text) == longest and not text.endswith("\n"):
            next((rest for rest in pieces if rest.endswith("\n")), None)
            yield number, None
        elif (text := text.strip(_PADDING)) and not text.isspace():
            yield number, text


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    # A StringIO would take four bytes for each character.
    encoded = io.BytesIO(text.encode(errors="surrogatepass"))
    lines = numbered_lines(io.TextIOWrapper(encoded, "utf-8", "surrogatepass"))
    return ((number, line) for number, line in lines if line)
