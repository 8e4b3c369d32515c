"""Transcribed talk, in which most sentences say little and the commonest words are the names."""

import re
from collections.abc import Sequence

from solq.kinds.summaries.passages import Passage

_FEWEST_PASSAGES = 20
_MARK = re.compile(r"(?i)[{\[(][a-z ]{3,20}[}\])]")  # such as [laughter]
_HALT = re.compile(
    r"\b(?:[Uu]h|[Ee]rm|[Mm]m-hmm|[Ää]hm?|[Ee]uh)\b|\b(?:[Uu]m ?,|(?:the|and|of) um\b)"
    r"|\{[a-z]{3,12}\}|\b(I|we|you|the|a|and|to|of|it)(?: ?,)? \1\b"
)


def is_dialogue(found: Sequence[Passage]) -> bool:
    return len(found) >= _FEWEST_PASSAGES and 2 * sum(bool(it.speaker) for it in found) > len(found)


def spoken_words(passage: Passage) -> str:
    """Without the speaker's name and the transcriber's marks."""
    return _MARK.sub(" ", passage.on_one_line.removeprefix(passage.speaker))


def unnamed_speaker(passage: Passage) -> str:
    """`Ana: `, for a later sentence of her turn."""
    return "" if passage.text.startswith(passage.speaker) else passage.speaker


def halts(text: str) -> int:
    """How many fillers, stammers and transcriber's marks it has. They quote badly."""
    return len(_HALT.findall(text))
