"""Choose the sentences of a quoted summary. The model's draft only says what matters."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from solq.summaries.language import language_of
from solq.summaries.passages import Passage, passages
from solq.summaries.quotable import (
    Candidate,
    best_kind,
    candidates_of,
    points_back,
    without_preamble,
)
from solq.summaries.words import UNSPACED, Term, Words, terms, topical

# What a text's first sentence gains for coming first. The nth gains this over the root of n.
_EARLY_BONUS = 0.25
# Sentences run longer than a draft's, so precision counts for more than recall in the F-score.
_RECALL_WEIGHT = 0.5
# Two sentences that share this much of the shorter one's terms say the same.
_REPEAT = 0.3
# A draft with fewer of its topical words in the text is off the subject, or in another language.
_USABLE_DRAFT = 0.4
_KEY_TERMS = 40
# A text of several sections gets a sentence for so many of `max_tokens`.
_TOKENS_A_STRETCH = 50


@dataclass(frozen=True)
class Quotation:
    passages: list[Passage]  # in the source's order
    is_cut_off: bool = False

    @property
    def text(self) -> str:
        """What has no sentence end gets a line of its own, so that it runs into nothing."""
        pieces = []
        for passage in self.passages:
            gap = "" if passage.text[-1] in "。！？" else " "
            pieces += [passage.on_one_line, gap if passage.is_sentence else "\n"]
        return "".join(pieces[:-1])


class Quoter:
    def __init__(self, source: str, max_tokens: int, count_tokens: Callable[[str], int]) -> None:
        self._source, self._max_tokens, self._count_tokens = source, max_tokens, count_tokens
        self._words = Words(language_of(source))
        # About as many as a written summary is asked for.
        self._sentences = 1 if max_tokens < 100 else 2 if max_tokens < 180 else 3
        if max_tokens > 300:
            self._sentences = max_tokens // 75

    def summary(
        self, ends: Sequence[int], drafts: Sequence[str]
    ) -> tuple[Quotation, list[Quotation]]:
        """The whole text's quotation, and that of each section. A draft may be empty."""
        sections = [
            self._quote_section(found, draft)
            for found, draft in zip(self._by_section(ends), drafts, strict=True)
        ]
        return (sections[0] if len(sections) == 1 else self._quote_whole(sections)), sections

    def _by_section(self, ends: Sequence[int]) -> Iterator[list[Passage]]:
        """A sentence that crosses a section's end belongs to the section where it starts."""
        remaining = passages(self._source, self._words.language)
        passage = next(remaining, None)
        for end in ends:
            own = []
            while passage and passage.start < end:
                own.append(passage)
                passage = next(remaining, None)
            yield own

    def _quote_section(self, found: Sequence[Passage], draft: str) -> Quotation:
        body = without_preamble(candidates_of(found, self._words))
        if not (candidates := best_kind(body)):
            return Quotation([])
        # If the first sentence points at anything, that is a heading or a preamble.
        candidates[0] = replace(candidates[0], needs=None)
        drafted = self._usable_terms(draft, body)
        target = drafted or _key_terms(body)
        chosen: list[Candidate] = []
        while len(chosen) < self._sentences:
            ranked = _ranked(candidates, target, chosen, _EARLY_BONUS, drafted)
            fresh = [each for each in ranked if not _repeats(each, chosen, _REPEAT)]
            if not (best := self._first_that_fits(fresh, chosen, self._max_tokens)):
                break
            chosen.append(best)
        if not chosen:
            ranked = _ranked(candidates, target, [], _EARLY_BONUS, drafted)
            return self._start_of(next(each.passage for each in ranked if not each.needs))
        return _in_order([each.passage for each in chosen])

    def _quote_whole(self, sections: Sequence[Quotation]) -> Quotation:
        """Takes one of the sections' sentences from each stretch of the text, first to last."""
        quoted = [passage for each in sections if not each.is_cut_off for passage in each.passages]
        if not quoted:
            return next(each for each in sections if each.passages)
        clear = [passage for passage in quoted if not points_back(passage)] or quoted
        candidates = [replace(each, needs=None) for each in candidates_of(clear, self._words)]
        candidates = best_kind(candidates)
        target = _key_terms(candidates)
        count = min(len(candidates), max(1, self._max_tokens // _TOKENS_A_STRETCH))
        chosen: list[Candidate] = []
        for at in range(count):
            first, last = (edge * len(candidates) // count for edge in (at, at + 1))
            # Only the start of the whole text is likely to say what it is about.
            ranked = _ranked(candidates[first:last], target, chosen, 0 if at else _EARLY_BONUS)
            # A stretch that resembles an earlier one is still quoted, if not word for word.
            fresh = [each for each in ranked if not _repeats(each, chosen, 1)]
            fresh.sort(key=lambda each: _repeats(each, chosen, _REPEAT))
            # Each stretch leaves the later ones their share of the tokens.
            if best := self._first_that_fits(fresh, chosen, self._max_tokens * (at + 1) // count):
                chosen.append(best)
        return _in_order([each.passage for each in chosen or candidates[:1]])

    def _usable_terms(self, draft: str, body: Sequence[Candidate]) -> set[Term]:
        stems = self._words.stems(draft)
        topics = topical(stems)
        known = set().union(*(each.terms for each in body)).intersection(topics)
        if topics and len(known) >= _USABLE_DRAFT * len(topics):
            return terms(stems)
        return set()

    def _first_that_fits(
        self, ranked: Sequence[Candidate], chosen: Sequence[Candidate], max_tokens: int
    ) -> Candidate | None:
        quoted = [each.passage for each in chosen]
        room = max_tokens - self._count_tokens(_in_order(quoted).text)
        for candidate in ranked:
            if candidate.needs and candidate.needs not in quoted:
                continue
            # The first count is cheap. The second is exact, as joining texts can add tokens.
            if self._count_tokens(candidate.passage.on_one_line) > room:
                continue
            if self._count_tokens(_in_order([*quoted, candidate.passage]).text) <= max_tokens:
                return candidate
        return None

    def _start_of(self, passage: Passage) -> Quotation:
        """As many words as fit in `max_tokens`, or else as many characters."""
        text = passage.text
        word_ends = [found.end() for found in re.finditer(rf"\S(?=\s|\Z)|[{UNSPACED}]", text)]
        for ends in (word_ends, range(1, word_ends[0] + 1)):
            fitting = bisect_right(
                ends, self._max_tokens, key=lambda end: self._count_tokens(text[:end])
            )
            if fitting:
                break
        length = ends[max(0, fitting - 1)]
        start = Passage(passage.start, passage.start + length, text[:length], is_sentence=False)
        return Quotation([start], is_cut_off=True)


def _in_order(chosen: Sequence[Passage]) -> Quotation:
    return Quotation(sorted(chosen, key=lambda passage: passage.start))


def _ranked(
    candidates: Sequence[Candidate],
    target: set[Term],
    chosen: Sequence[Candidate],
    bonus: float,
    drafted: set[Term] | None = None,
) -> list[Candidate]:
    """By the F-score between the target's terms and the summary's, were the candidate added."""
    said = {term for each in chosen for term in each.terms}
    matched = len(said & target)
    scores = {}
    for position, candidate in enumerate(candidates, 1):
        new = candidate.terms - said
        size = len(said) + len(new) + _RECALL_WEIGHT * len(target)
        closeness = (1 + _RECALL_WEIGHT) * (matched + len(new & target)) / max(1, size)
        # An early sentence with none of the draft's topics is likelier a notice than the lead.
        is_on_topic = not drafted or not drafted.isdisjoint(topical(candidate.stems))
        scores[candidate.passage.start] = closeness + is_on_topic * bonus / math.sqrt(position)
    return sorted(candidates, key=lambda each: -scores[each.passage.start])


def _key_terms(every: Sequence[Candidate]) -> set[Term]:
    """What the text keeps coming back to."""
    uses = Counter(term for each in every for term in topical(each.stems))
    return {term for term, _ in uses.most_common(_KEY_TERMS)}


def _repeats(candidate: Candidate, chosen: Sequence[Candidate], share: float) -> bool:
    own = candidate.terms
    return any(len(own & each.terms) >= share * min(len(own), len(each.terms)) for each in chosen)
