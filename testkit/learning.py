"""A map that learns without labels, replayed on answers that the model has given already."""

import numpy as np

from solq.kinds.maps.learning.samples import draw_samples
from solq.kinds.maps.learning.thresholds import imitate
from solq.kinds.maps.options import MapOptions


def replay(vectors, answers, seed, agreement=0.95, sureness=None):
    """Returns the table's answers, and the share of its rows that the model had to read."""
    options = MapOptions(prompt="a", fields=["k:bool"], learn=True, agreement=agreement, seed=seed)
    samples = draw_samples(options, ((row, {}) for row in range(len(answers))))
    teaching, testing = samples.teaching, samples.testing
    taught, tested = ({"k": answers[rows].tolist()} for rows in (teaching, testing))
    sure = None if sureness is None else {"k": sureness[teaching].tolist()}
    given = vectors[teaching], taught, vectors[testing], tested
    verdict = imitate(*given, agreement, len(answers), sure)
    if verdict.reason:
        return answers, 1.0
    choices, confidences = map(np.array, zip(*verdict.classifiers["k"].guess(vectors), strict=True))
    is_learned = confidences > verdict.threshold
    is_learned[teaching + testing] = False
    return np.where(is_learned, choices, answers), 1 - is_learned.mean()
