"""The steps between a learning map's stages, which draw the samples, fit and decide."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from solq.api_errors import APIError
from solq.batches.records import BatchRecord, OpenItem, Stage
from solq.json_text import Json
from solq.kinds.base import Context
from solq.kinds.maps.labels import Labels
from solq.kinds.maps.learning.samples import FIRST_LOOK, SECOND_LOOK, Samples, draw_samples
from solq.kinds.maps.options import MapOptions
from solq.kinds.maps.planner import record_of
from solq.kinds.maps.questions import spelled
from solq.kinds.vectors import load_vectors
from solq.store.batches import items

if TYPE_CHECKING:
    from solq.jobs.embedding import Vectors
    from solq.kinds.maps.learning.thresholds import Verdict

# What a stage does. Without any, and after the batch has expired, the rows only wait.
EMBED, ASK, CLASSIFY, REST = "embed", "ask", "classify", "rest"
# The keys of a row's progress.
STUDY, IS_ASKED, RESULT, WAS_COMPUTED = "study", "is_asked", "result", "was_computed"

_MOST_ASKED_AT_ONCE = 1000


@dataclass
class Study:
    """All that the stages hand on. It is the leading row's progress, so it is stored as JSON."""

    samples: Samples
    embedded: list[int]  # the positions of the samples' rows, in the order of their vectors
    job_ids: list[str] = field(default_factory=list)  # which hold those vectors
    look: int = FIRST_LOOK
    to_ask: list[int] = field(default_factory=list)
    # Each has `classifiers` by field, and the `threshold` that all of those must pass.
    rules: list[Json] = field(default_factory=list)
    findings: dict[str, Json] = field(default_factory=dict)  # by field, for the report
    own_seconds: float = 0
    model_seconds: float = 0
    model_rows: int = 0  # that it computed in that time
    error: Json | None = None  # of an embedding job

    @classmethod
    def from_stored(cls, stored: Json) -> Self:
        return replace(cls(**stored), samples=Samples(**stored["samples"]))


def decided_in(batch: BatchRecord) -> Json:
    """What the batch's present stage does, as `phase`, and what has been found so far."""
    decided: Json = (batch.spec.get("stages") or [{"phase": None}])[-1]
    return decided


class Steps:
    def __init__(
        self, context: Context, batch: BatchRecord, options: MapOptions, labels: Labels
    ) -> None:
        self._context, self._batch, self._options, self._labels = context, batch, options, labels

    def next_stage(self) -> Stage:
        """Raises `APIError` if the batch cannot go on."""
        self._began, before = time.monotonic(), decided_in(self._batch)
        if self._batch.expired_at:  # Its rows fail as they start. A retry learns anew.
            return Stage({"phase": None})
        if before["phase"] is None:
            return self._draw()
        leader = next(self._rows([before["leader"]]), None)
        if leader is None or STUDY not in (leader.progress or ()):
            message = f"Learning has stopped, because row {before['leader'] + 1:,} failed."
            raise APIError(500, "cannot_continue", message)
        self._leader, self._study = leader, Study.from_stored(leader.progress[STUDY])
        if error := self._study.error:
            message = f"The rows could not be embedded. {error['message']}"
            raise APIError(500, error["code"], message)
        if before["phase"] == ASK:
            self._study.model_seconds += self._batch.busy_seconds
            return self._ask() if self._study.to_ask else self._decide()
        self._study.own_seconds += self._batch.busy_seconds
        return self._screen() if before["phase"] == EMBED else self._stage(REST)

    def _draw(self) -> Stage:
        database, batch_id = self._context.database, self._batch.id
        self._leader = next(items.open_from(database, batch_id))
        rows = ((row.position, self._labels_of(row)) for row in items.open_from(database, batch_id))
        samples = draw_samples(self._options, rows)
        self._study = Study(samples, samples.to_embed)
        return self._stage(EMBED if self._study.embedded else REST)

    def _screen(self) -> Stage:
        """Before the model is asked, since its answers on labelled rows would be in vain."""
        from solq.kinds.maps.learning.thresholds import covers  # numpy is slow to import.

        samples = self._study.samples
        self._load_vectors()
        for name, rows in [*samples.labelled.items()]:
            if not covers(self._vectors_of(rows), self._vectors_of(samples.unlabelled[name])):
                reason = "Part of the table is unlike all labelled rows. Label a random sample."
                samples.leave_to_model(name, reason)
        self._study.to_ask = sorted(samples.to_ask(FIRST_LOOK))
        return self._ask() if self._study.to_ask else self._stage(REST)

    def _ask(self) -> Stage:
        """In waves, which leave room in the key's queue."""
        study = self._study
        count = max(1, min(_MOST_ASKED_AT_ONCE, self._context.settings.max_queued // 2))
        wave, study.to_ask = study.to_ask[:count], study.to_ask[count:]
        return self._stage(ASK, wave)

    def _decide(self) -> Stage:
        study, samples = self._study, self._study.samples
        self._load_vectors()
        self._read_answers()
        verdicts: dict[tuple[str, ...], Verdict] = {
            (name,): self._compare(name) for name in samples.labelled
        }
        if study.look == FIRST_LOOK and not all(each.is_clear for each in verdicts.values()):
            # Measuring the model is to cost no more than letting it answer the unlabelled rows.
            study.look = min(SECOND_LOOK, max(map(len, samples.unlabelled.values())))
            if more := samples.to_ask(study.look) - samples.to_ask(FIRST_LOOK):
                study.to_ask = sorted(more)
                return self._ask()
        if samples.imitated:
            verdicts[*samples.imitated,] = self._imitate()
        for names, verdict in verdicts.items():
            threshold = verdict.threshold if verdict.classifiers else None
            study.findings |= dict.fromkeys(names, verdict.figures | {"threshold": threshold})
            if verdict.reason:
                samples.reasons |= dict.fromkeys(names, verdict.reason)
            else:
                stored = {name: each.as_stored() for name, each in verdict.classifiers.items()}
                study.rules.append({"classifiers": stored, "threshold": threshold})
        return self._stage(CLASSIFY if study.rules else REST)

    def _compare(self, name: str) -> "Verdict":
        from solq.kinds.maps.learning.thresholds import compare

        rows = [row for row in self._study.samples.labelled[name] if row in self._given]
        labels = [self._numbers[name][spelled(self._given[row][name])] for row in rows]
        answers = (self._answer(row, name) for row in rows[: max(FIRST_LOOK, self._study.look)])
        answered = {at: answer for at, answer in enumerate(answers) if answer is not None}
        return compare(name, self._vectors_of(rows), labels, answered)

    def _imitate(self) -> "Verdict":
        from solq.kinds.maps.learning.thresholds import imitate

        samples = self._study.samples
        answered = zip(samples.teaching, *self._answers(samples.teaching).values(), strict=True)
        teaching = [row for row, *answers in answered if None not in answers]
        taught: dict[str, Any] = self._answers(teaching)  # None of them is None.
        sureness = {
            name: [self._results[row]["confidence"].get(name) or 1.0 for row in teaching]
            for name in taught
        }
        tested = self._answers(samples.testing)
        return imitate(
            self._vectors_of(teaching),
            taught,
            self._vectors_of(samples.testing),
            tested,
            self._options.promised_agreement,
            samples.rows,
            sureness,
        )

    def _stage(self, phase: str, asked: Sequence[int] = ()) -> Stage:
        study, leader = self._study, self._leader
        study.own_seconds += time.monotonic() - self._began
        reasons, notes = study.samples.reasons, study.samples.notes
        decided: Json = {"phase": phase, "leader": leader.position}
        if phase in (CLASSIFY, REST):
            study.samples, study.embedded, study.job_ids = Samples(0, reasons=reasons), [], []
            per_row = study.model_seconds / study.model_rows if study.model_rows else None
            decided |= {"findings": study.findings, "reasons": reasons}
            decided |= {"own_seconds": study.own_seconds, "seconds_per_row": per_row}
        if phase == REST:
            return Stage(decided, notes=notes)
        woken: dict[int, Json] = {row: {IS_ASKED: True} for row in asked}
        own = (leader.progress or {}) | woken.get(leader.position, {}) | {STUDY: asdict(study)}
        return Stage(decided, only=woken | {leader.position: own}, notes=notes)

    def _rows(self, positions: Sequence[int]) -> Iterator[OpenItem]:
        return items.open_at(self._context.database, self._batch.id, positions)

    def _labels_of(self, row: OpenItem) -> Json:
        return self._labels.of(record_of(row.input), row.position)

    def _read_answers(self) -> None:
        self._given: dict[int, Json] = {}  # the labels of each row
        self._results: dict[int, Json] = {}  # of those that the model has answered
        self._study.model_rows = 0
        for row in self._rows(self._study.embedded):
            progress = row.progress or {}
            self._given[row.position] = self._labels_of(row)
            self._study.model_rows += progress.get(WAS_COMPUTED, False)
            if RESULT in progress and not progress[RESULT]["error"]:
                self._results[row.position] = progress[RESULT]

    def _answers(self, rows: Sequence[int]) -> dict[str, list[int | None]]:
        names = self._study.samples.imitated
        return {name: [self._answer(row, name) for row in rows] for name in names}

    def _answer(self, row: int, name: str) -> int | None:
        if (result := self._results.get(row)) is None:
            return None
        return self._numbers[name].get(spelled(result["output"].get(name)))

    @cached_property
    def _numbers(self) -> dict[str, dict[str, int]]:
        """Of each field's choices."""
        return {
            name: {spelled(choice): at for at, choice in enumerate(question.choices)}
            for name, question in self._options.questions.items()
        }

    def _load_vectors(self) -> None:
        embedded = self._study.embedded
        self._vectors = load_vectors(self._context.database, self._study.job_ids, len(embedded))
        self._places = {row: at for at, row in enumerate(embedded)}

    def _vectors_of(self, rows: Sequence[int]) -> "Vectors":
        return self._vectors[[self._places[row] for row in rows]]
