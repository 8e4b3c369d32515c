"""Choose the sentences of a quoted summary: by the text's words, or by their embeddings."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from solq.kinds.summaries.centroid import Centroid, looked_up, word_vectors
from solq.kinds.summaries.language import WORD, Term, Words, language_of, terms, topical
from solq.kinds.summaries.lead_ins import in_context, is_unfinished
from solq.kinds.summaries.passages import Passage, passages
from solq.kinds.summaries.results import Sentence
from solq.kinds.summaries.splitting import estimate_tokens
from solq.kinds.summaries.talk import halts, is_dialogue, spoken_words, unnamed_speaker

if TYPE_CHECKING:
    from solq.jobs.embedding import Vectors

_FEWEST_WORDS = 6
# A preamble is told by its topical words, which come back later far less often than the text's.
_LONGEST_PREAMBLE = 20
_NEARBY = 4
_PREAMBLE_SHARE = 0.6
_FEWEST_MISSING_RETURNS = 2

_STOCK_PHRASE = re.compile(
    r"all rights reserved|^(?:copyright\W*)?©|^copyright \W*\d{4}|intended (?:solely|recipient)"
    r"|received (?:this|it)\b.{0,30} in error|without (?:the )?(?:prior |express )+written"
    r"|accepts? no (?:liability|responsibility)|without warrant(?:y|ies) of|\buses? cookies"
    r"|you agree to (?:our|the|these)|click here|scroll down for|to unsubscribe|版权所有",
    re.IGNORECASE,
)
_HE_OR_SHE = re.compile(r"\b(?:he|she|him|his|her|hers)\b", re.IGNORECASE)
# A capital inside a sentence, or a first word that acts as only a person does.
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]|^(?!He|She)[A-Z][a-z]+ (?:said|says|told)\b")
_SOMEONE = re.compile(r"(?:An?|The) (?:[\w'’-]+ ){1,8}$")
_OPENS_WITH_PRONOUN = re.compile(
    r"\W*(?:(?:and|but|so|yet|now|then|however|also|meanwhile),? )?"
    r"(?:(?:he|she|it|they|his|her|its|their|this|that|these|those|such|either)\b"
    r"|(?:er|sie|dies|diese[rs]?|ils?|elles?|cela|ella|ellos|esto|eso|он[аои]?|это)\b"
    r"|[他她它这這那其该該此彼]|それ|これ)",
    re.IGNORECASE,
)

# What a text's first sentence gains for coming first. The nth gains this over the root of n.
_EARLY_BONUS = 0.25
_EARLY_BONUS_BY_EMBEDDINGS = 0.75  # Cosines lie further apart than F-scores.
# In the F-score against the key terms, precision counts for more than recall.
_RECALL_WEIGHT = 0.5
# Two sentences that share this much of the shorter one's terms say the same.
_REPEAT = 0.3
# Of a longer text's sentences, only those that say most are compared as vectors.
_MOST_VECTORS = 2000
_SHORTEST_SUBJECT = 4
# The stems of an instruction that do not say what it is about.
_ASKING = re.compile(
    "about|brief|describ|doe|each|explain|focus|from|give|have|keep|list|main|mention|name|onli"
    "|pleas|quot|sentenc|short|should|summar.*|tell|text|that|them|they|this|what|when|where|which"
    "|with"
)
_KEY_TERMS = 40
# If nothing fits `max_tokens`, the best is taken of those up to so many times the shortest.
_MOST_OVER_SHORTEST = 2
# A text of several sections gets a sentence for so many of `max_tokens`.
_TOKENS_A_STRETCH = 50


@dataclass(frozen=True)
class Candidate:
    passage: Passage
    stems: list[str]
    terms: set[Term]
    needs: Passage | None  # the passage before it, if its "he" or "it" points there


# For some candidates, how good a summary each would make with those that are chosen already.
Scorer = Callable[[Sequence[Candidate], Sequence[Candidate]], Sequence[float]]


def _candidates_of(found: Sequence[Passage], words: Words) -> list[Candidate]:
    candidates, is_spoken = [], is_dialogue(found)
    for before, passage in zip([None, *found], found, strict=False):
        stems = words.stems(spoken_words(passage) if is_spoken else passage.on_one_line)
        needs = before if points_back(passage) else None
        candidates.append(Candidate(passage, stems, terms(stems), needs))
    return candidates


def points_back(passage: Passage) -> bool:
    """It opens with a pronoun, or has a "he" or "she" before it has named anyone."""
    text = passage.on_one_line
    if _OPENS_WITH_PRONOUN.match(text):
        return True
    pronoun = _HE_OR_SHE.search(text)
    before = text[: pronoun.start()] if pronoun else ""
    return bool(pronoun) and not (_NAME.search(before) or _SOMEONE.match(before))


def _own_words(found: Sequence[Passage]) -> Sequence[Passage]:
    """Without older mail, block quotes and a mail's addresses, if its writer says anything else."""
    own = [each for each in found if each.is_own]
    if not any(each.kind in ("text", "row") and WORD.search(each.text) for each in own):
        return found
    # A reply's subject was written by someone else.
    shown = ("Subject",) if len(own) == len(found) else ()
    return [each for each in own if each.kind != "mail header" or each.text.startswith(shown)]


def _best_kind(every: Sequence[Candidate]) -> list[Candidate]:
    """Full sentences, or failing those whatever the text has: short ones, items or rows.

    A list keeps its items when there is only an opening line, or a closing one, to quote instead.
    """
    worded = [each for each in every if each.stems and not is_unfinished(each.passage)]
    own = [each for each in worded if not _STOCK_PHRASE.search(each.passage.on_one_line)] or worded
    full = [each for each in own if each.passage.is_sentence and len(each.stems) >= _FEWEST_WORDS]
    is_prose = 4 * sum(len(each.stems) for each in full) >= sum(len(each.stems) for each in own)
    return (full if is_prose else own) or list(every)


def _best_remarks(every: Sequence[Candidate]) -> list[Candidate]:
    """The half of a talk's statements that say most, and most fluently."""
    whole = [each for each in every if each.passage.is_sentence and not each.passage.context]
    statements = [each for each in whole if not each.passage.on_one_line.endswith(("?", "？"))]
    statements.sort(key=lambda each: halts(each.passage.on_one_line) - len(topical(each.stems)))
    best = statements[: -(-len(statements) // 2)]
    return sorted(best or every, key=lambda each: each.passage.start)


def _without_preamble(every: Sequence[Candidate]) -> Sequence[Candidate]:
    """Drops a notice or a disclaimer from the start of a text, whatever its language."""
    topics = [topical(each.stems) for each in every]
    last_use = {term: at for at, own in enumerate(topics) for term in own}
    later = max(_NEARBY, min(len(every) // 4, _LONGEST_PREAMBLE // 2))
    opening = topics[: min(len(every) // 2, 2 * _LONGEST_PREAMBLE)]
    returns = [sum(last_use[term] >= at + later for term in own) for at, own in enumerate(opening)]
    expected = _PREAMBLE_SHARE * sum(returns) / max(1, sum(map(len, opening)))
    shortfalls = (expected * len(own) - count for own, count in zip(opening, returns, strict=True))
    missing = list(accumulate(shortfalls, initial=0.0))[: _LONGEST_PREAMBLE + 1]
    start = missing.index(max(missing))
    return every[start:] if missing[start] >= _FEWEST_MISSING_RETURNS else every


@dataclass(frozen=True)
class Quotation:
    passages: list[Passage]  # in the source's order

    @property
    def is_cut_off(self) -> bool:
        return any(passage.is_cut for passage in self.passages)

    @property
    def sentences(self) -> list[Sentence]:
        """Each is its own evidence."""
        return [
            {"text": passage.on_one_line, "support": 1.0, "evidence": [passage.as_evidence()]}
            for passage in self.passages
        ]

    @property
    def text(self) -> str:
        """An item, or what has no sentence end, gets a line of its own and so runs into nothing."""
        pieces = [passage.on_one_line for passage in self.passages[:1]]
        if len({passage.speaker for passage in self.passages}) > 1:
            pieces.insert(0, unnamed_speaker(self.passages[0]))
        for before, passage in pairwise(self.passages):
            is_in_list = before.is_item and before.line is not passage.line
            if passage.is_item and passage.context:
                pieces.append(f"\n{passage.line.label} " if passage.line.label else "\n")
            elif passage.speaker != before.speaker:  # It must not pass for the other's words.
                pieces.append(f"\n{unnamed_speaker(passage)}")
            elif is_in_list or not before.is_sentence or passage.kind == "heading":
                pieces.append("\n")
            elif not re.search("[。！？]", before.text[-3:]):
                pieces.append(" ")
            pieces.append(passage.on_one_line)
        return "".join(pieces)


class Quoter:
    def __init__(
        self, source: str, ends: Sequence[int], max_tokens: int, instruction: str = ""
    ) -> None:
        """`ends` are those of the text's sections. An instruction says what to look for."""
        self._source, self.ends, self.max_tokens = source, ends, max_tokens
        self._words, self._instruction = Words(language_of(source)), instruction.strip()
        # About as many as a written summary is asked for.
        self._sentences = 1 if max_tokens < 100 else 2 if max_tokens < 180 else 3
        if max_tokens > 300:
            self._sentences = max_tokens // 75

    def texts_to_embed(self) -> list[str]:
        """There are none if there is nothing to choose from."""
        pool = self._pool([*map(self._richest, self._by_section())])
        texts = [each.passage.on_one_line for each in pool] + [self._instruction]
        return [*dict.fromkeys(filter(None, texts))] if len(pool) > 1 else []

    def summary(
        self, embeddings: Mapping[str, "Vectors"] | None = None
    ) -> tuple[Quotation, list[Quotation]]:
        """The whole text's quotation, and that of each section."""
        sections, shortlists = [], []
        for candidates in self._by_section():
            sections.append(self._quote(candidates, self._by_words(candidates), _EARLY_BONUS))
            shortlists.append(self._richest(candidates))
        if (len(sections) == 1 and not embeddings) or not (pool := self._pool(shortlists)):
            return sections[0], sections
        scorer = self._by_vectors(pool, embeddings)
        if len(sections) > 1:
            return self._quote_stretches(pool, scorer), sections
        whole = self._quote(pool, scorer, _EARLY_BONUS_BY_EMBEDDINGS)
        return whole, [whole]

    def _by_section(self) -> Iterator[list[Candidate]]:
        """A sentence that crosses a section's end belongs to the section where it starts."""
        remaining = in_context(passages(self._source, self._words.language))
        passage = next(remaining, None)
        for end in self.ends:
            own = []
            while passage and passage.start < end:
                own.append(passage)
                passage = next(remaining, None)
            found = _best_kind(_without_preamble(_candidates_of(_own_words(own), self._words)))
            if is_dialogue(own) and not self._instruction:
                found = _best_remarks(found)
            # If the first sentence points at anything, that is a heading or a preamble.
            yield [replace(found[0], needs=None), *found[1:]] if found else []

    def _richest(self, candidates: list[Candidate]) -> list[Candidate]:
        """A section's share of the sentences that are compared as vectors."""
        room = max(1, _MOST_VECTORS // len(self.ends))
        if len(candidates) <= room:
            return candidates
        asked = self._relevance(candidates)
        free = [each for each in candidates if not each.needs]
        best = sorted(free, key=lambda each: (-asked[each.passage], -len(topical(each.stems))))
        return sorted(best[:room], key=lambda each: each.passage.start)

    def _pool(self, shortlists: Sequence[list[Candidate]]) -> list[Candidate]:
        """What a section quotes for lack of better, the whole text need not."""
        if len(shortlists) == 1:
            return shortlists[0]
        every = {each.passage: each for own in shortlists for each in own}
        own_words = _own_words([*every])
        clear = [passage for passage in own_words if not points_back(passage)] or own_words
        return _best_kind([replace(every[passage], needs=None) for passage in clear])

    def _by_words(self, candidates: Sequence[Candidate]) -> Scorer:
        """The F-score between the text's key terms and the summary's."""
        target, asked = _key_terms(candidates), self._relevance(candidates)

        def scores(some: Sequence[Candidate], chosen: Sequence[Candidate]) -> list[float]:
            said = {term for each in chosen for term in each.terms}
            matched, found = len(said & target), []
            for each in some:
                new = each.terms - said
                size = max(1, len(said) + len(new) + _RECALL_WEIGHT * len(target))
                closeness = (1 + _RECALL_WEIGHT) * (matched + len(new & target)) / size
                found.append(closeness + asked[each.passage])
            return found

        return scores

    def _by_vectors(
        self, pool: Sequence[Candidate], embeddings: Mapping[str, "Vectors"] | None
    ) -> Scorer:
        if embeddings:
            vectors = looked_up([each.passage.on_one_line for each in pool], embeddings)
        else:
            vectors = word_vectors([_subjects(each.stems) for each in pool])
        centroid = Centroid(vectors, [len(topical(each.stems)) or 1 for each in pool])
        rows = {each.passage: row for row, each in enumerate(pool)}
        asked = self._relevance(pool)
        if embeddings and self._instruction in embeddings:
            asked = dict(zip(rows, centroid.likeness(embeddings[self._instruction]), strict=True))

        def scores(some: Sequence[Candidate], chosen: Sequence[Candidate]) -> list[float]:
            near = centroid.closeness(*([rows[it.passage] for it in own] for own in (some, chosen)))
            return [value + asked[it.passage] for it, value in zip(some, near, strict=True)]

        return scores

    def _relevance(self, candidates: Sequence[Candidate]) -> dict[Passage, float]:
        """How many of the instruction's words each has, from 0 to 1. Rare ones count for more."""
        stems = self._words.stems(self._instruction)
        if not (wanted := {word for word in _subjects(stems) if not _ASKING.fullmatch(word)}):
            return dict.fromkeys((each.passage for each in candidates), 0.0)
        held = {
            each.passage: wanted & _subjects(self._words.stems(each.passage.speaker) + each.stems)
            for each in candidates
        }
        uses = Counter(word for words in held.values() for word in words)
        weights = {word: math.log((1 + len(held)) / count) for word, count in uses.items()}
        sums = {passage: math.fsum(weights[it] for it in words) for passage, words in held.items()}
        most = max(sums.values(), default=0) or 1
        return {passage: value / most for passage, value in sums.items()}

    def _quote(self, candidates: Sequence[Candidate], scorer: Scorer, bonus: float) -> Quotation:
        chosen: list[Candidate] = []
        while len(chosen) < self._sentences:
            ranked = _ranked(candidates, scorer, chosen, bonus)
            fresh = (each for each in ranked if not _repeats(each, chosen, _REPEAT))
            if not (best := _first_that_fits(fresh, chosen, self.max_tokens)):
                break
            chosen.append(best)
        if candidates and not chosen:
            chosen.append(_too_long(_ranked(candidates, scorer, [], bonus)))
        return _quotation(chosen)

    def _quote_stretches(self, candidates: Sequence[Candidate], scorer: Scorer) -> Quotation:
        """Takes a sentence from each stretch of the text, first to last."""
        count = min(len(candidates), max(1, self.max_tokens // _TOKENS_A_STRETCH))
        chosen: list[Candidate] = []
        for at in range(count):
            first, last = (edge * len(candidates) // count for edge in (at, at + 1))
            # Only the start of the whole text is likely to say what it is about.
            ranked = _ranked(candidates[first:last], scorer, chosen, 0 if at else _EARLY_BONUS)
            # A stretch that resembles an earlier one is still quoted, if not word for word.
            fresh = [each for each in ranked if not _repeats(each, chosen, 1)]
            fresh.sort(key=lambda each: _repeats(each, chosen, _REPEAT))
            # Each stretch leaves the later ones their share of the tokens.
            if best := _first_that_fits(fresh, chosen, self.max_tokens * (at + 1) // count):
                chosen.append(best)
        if not chosen:
            ranked = _ranked(candidates, scorer, [], _EARLY_BONUS)
            chosen.append(_first_that_fits(ranked, [], self.max_tokens) or _too_long(ranked))
        return _quotation(chosen)


def _first_that_fits(
    ranked: Iterable[Candidate], chosen: Sequence[Candidate], max_tokens: int
) -> Candidate | None:
    so_far = _quotation(chosen)
    quoted, room = set(so_far.passages), max_tokens - estimate_tokens(so_far.text)
    for candidate in ranked:
        added = {candidate.passage, *candidate.passage.context} - quoted
        if not added or (candidate.needs and candidate.needs not in quoted | added):
            continue
        # The first count is cheap. The second has what joins the passages too.
        if estimate_tokens("".join(each.on_one_line for each in added)) > room + 1:
            continue
        if estimate_tokens(_quotation([*chosen, candidate]).text) <= max_tokens:
            return candidate
    return None


def _too_long(ranked: Sequence[Candidate]) -> Candidate:
    """For when none fits. Any cut might change what it says, so it stays whole."""
    free = [each for each in ranked if not each.needs]
    longest = _MOST_OVER_SHORTEST * min(map(_length, free))
    return next(each for each in free if _length(each) <= longest)


def can_be_quoted(source: str, sentences: Sequence[Sentence]) -> bool:
    """Whether these sentences of a stored summary are whole, and lack nothing that they need."""
    found = _own_words([*in_context(passages(source, language_of(source)))])
    stored = {(each["evidence"][0]["start"], each["text"]) for each in sentences}
    quoted = {each for each in found if (each.start, each.on_one_line) in stored}
    needed = {needed for each in quoted for needed in each.context}
    is_whole = all(not is_unfinished(each) for each in quoted - needed)
    return len(quoted) == len(stored) and needed <= quoted and is_whole


def _quotation(chosen: Sequence[Candidate]) -> Quotation:
    quoted = {needed for each in chosen for needed in (each.passage, *each.passage.context)}
    return Quotation(sorted(quoted, key=lambda passage: passage.start))


def _length(candidate: Candidate) -> int:
    return sum(len(each.on_one_line) for each in (candidate.passage, *candidate.passage.context))


def _ranked(
    candidates: Sequence[Candidate], scorer: Scorer, chosen: Sequence[Candidate], bonus: float
) -> list[Candidate]:
    scores = [
        score + bonus / math.sqrt(position)
        for position, score in enumerate(scorer(candidates, chosen), 1)
    ]
    return [candidates[at] for at in sorted(range(len(scores)), key=lambda at: -scores[at])]


def _subjects(stems: Sequence[str]) -> set[str]:
    """A few more words than are topical."""
    longer = {stem for stem in stems if len(stem) >= _SHORTEST_SUBJECT}
    return longer | {"".join(term) for term in topical(stems)}


def _key_terms(every: Sequence[Candidate]) -> set[Term]:
    """What the text keeps coming back to."""
    uses = Counter(term for each in every for term in topical(each.stems))
    return {term for term, _ in uses.most_common(_KEY_TERMS)}


def _repeats(candidate: Candidate, chosen: Sequence[Candidate], share: float) -> bool:
    own = candidate.terms
    return any(len(own & each.terms) >= share * min(len(own), len(each.terms)) for each in chosen)
