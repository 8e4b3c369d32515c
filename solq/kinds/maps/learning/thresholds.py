"""Where a classifier may answer: in the rows whose confidence is above a threshold. No I/O."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from solq.json_text import Json
from solq.kinds.maps import binomial
from solq.kinds.maps.accuracy import SIGNIFICANT_BELOW, rounded_outwards, share_right
from solq.kinds.maps.learning.classifier import Classifier, Guess, Matrix, fit, held_out

ALWAYS, NEVER = 0.0, 1.0

_RISK = 0.05  # of an interval, half of it on each side
_HANDED_SHARES = (0.1, 0.25, 0.5, 0.75)  # of the rows, which a threshold may leave to the model
_FEWEST_COMPARED = 30
_LEAST_LIKE_SHARES = (0.1, 0.25, 0.5)  # of the unlabelled rows
_FEWEST_TO_COVER, _MOST_TO_COVER = 50, 2000
_SMALLEST_USEFUL_SHARE = 0.1
_FEWEST_LOST = 3  # rows of one choice


@dataclass
class Verdict:
    """On some fields. With no classifiers, it has a `reason`."""

    classifiers: dict[str, Classifier] = field(default_factory=dict)
    threshold: float = NEVER
    figures: Json = field(default_factory=dict)  # for the report
    reason: str | None = None
    is_clear: bool = True  # or else more rows might change it


class Pair(NamedTuple):
    """A labelled row that both have answered."""

    confidence: float
    classifier_is_right: bool
    model_is_right: bool


def covers(labelled: Matrix, unlabelled: Matrix) -> bool:
    """False if some part of the table has hardly any labels, so that they can't measure it.

    A classifier learns to tell the two apart. Where the most unlike tenth of the unlabelled rows
    lie, so should a tenth of the labelled ones. Significantly under half as many fail the test.
    """
    if len(unlabelled) < _FEWEST_TO_COVER:
        return True
    labelled = labelled[:_MOST_TO_COVER]
    count = len(labelled)
    guesses = held_out(np.vstack([labelled, unlabelled]), [0] * count + [1] * len(unlabelled))
    unlike = np.array([sure if choice else 1 - sure for choice, sure in guesses])
    for share in _LEAST_LIKE_SHARES:
        among = int((unlike[:count] >= np.quantile(unlike[count:], 1 - share)).sum())
        if binomial.upper_bound(among, count, _RISK) < share / 2:
            return False
    return True


def compare(
    name: str, vectors: Matrix, labels: Sequence[int], answers: Mapping[int, int]
) -> Verdict:
    """With labels. `answers` are the model's for a random sample of these rows, by their index."""
    if len(answers) < _FEWEST_COMPARED:
        return Verdict(reason="The model failed on most of the rows that were to measure it.")
    guesses = held_out(vectors, labels)
    is_right = [guess.choice == label for guess, label in zip(guesses, labels, strict=True)]
    pairs = [
        Pair(guesses[row].confidence, is_right[row], answer == labels[row])
        for row, answer in answers.items()
    ]
    between = np.quantile([guess.confidence for guess in guesses], _HANDED_SHARES).tolist()
    candidates = [ALWAYS, *between, NEVER]
    threshold, is_clear = best_threshold(pairs, candidates)
    if threshold == ALWAYS:
        outcomes = is_right
    else:
        outcomes = [own if sure > threshold else other for sure, own, other in pairs]
    figures = {
        # These rows also chose the threshold, so the interval must hold for every candidate.
        **share_right(sum(outcomes), len(outcomes), _RISK / len(candidates)),
        "classifier": share_right(sum(is_right), len(is_right)),
        "model": share_right(sum(pair.model_is_right for pair in pairs), len(pairs)),
    }
    if threshold == NEVER:
        reason = "The model is right more often than the classifier."
        return Verdict({}, NEVER, figures, reason, is_clear)
    return Verdict({name: fit(vectors, labels)}, threshold, figures, None, is_clear)


def best_threshold(pairs: Sequence[Pair], candidates: Sequence[float]) -> tuple[float, bool]:
    """Also says whether the classifier alone is clearly the better. The candidates are in order.

    If it is, the model gets only those of the less sure rows in which it is clearly the better.
    If not, the threshold that gets the most rows right wins, and the lowest among equals.
    """

    def wins(low: float, high: float) -> tuple[int, int]:
        """The rows that only the classifier got right, and those that only the model did."""
        counts = Counter((own, other) for sure, own, other in pairs if low < sure <= high)
        return counts[True, False], counts[False, True]

    def is_clear(more: int, fewer: int) -> bool:
        return more > fewer and binomial.paired_p_value(more, fewer) < SIGNIFICANT_BELOW

    leads = is_clear(*wins(-1, NEVER))
    best = candidates[0]
    for higher in candidates[1:]:
        classifier, model = wins(best, higher)
        if is_clear(model, classifier) if leads else model > classifier:
            best = higher
    return best, leads


def imitate(
    teaching: Matrix,
    taught: Mapping[str, Sequence[int]],
    testing: Matrix,
    tested: Mapping[str, Sequence[int | None]],
    agreement: float,
    rows: int,
    sureness: Mapping[str, Sequence[float]] | None = None,
) -> Verdict:
    """With no labels: from the model's answers on two samples, by field. None is a failure.

    The fields share one threshold, and a row agrees only if all of them do. `sureness` is that of
    each taught answer.
    """
    for name, answers in taught.items():
        if len({*answers}) < 2:
            return Verdict(reason=f"The model gave every sampled row the same {name!r}, or none.")
    classifiers = {name: fit(teaching, taught[name], (sureness or {}).get(name)) for name in taught}
    guesses = zip(*(classifiers[name].guess(testing) for name in tested), strict=True)
    trials = [*map(Trial.of, guesses, zip(*tested.values(), strict=True))]

    def agreeing(share: float, wrong: int) -> float:
        """Of the table, if this share of the untaught rows differs. The samples' own rows agree."""
        return min(1.0, 1 - (share * (rows - len(teaching)) - wrong) / rows)

    def interval(wrong: int) -> tuple[float, float]:
        least, most = binomial.interval(wrong, len(trials), _RISK)
        return agreeing(most, wrong), agreeing(least, wrong)

    allowed = -1
    while allowed < len(trials) and interval(allowed + 1)[0] >= agreement:
        allowed += 1
    threshold = lowest_threshold(trials, allowed, 2 * (1 - agreement))
    taken = [trial for trial in trials if trial.confidence > threshold]
    if len(taken) < _SMALLEST_USEFUL_SHARE * len(trials):
        return Verdict(reason="The classifier agrees with the model too seldom.")
    wrong = sum(bool(trial.missed) for trial in taken)
    figures = {
        "rows": len(trials),
        "agreement": agreeing(wrong / len(trials), wrong),
        "interval": rounded_outwards(*interval(wrong)),
        "agreement_where_learned": 1 - wrong / len(taken),
    }
    return Verdict(classifiers, threshold, figures)


class Trial(NamedTuple):
    """A row of the testing sample. An answer is the number of its field, and the choice."""

    confidence: float  # the least of its fields'
    answers: list[tuple[int, int | None]]  # the model's
    missed: list[tuple[int, int | None]]  # those of them that the classifier did not give

    @classmethod
    def of(cls, guesses: Sequence[Guess], answers: Sequence[int | None]) -> "Trial":
        missed = [(at, each) for at, each in enumerate(answers) if each != guesses[at].choice]
        return cls(min(guess.confidence for guess in guesses), [*enumerate(answers)], missed)


def lowest_threshold(trials: Sequence[Trial], allowed: int, worst_share: float) -> float:
    """A fixed-sequence test: it lowers the threshold until more than `allowed` rows would differ.

    Disagreement only grows on the way, so testing every threshold costs no more risk than one.
    A few wrong rows can still do harm, so it stops before they are most of any one choice's, and
    goes back until they are at most `worst_share` of the classifier's own.
    """
    counts = Counter(answer for trial in trials for answer in trial.answers)
    lost = Counter[tuple[int, int | None]]()
    ranked = sorted(trials, key=lambda trial: -trial.confidence)
    threshold, wrong = NEVER, 0
    belows = [*(trial.confidence for trial in ranked[1:]), ALWAYS]
    for taken, (trial, below) in enumerate(zip(ranked, belows, strict=True), 1):
        wrong += bool(trial.missed)
        lost.update(each for each in trial.missed if each[1] is not None)
        if wrong > allowed or any(
            lost[each] >= _FEWEST_LOST and 2 * lost[each] > counts[each] for each in trial.missed
        ):
            break
        if below < trial.confidence and wrong <= worst_share * taken:
            threshold = below
    return threshold
