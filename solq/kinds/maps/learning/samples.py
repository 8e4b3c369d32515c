"""Which rows a map learns from, and why a field cannot be learned. No I/O."""

import heapq
import math
import random
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress

from solq.json_text import Json
from solq.kinds.maps.options import OUTPUT, MapOptions
from solq.kinds.maps.questions import spelled

# Raise it when the same table would get other answers, so that no ledger serves the old ones.
RECIPE_VERSION = 2
FEWEST_LABELS, MOST_LABELS = 50, 10_000
FIRST_LOOK, SECOND_LOOK = 100, 400  # labelled rows on which the model is measured
_UNLABELLED = 1000  # rows that show whether the labelled ones are like the others

# With no labels, the samples grow with the root of the rows. Larger ones let the classifier take
# more of the rest, but the model must answer them.
_TEACHING_PER_ROOT, _TESTING_PER_ROOT = 8, 5
_FEWEST_TEACHING, _MOST_SAMPLED = 200, 5000
_EXPECTED_DISAGREEMENTS = 10  # in the testing sample, at the promised agreement
_LARGEST_SAMPLED_SHARE = 0.75


@dataclass
class Samples:
    """Rows by their positions, in random order. Its field names are stored as JSON."""

    rows: int  # of the table
    # For each field that is learned from its labels: some rows that have one, and some that don't.
    labelled: dict[str, list[int]] = field(default_factory=dict)
    unlabelled: dict[str, list[int]] = field(default_factory=dict)
    imitated: list[str] = field(default_factory=list)  # the fields that are learned from the model
    teaching: list[int] = field(default_factory=list)  # whose answers those are fitted on
    testing: list[int] = field(default_factory=list)  # whose answers certify them
    reasons: dict[str, str] = field(default_factory=dict)  # for each field that is not learned

    @property
    def to_embed(self) -> list[int]:
        samples = [*self.labelled.values(), *self.unlabelled.values(), self.teaching, self.testing]
        return sorted({row for sample in samples for row in sample})

    @property
    def notes(self) -> list[str]:
        return [f"{name!r} is not learned. {reason}" for name, reason in self.reasons.items()]

    def to_ask(self, look: int) -> set[int]:
        """The rows that the model answers first."""
        measured = (row for rows in self.labelled.values() for row in rows[:look])
        return {*measured, *self.teaching, *self.testing}

    def leave_to_model(self, name: str, reason: str) -> None:
        """The model then reads every row, so nothing is gained by imitating it."""
        self.labelled.pop(name, None)
        self.reasons[name] = reason
        self.stop_imitating(f"The model must read the rows anyway, for {name!r}.")

    def stop_imitating(self, reason: str) -> None:
        self.reasons = dict.fromkeys(self.imitated, reason) | self.reasons
        self.imitated, self.teaching, self.testing = [], [], []


def draw_samples(options: MapOptions, rows: Iterable[tuple[int, Json]]) -> Samples:
    """`rows` are the positions and labels of those that can run. Each takes a few bytes."""
    names = [name for name in options.questions if name in options.label_columns]
    positions, is_labelled = array("q"), {name: bytearray() for name in names}
    choices: dict[str, set[str]] = {name: set() for name in names}
    for position, labels in rows:
        positions.append(position)
        for name in names:
            is_labelled[name].append(name in labels)
            if name in labels:
                choices[name].add(spelled(labels[name]))
    # A row's lot goes by its place, so a table that is edited or grows keeps most of its samples.
    lot = random.Random(str(options.seed or 0)).random
    lots = array("d", (lot() for _ in positions))

    def drawn(count: int, among: Iterable[int] | None = None) -> list[int]:
        every = zip(lots, positions, strict=True)
        pairs = every if among is None else compress(every, among)
        return [position for _, position in heapq.nsmallest(count, pairs)]

    samples = Samples(len(positions))
    samples.imitated = [name for name in options.questions if name not in is_labelled]
    for name in options.answer_fields or [OUTPUT]:
        if name not in options.questions:
            samples.leave_to_model(name, "Only a field of choices or a bool can be learned.")
    for name, has_label in is_labelled.items():
        if (count := sum(has_label)) == samples.rows:
            samples.reasons[name] = "Every row has a label."
        elif count < FEWEST_LABELS:
            reason = f"Learning needs {FEWEST_LABELS} labels, and it has {count}."
            samples.leave_to_model(name, reason)
        elif len(choices[name]) == 1:
            samples.leave_to_model(name, "All of its labels are the same.")
        else:
            samples.labelled[name] = drawn(MOST_LABELS, has_label)
            samples.unlabelled[name] = drawn(_UNLABELLED, (not each for each in has_label))
    teaching, testing = sample_sizes(samples.rows, options.promised_agreement)
    if not has_enough_rows(samples.rows, options.promised_agreement):
        samples.stop_imitating(
            f"{samples.rows:,} rows are too few to learn from without labels, as the model would "
            f"first have to answer {teaching + testing:,}."
        )
    if samples.imitated:
        both = drawn(teaching + testing)
        samples.teaching, samples.testing = both[:teaching], both[teaching:]
    return samples


def sample_sizes(rows: int, agreement: float) -> tuple[int, int]:
    """Of the teaching and the testing sample."""
    teaching, testing = (
        min(round(factor * math.sqrt(rows)), _MOST_SAMPLED)
        for factor in (_TEACHING_PER_ROOT, _TESTING_PER_ROOT)
    )
    needed = round(_EXPECTED_DISAGREEMENTS / (1 - agreement))
    return max(teaching, _FEWEST_TEACHING), max(testing, needed)


def has_enough_rows(rows: int, agreement: float) -> bool:
    """To learn without labels."""
    return sum(sample_sizes(rows, agreement)) <= _LARGEST_SAMPLED_SHARE * rows
