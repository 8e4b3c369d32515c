"""Where sentences end, in English and Chinese alike."""

import re

_ABBREVIATIONS = (
    *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Jr", "Sr", "Gen", "Gov", "Sen", "Rep", "Lt", "Sgt"),
    *("Inc", "Ltd", "Co", "No", "Fig", "vs", r"e\.g", r"i\.e", "[A-Z]"),
)
# A full stop ends nothing after an abbreviation, an initial or a list's number.
_FULL_STOP = (
    r"\." + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS) + r"(?<!^\d\.)(?<!^\d\d\.)"
)
_CLOSERS = "[\"'”’)\\]」』）》*]{0,3}"
SENTENCE_END = re.compile(
    rf"(?:{_FULL_STOP}|[!?…।؟]){_CLOSERS}(?=\s|\Z)|[。！？]{_CLOSERS}", re.MULTILINE
)


def whole_sentences(text: str) -> str:
    """Drop the unfinished end of a text that was cut off, unless nothing else is left."""
    # At the very end, `3.` may be the start of `3.5`.
    text = re.sub(r"(?<=\d)\.\Z", "", text)
    ends = [end.end() for end in SENTENCE_END.finditer(text)]
    # A list's items are whole at their line's end, with or without a full stop.
    ends += [item.end() for item in re.finditer(r"(?m)^ *(?:[-*•]|\d+[.)]) .*[^:\n](?=\n)", text)]
    return text[: max(ends, default=len(text))].strip()
