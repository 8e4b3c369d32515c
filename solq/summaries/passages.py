"""Divide a text into passages: its sentences, and also its headings, list items and table rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import sentencex  # type: ignore[import-untyped]

from solq.summaries.language import Language

# A longer stretch with no sentence end is cut into pieces.
MAX_CHARACTERS = 1000
# The splitter's time grows with the square of what it is given, so it gets a window at a time.
_WINDOW = 2 * MAX_CHARACTERS
# A shorter line was ended by its writer, and not by the edge of a page.
_NARROWEST_COLUMN_BYTES = 30

_LINE = re.compile(r"[^\n]*\n?")
# Before a number, `>` means "more than".
_MARKER = re.compile(r"\s*(?:#{1,6}|[-*+•‣▪◦]|>(?![ \t]+\d)|\(?\d{1,2}[.)])[ \t]+(?=\S)")
_ROW_OR_HEADING = re.compile(r"^#{1,6} |^\||\s\|\s|\S\t")
_ENDING = re.compile(r"[.!?…。！？।؟۔։።။។][\"'”’“»«)\]」』）》*_]{0,3}(?:\[\d{1,3}\]){0,3}\Z")
_PLACES_TO_CUT = (re.compile(r"\n"), re.compile(r"[,;:]\s|[，；、]"), re.compile(r"\s"))


@dataclass(frozen=True, slots=True)
class Passage:
    start: int
    end: int
    text: str  # exactly the text between the two offsets
    is_sentence: bool  # rather than a heading, a row or a piece with no sentence end

    @property
    def on_one_line(self) -> str:
        return " ".join(line.strip() for line in self.text.splitlines())

    def as_evidence(self) -> dict[str, int | str]:
        return {"start": self.start, "end": self.end, "text": self.text}


def passages(text: str, language: Language | None) -> Iterator[Passage]:
    """In order, and in time linear in the text's length."""
    code = language.code.partition("-")[0] if language else "en"
    for start, end in _paragraphs(text):
        is_prose = not _ROW_OR_HEADING.search(text[start:end].strip())
        marker = _MARKER.match(text, start, end)
        for span in _sentences(text, marker.end() if marker else start, end, code):
            yield from _passages_in(text, *span, is_prose)


def _paragraphs(text: str) -> Iterator[tuple[int, int]]:
    """Runs of lines that were wrapped to a page's width. Any other line stands alone."""
    start = 0
    before = line = ""
    for found in _LINE.finditer(text):
        following = found[0].strip()
        if not _runs_on(before, line, following):
            if line:
                yield start, found.start()
            start, line = found.start(), ""
        before, line = line, following


def _runs_on(before: str, line: str, following: str) -> bool:
    if not line or not following or _MARKER.match(following):
        return False
    if _ROW_OR_HEADING.search(line) or _ROW_OR_HEADING.search(following):
        return False
    # In bytes, because an ideograph is wider than a letter.
    width, *others = (len(each.encode(errors="replace")) for each in (line, before, following))
    is_full = width >= max(_NARROWEST_COLUMN_BYTES, 2 / 3 * max(others))
    return is_full or following[0].islower()


def _sentences(text: str, start: int, end: int, code: str) -> Iterator[tuple[int, int]]:
    while start < end:
        window = text[start : min(end, start + _WINDOW)].replace("\n", " ").replace("\r", " ")
        found = sentencex.get_sentence_boundaries(code, window)
        cuts = [each["end_index"] for each in found[:-1] if each["end_index"] > 0]
        # The window's last sentence may go on beyond it, so the next window starts with it.
        if start + len(window) == end:
            cuts.append(len(window))
        elif not cuts:
            cuts.append(_last_cut(text, start, start + _WINDOW) - start)
        yield from ((start + a, start + b) for a, b in zip([0, *cuts], cuts, strict=False))
        start += cuts[-1]


def _passages_in(text: str, start: int, end: int, is_prose: bool) -> Iterator[Passage]:
    whole = _trimmed(text, start, end, is_prose)
    if _ENDING.search(whole.text[-24:]) and len(whole.text) <= MAX_CHARACTERS:
        yield whole
        return
    for line in _LINE.finditer(text, start, end):
        at = line.start()
        while at < line.end():
            cut = line.end()
            if cut - at > MAX_CHARACTERS:
                cut = _last_cut(text, at, at + MAX_CHARACTERS // 3)
            if (piece := _trimmed(text, at, cut, False)).text:
                yield piece
            at = cut


def _last_cut(text: str, start: int, latest: int) -> int:
    for place in _PLACES_TO_CUT:
        if cuts := [found.end() for found in place.finditer(text, (start + latest) // 2, latest)]:
            return cuts[-1]
    return latest


def _trimmed(text: str, start: int, end: int, is_sentence: bool) -> Passage:
    piece = text[start:end].lstrip()
    start, piece = end - len(piece), piece.rstrip()
    return Passage(start, start + len(piece), piece, is_sentence)
