"""Cuts a long row into sections. Each shows the row's short cells, and a part of its long ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tokenizers import Tokenizer

from solq.kinds.maps.evidence import Source
from solq.kinds.summaries.evidence import find_evidence
from solq.kinds.summaries.splitting import BLOCK, count_tokens, split
from solq.kinds.summaries.tree import PART_TOKENS, SEAM_TOKENS
from solq.prompting.quotes import find

_MOST_PASSAGES = 3
_AROUND_WORDS = 200  # characters on each side
# The number of one of the row's texts, and where a part of it starts and ends.
Span = Sequence[int]


@dataclass(frozen=True)
class Sections:
    columns: Sequence[str]  # of the texts
    texts: Sequence[str]
    spans: Sequence[Sequence[Span]]  # of each section
    capacity: int  # the tokens that a section's spans may have

    def sources(self, spans: Sequence[Span]) -> list[Source]:
        """One for each of the row's texts. A long one that has no span here is empty."""
        places = dict.fromkeys(self.long, (0, 0)) | {at: (start, end) for at, start, end in spans}
        return [
            Source(column, text[slice(*places[at])], places[at][0])
            if at in places
            else Source(column, text)
            for at, (column, text) in enumerate(zip(self.columns, self.texts, strict=True))
        ]

    def shown(self, spans: Sequence[Span]) -> list[str]:
        return [source.text for source in self.sources(spans)]

    def around(self, words: str, spans: Sequence[Span]) -> list[str]:
        """As `shown`, with the long texts cut down to the first passages that hold these words."""
        texts = self.shown(spans)
        for at in self.long:
            rest, passages = texts[at], list[str]()
            while len(passages) < _MOST_PASSAGES and (place := find(words, rest)):
                end = place[1] + _AROUND_WORDS
                passages.append(rest[max(0, place[0] - _AROUND_WORDS) : end])
                rest = rest[end:]
            texts[at] = " … ".join(passages)
        return texts

    def closest(self, queries: Sequence[str]) -> list[list[tuple[int, Span]]]:
        """For each query, the passages that share most words with it, each with its section."""
        found = find_evidence({str(at): self.texts[at] for at in sorted(self.long)}, queries)
        return [
            [
                (section, (at, piece["start"], min(piece["end"], end)))
                for piece in claim.evidence[:_MOST_PASSAGES]
                for section, spans in enumerate(self.spans)
                for at, start, end in spans
                if str(at) == piece["document_id"] and start <= piece["start"] < end
            ]
            for claim in found
        ]

    def with_notes(self, notes: str) -> list[str]:
        """The row's texts, with these notes in place of the long ones."""
        texts = self.shown(())
        texts[min(self.long)] = notes
        return texts

    @property
    def whole(self) -> list[Source]:
        return [*map(Source, self.columns, self.texts)]

    @cached_property
    def long(self) -> set[int]:
        return {at for spans in self.spans for at, _, _ in spans}


def cut(
    tokenizer: Tokenizer, columns: Sequence[str], texts: Sequence[str], room: int
) -> tuple[Sections, int]:
    """`room` is the tokens that a prompt has for the texts. Also returns how many they have."""
    sizes = [count_tokens(tokenizer, text[:BLOCK]) for text in texts]
    long, repeated = set(range(len(texts))), 0
    for at in sorted(long, key=sizes.__getitem__)[:-1]:
        if len(texts[at]) <= BLOCK and repeated + sizes[at] <= min(PART_TOKENS, room // 3):
            long.remove(at)
            repeated += sizes[at]
    capacity = min(PART_TOKENS, room - repeated)
    spans: list[list[Span]] = []
    total, used = repeated, capacity
    for at in sorted(long):
        for part in split(tokenizer, texts[at], capacity):
            used += part.tokens + SEAM_TOKENS
            if used > capacity or part.start:
                spans.append([])
                used = part.tokens
            spans[-1].append((at, part.start, part.end))
            total += part.tokens
    return Sections(columns, texts, spans, capacity), total
