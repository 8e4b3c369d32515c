"""Find the passages that a written sentence rests on, and how closely its words follow them."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from solq.json_text import Json
from solq.kinds.summaries.flags import has_new_number
from solq.kinds.summaries.language import Term, Words, language_of, terms, topical, triples
from solq.kinds.summaries.lead_ins import in_context, is_unfinished
from solq.kinds.summaries.passages import Passage, passages
from solq.kinds.summaries.quoting import Quotation, points_back
from solq.kinds.summaries.results import Sentence
from solq.kinds.summaries.talk import exchanges, halts, opens_as_dialogue, unnamed_speaker

# The evidence is chosen among so many of the closest passages.
_KEPT = 24
_MOST_PASSAGES = 4
_MOST_SPOKEN = 8  # Speech spreads a fact over more sentences.
# Once the evidence is this long, it gets no more passages.
_ENOUGH_CHARACTERS = 1200
_ENOUGH_OF_EXCHANGES = 2000
_PAIR_WEIGHT = 0.5  # of two neighbouring words, against a single word that is as rare
# What is left of a term's weight, each time that a chosen passage has it.
_REPEAT_WEIGHT = 0.25
# A passage may stand in for a claim if it has this share of the claim's topical words.
_SAME_TOPIC = 0.2
_SAME_TOPIC_SPOKEN = 0.5  # Out of its talk, a remark says little.
# For each further passage that it needs, it counts as having this much of them.
_NEEDY = 0.7

_DIGITS = re.compile(r"\d+")
_NUMBERED_NAME = re.compile(r"\b[A-Z]\d\b")  # such as K2
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
# Stems of English, German, French, Spanish, Russian and Chinese. `t` is what is left of `n't`.
_NEGATIONS = {
    *("no", "not", "t", "cannot", "never", "none", "nor", "without"),
    *("nicht", "kein", "pas", "не", "不", "没", "未"),
}

# By a claim's text, the part of the source that it was written from.
Origins = Mapping[str, range]
_ANYWHERE: Origins = {}


@dataclass(frozen=True)
class Claim:
    """A sentence that a model wrote, with what its sources have to say on it."""

    text: str
    evidence: list[Json]  # the closest passage first
    premise: str  # those passages in their sources' order, to be read by a model
    overlap: float | None  # from 0 to 1; None where words can't be compared
    has_new_number: bool = False
    is_copy: bool = False  # of a passage that means the same wherever it stands
    stand_ins: Sequence[Sentence] = ()  # quotations that could take its place, the best first


@dataclass(frozen=True)
class _Match:
    """A passage that shares a term with some claim."""

    document_id: str | None
    passage: Passage
    before: Passage | None
    shared: frozenset[Term]

    @property
    def needed(self) -> list[Passage]:
        """The passage, and then what it would be misread without."""
        pointed_at = [self.before] if self.before and points_back(self.passage) else []
        return [*dict.fromkeys([self.passage, *self.passage.context, *pointed_at])]

    def touches(self, part: range | None) -> bool:
        return part is None or (self.passage.start < part.stop and part.start < self.passage.end)

    def evidence(self) -> list[Json]:
        named = {} if self.document_id is None else {"document_id": self.document_id}
        return [named | passage.as_evidence() for passage in self.needed]


def find_evidence(
    sources: str | Mapping[str, str], claims: Sequence[str], origins: Origins = _ANYWHERE
) -> list[Claim]:
    """Searches one text, or several by their ids, which the evidence then has as `document_id`."""
    index = _Index(_named(sources), claims)
    return [index.claim(text, origins.get(text)) for text in claims]


def with_exchanges(
    sources: str | Mapping[str, str], claims: Sequence[Claim], origins: Origins = _ANYWHERE
) -> list[Claim]:
    """In a dialogue, a claim rests on whole exchanges. Shown lone remarks, a model doubts it."""
    named = _named(sources)
    if not all(opens_as_dialogue(text) for _, text in named):
        return [*claims]
    index = _Index(named, [claim.text for claim in claims], of_exchanges=True)
    pairs = ((claim, index.claim(claim.text, origins.get(claim.text))) for claim in claims)
    return [
        claim if claim.is_copy else replace(wide, overlap=claim.overlap, stand_ins=claim.stand_ins)
        for claim, wide in pairs
    ]


def _named(sources: str | Mapping[str, str]) -> list[tuple[str | None, str]]:
    return [(None, sources)] if isinstance(sources, str) else [*sources.items()]


class _Index:
    """Reads the sources once, and keeps where they have the claims' terms."""

    def __init__(
        self,
        sources: Sequence[tuple[str | None, str]],
        claims: Sequence[str],
        of_exchanges: bool = False,
    ) -> None:
        self._enough = _ENOUGH_OF_EXCHANGES if of_exchanges else _ENOUGH_CHARACTERS
        self._words = words = Words(language_of("\n".join(text for _, text in sources)))
        stemmed = [words.stems(claim) for claim in claims]
        wanted = {term for stems in stemmed for term in terms(stems)}
        runs = {run for stems in stemmed for run in triples(stems)}
        self._matches: list[_Match] = []
        self._places: defaultdict[Term, list[int]] = defaultdict(list)  # among the matches
        self._copied: set[Term] = set()  # the claims' runs of three words that the sources have
        self._passages = 0
        for document_id, text in sources:
            before, found = None, passages(text, words.language)
            for passage in exchanges(text, found) if of_exchanges else in_context(found):
                stems = words.stems(f"{unnamed_speaker(passage)}{passage.on_one_line}")
                self._copied |= runs & triples(stems)
                if shared := frozenset(wanted & terms(stems)):
                    for term in shared:
                        self._places[term].append(len(self._matches))
                    self._matches.append(_Match(document_id, passage, before, shared))
                self._passages += 1
                before = None if of_exchanges else passage

    def claim(self, text: str, origin: range | None) -> Claim:
        stems = self._words.stems(text)
        places = self._covering(terms(stems), origin)
        matches = [self._matches[at] for at in places]
        pieces = (piece for match in matches for piece in match.evidence())
        evidence = {(piece.get("document_id"), piece["start"]): piece for piece in pieces}
        premise = "\n".join(_lines([self._matches[at] for at in sorted(places)]))
        is_new = _has_other_number(_NUMBERED_NAME.sub(" ", text), premise)
        overlap = self._overlap(text, matches[0].passage) if matches else 0.0
        is_copy = any(
            [each.on_one_line for each in match.needed] == [text] and match.passage.is_own
            for match in matches
        )
        stand_ins = self._stand_ins(stems, matches)
        return Claim(text, [*evidence.values()], premise, overlap, is_new, is_copy, stand_ins)

    def _covering(self, own: set[Term], origin: range | None) -> list[int]:
        """The closest passage, then those that add most to it. Rare terms count for more."""
        weights = {
            term: math.log(1 + self._passages / len(self._places[term]))
            * (1 if isinstance(term, str) else _PAIR_WEIGHT)
            for term in sorted(own & self._places.keys(), key=repr)  # so that sums never vary
        }
        scores: Counter[int] = Counter()
        for term, weight in weights.items():
            for at in self._places[term]:
                scores[at] += round(1000 * weight)
        eligible = (at for at in scores if self._matches[at].touches(origin))
        closest = heapq.nsmallest(_KEPT, eligible, key=lambda at: (-scores[at], at))

        def gain(at: int) -> float:
            return math.fsum(weights.get(term, 0) for term in self._matches[at].shared)

        chosen: list[int] = []
        is_spoken = all(self._matches[at].passage.speaker for at in closest)
        characters, most = 0, _MOST_SPOKEN if is_spoken else _MOST_PASSAGES
        while closest and len(chosen) < most and characters < self._enough:
            chosen.append(best := max(closest, key=gain))
            closest.remove(best)
            characters += sum(len(each.on_one_line) for each in self._matches[best].needed)
            for term in self._matches[best].shared & weights.keys():
                weights[term] *= _REPEAT_WEIGHT
        return chosen

    def _overlap(self, claim: str, passage: Passage) -> float:
        """Halved if a name or a negation disagrees."""
        stems, closest = self._words.stems(claim), self._words.stems(passage.on_one_line)
        own, its, runs = terms(stems), terms(closest), triples(stems)
        copied = runs & self._copied
        near = len(own & its) / len(own)
        overlap = (
            0.4 * near
            # Triples count wherever they stand, which is fair to a sentence that joins two.
            + 0.45 * (len(copied) / len(runs) if runs else near)
            # What a sentence leaves out of its passage may be a condition or a doubt.
            + 0.1 * len(own & its) / max(1, len(its))
            # The first word is often the subject, which a model is apt to swap.
            + 0.05 * (stems[0] in its)
        )
        names = self._words.stems(" ".join(_NAME.findall(claim)))
        has_new_name = not all(name in self._places for name in names)
        disagrees = has_new_name or _has_other_negation(stems, closest, copied)
        return round(overlap / 2 if disagrees else overlap, 2)

    def _stand_ins(self, stems: Sequence[str], matches: Sequence[_Match]) -> list[Sentence]:
        topics = topical(stems) or stems
        found = []
        for match in matches:
            passage, *_ = needed = match.needed
            is_whole = not (passage.is_cut or is_unfinished(passage) or passage.kind == "heading")
            share = len(match.shared.intersection(topics)) / len(topics)
            is_fluent = not any(halts(each.text) for each in needed)
            least = _SAME_TOPIC_SPOKEN if passage.speaker else _SAME_TOPIC
            if is_whole and is_fluent and share >= least and passage.is_own:
                needed.sort(key=lambda each: each.start)
                speaker = unnamed_speaker(needed[0])
                text = speaker + Quotation(needed).text.removeprefix(speaker)
                sentence = {"text": text, "support": 1.0, "evidence": match.evidence()}
                found.append((share * _NEEDY ** (len(needed) - 1), sentence | {"quoted": True}))
        return [sentence for _, sentence in sorted(found, key=lambda each: -each[0])]


def _lines(matches: Sequence[_Match]) -> Iterator[str]:
    by_document: defaultdict[str | None, set[Passage]] = defaultdict(set)
    for match in matches:
        by_document[match.document_id].update(match.needed)
    for found in by_document.values():
        for passage in sorted(found, key=lambda each: each.start):
            yield unnamed_speaker(passage) + passage.on_one_line


def _has_other_number(claim: str, evidence: str) -> bool:
    """The same digits count as the same number, however they are spaced."""
    new_digits = {*_DIGITS.findall(claim)} - {*_DIGITS.findall(evidence)}
    return bool(new_digits) and has_new_number(evidence, claim)


def _has_other_negation(claim: Sequence[str], passage: Sequence[str], copied: set[Term]) -> bool:
    """A dropped negation counts only in or just before the stretch that the claim follows."""
    pairs = set(pairwise(claim))
    followed = [at for at, pair in enumerate(pairwise(passage)) if pair in pairs]
    stretch = passage[max(0, followed[0] - 1) : followed[-1] + 2] if followed else []
    if _NEGATIONS.isdisjoint(claim):
        return not _NEGATIONS.isdisjoint(stretch)
    return all(map(_NEGATIONS.isdisjoint, (passage, *copied)))
