"""Transcribed talk, in which most sentences say little and the commonest words are the names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from solq.kinds.summaries.passages import Passage, passages

_FEWEST_TURNS = 4
_OPENING_CHARACTERS = 20_000
_EXCHANGE_CHARACTERS = 1000
_MARK = re.compile(r"(?i)[{\[(][a-z ]{3,20}[}\])]")  # such as [laughter]
_NOISE = re.compile(r"\{[a-z]{3,12}\} ?")  # Words in other brackets may bear on what is said.
_HALT = re.compile(
    r"\b(?:[Uu]h|[Ee]rm|[Mm]m-hmm|[Ää]hm?|[Ee]uh)\b|\b(?:[Uu]m ?,|(?:the|and|of) um\b)"
    r"|\{[a-z]{3,12}\}|\b(I|we|you|the|a|and|to|of|it)(?: ?,)? \1\b"
)


def is_dialogue(found: Sequence[Passage]) -> bool:
    """Most of it is someone's turn. One paragraph that opens with "Note: " is no dialogue."""
    spoken = [passage for passage in found if passage.speaker]
    turns = sum(a.speaker != b.speaker for a, b in pairwise(spoken))
    return turns >= _FEWEST_TURNS and 2 * len(spoken) > len(found)


def opens_as_dialogue(text: str) -> bool:
    return is_dialogue([*passages(text[:_OPENING_CHARACTERS], None)])


def exchanges(text: str, found: Iterable[Passage]) -> Iterator[Passage]:
    """Unbroken runs of the talk, each as one passage. A remark alone can't be understood."""
    run: list[Passage] = []
    for passage in found:
        if run and passage.end - run[0].start > _EXCHANGE_CHARACTERS:
            yield _joined(text, run)
            run = []
        run.append(passage)
    if run:
        yield _joined(text, run)


def _joined(text: str, run: Sequence[Passage]) -> Passage:
    """For a model to read, each turn has a line, and noises are left out."""
    turns, speaker = [], None
    for passage in run:
        if words := _NOISE.sub("", passage.on_one_line.removeprefix(passage.speaker)).strip():
            is_new = passage.opens_line or passage.speaker != speaker
            turns.append(f"\n{passage.speaker}{words}" if is_new else f" {words}")
            speaker = passage.speaker
    start, end = run[0].start, run[-1].end
    said = "".join(turns).lstrip()
    return replace(run[0], end=end, text=text[start:end], on_one_line=said, speaker="")


def spoken_words(passage: Passage) -> str:
    """Without the speaker's name and the transcriber's marks."""
    return _MARK.sub(" ", passage.on_one_line.removeprefix(passage.speaker))


def unnamed_speaker(passage: Passage) -> str:
    """`Ana: `, for a later sentence of her turn."""
    return "" if passage.text.startswith(passage.speaker) else passage.speaker


def halts(text: str) -> int:
    """How many fillers, stammers and transcriber's marks it has. They quote badly."""
    return len(_HALT.findall(text))
