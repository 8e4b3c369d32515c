"""A logistic regression on embeddings. An answer is the number of a choice."""

import base64
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solq.json_text import Json

Matrix = NDArray[np.float32]

# scikit-learn's C, for vectors that lie at a mean square distance of 1 from their centre.
_STRENGTH = 30.0
_MOST_STEPS = 200
_FOLDS, _FOLDS_OF_MANY, _MANY_ROWS = 10, 4, 2000


class Guess(NamedTuple):
    choice: int
    confidence: float


@dataclass(frozen=True)
class Classifier:
    choices: list[int]  # those that it has seen
    weights: Matrix  # a row for each of them, which ends in its bias

    @classmethod
    def from_stored(cls, stored: Json) -> Self:
        weights = np.frombuffer(base64.b64decode(stored["weights"]), "<f4")
        return cls(stored["choices"], weights.reshape(len(stored["choices"]), -1))

    def as_stored(self) -> Json:
        weights = base64.b64encode(self.weights.astype("<f4").tobytes()).decode()
        return {"choices": self.choices, "weights": weights}

    @property
    def dimensions(self) -> int:
        return int(self.weights.shape[1]) - 1

    def probabilities(self, vectors: Matrix) -> NDArray[np.float64]:
        # Unlike a matrix product, einsum starts no threads, and rounds a row alike in any batch.
        logits = np.einsum("rd,cd->rc", vectors, self.weights[:, :-1]).astype(np.float64)
        logits += self.weights[:, -1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares: NDArray[np.float64] = odds / odds.sum(axis=1, keepdims=True)
        return shares

    def guess(self, vectors: Matrix) -> list[Guess]:
        shares = self.probabilities(vectors)
        best = np.take(self.choices, shares.argmax(axis=1))
        return [*map(Guess, best.tolist(), shares.max(axis=1).tolist())]


def fit(
    vectors: Matrix, answers: Sequence[int], sureness: Sequence[float] | None = None
) -> Classifier:
    """`sureness` is the model's confidence in each answer. Its guesses count for little."""
    from sklearn.linear_model import LogisticRegression  # It takes a second to import.

    choices = sorted({*answers})
    if len(choices) == 1:
        return Classifier(choices, np.zeros((1, vectors.shape[1] + 1), np.float32))
    # Some models put all texts close together, and others do not normalize.
    centre = vectors.mean(axis=0)
    centred = vectors - centre
    spread = float(np.sqrt(np.square(centred).sum(axis=1).mean())) or 1.0
    regression = LogisticRegression(C=_STRENGTH, max_iter=_MOST_STEPS)
    # One thread gives the same bits each time, and leaves the cores to the engine. A fit that has
    # not converged is measured like any other.
    with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore"):
        regression.fit(centred / spread, answers, np.power(sureness, 3) if sureness else None)
    slopes = regression.coef_ / spread
    weights = np.column_stack([slopes, regression.intercept_ - (slopes * centre).sum(axis=1)])
    if len(choices) == 2:  # It then gives only the odds of the second.
        weights = np.vstack([np.zeros_like(weights), weights])
    return Classifier(choices, weights.astype(np.float32))


@cache
def _thread_pools() -> Any:
    """Finding them takes longer than a small fit. scikit-learn must be imported first."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def held_out(vectors: Matrix, answers: Sequence[int]) -> list[Guess]:
    """Each row's guess by a classifier that was fitted on neither that row nor a copy of it."""
    guesses = [Guess(-1, 0.0)] * len(answers)
    for rows, classifier in _folds(vectors, answers):
        for row, guess in zip(rows, classifier.guess(vectors[rows]), strict=True):
            guesses[row] = guess
    return guesses


def _folds(vectors: Matrix, answers: Sequence[int]) -> Iterator[tuple[Any, Classifier]]:
    count = _FOLDS if len(answers) < _MANY_ROWS else _FOLDS_OF_MANY
    folds = np.array([zlib.crc32(vector.tobytes()) % count for vector in vectors])
    for fold in np.unique(folds):
        if (others := folds != fold).any():
            yield np.flatnonzero(~others), fit(vectors[others], np.array(answers)[others].tolist())
