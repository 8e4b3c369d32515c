"""What a map learns from and where its classifier may answer, on made-up vectors."""

import numpy as np
import pytest
from pydantic import ValidationError

from solq.kinds.maps.learning.classifier import Classifier, fit, held_out
from solq.kinds.maps.learning.samples import draw_samples
from solq.kinds.maps.learning.thresholds import (
    ALWAYS,
    NEVER,
    Pair,
    best_threshold,
    compare,
    covers,
    imitate,
)
from solq.kinds.maps.options import MapOptions
from testkit.learning import replay


def clusters(rows, spread, shares=(0.25,) * 4, seed=0):
    """Vectors, and the number of the centre around which each lies."""
    random = np.random.default_rng(seed)
    truth = random.choice(len(shares), rows, p=shares)
    return (np.eye(8)[truth] + random.normal(0, spread, (rows, 8))).astype(np.float32), truth


def with_errors(truth, share, seed=1):
    return np.where(np.random.default_rng(seed).random(len(truth)) < share, (truth + 1) % 4, truth)


def options(**given):
    return MapOptions(**{"prompt": "{{a}}", "fields": ["k:a,b"], "learn": True} | given)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"labels": ["k=t"], "check": 5}, "`check` or `learn`"),
        ({"learn": False, "agreement": 0.9}, "needs `learn`"),
        ({"learn": False, "embedding_model": "e"}, "needs `learn`"),
        ({"labels": ["k=t"], "agreement": 0.9}, "that has no labels"),
        ({"agreement": 1}, "less than 1"),
        ({"agreement": 0.3}, "greater than or equal to 0.5"),
    ],
)
def test_options_that_make_no_sense_are_refused(given, said):
    with pytest.raises(ValidationError, match=said):
        options(**given)


@pytest.mark.parametrize("choices", [[3], [1, 3], [0, 1, 3]])
def test_a_stored_classifier_answers_with_the_choices_that_it_has_seen(choices):
    vectors, truth = clusters(300, 0.1)
    seen = np.isin(truth, choices)
    vectors, truth = 100 + 5 * vectors[seen], truth[seen].tolist()
    classifier = Classifier.from_stored(fit(vectors, truth).as_stored())
    guesses = classifier.guess(vectors)
    assert [guess.choice for guess in guesses] == truth
    assert classifier.guess(vectors[7:8]) == guesses[7:8]


def test_copies_of_a_row_do_not_flatter_the_classifier():
    random = np.random.default_rng(0)
    vectors = np.tile(random.normal(size=(100, 300)).astype(np.float32), (3, 1))
    labels = random.integers(2, size=100).tolist() * 3
    assert [guess.choice for guess in fit(vectors, labels).guess(vectors)] == labels
    assert np.mean(np.equal([guess.choice for guess in held_out(vectors, labels)], labels)) < 0.65


def test_the_samples_are_apart_and_go_by_the_seed():
    first, same, other = (
        draw_samples(options(seed=seed), ((row, {}) for row in range(10_000))) for seed in (1, 1, 2)
    )
    assert first == same and first.teaching != other.teaching
    assert (len(first.teaching), len(first.testing), len(first.to_embed)) == (800, 500, 1300)
    assert 4000 < np.mean(first.testing) < 6000


@pytest.mark.parametrize(
    ("given", "labels", "reason"),
    [
        ({}, [None] * 500, "500 rows are too few"),
        ({"agreement": 0.999}, [None] * 5000, "first have to answer 10,566"),
        ({"fields": ["k:a,b", "why"]}, [None] * 5000, "must read the rows anyway, for 'why'"),
        ({"fields": ["k:int"]}, [None] * 5000, "Only a field of choices"),
        ({"labels": ["k=t"]}, [*"ab" * 20, None], "needs 50 labels, and it has 40"),
        ({"labels": ["k=t"]}, [*"a" * 60, None], "labels are the same"),
        ({"labels": ["k=t"]}, [*"ab" * 60], "Every row has a label"),
    ],
)
def test_a_field_that_cannot_be_learned_says_why_and_costs_nothing(given, labels, reason):
    samples = draw_samples(options(**given), enumerate({"k": it} if it else {} for it in labels))
    assert reason in samples.reasons["k"]
    assert not samples.to_embed


def test_labels_must_come_from_all_parts_of_the_table():
    for seed in range(10):
        vectors, truth = clusters(1300, 0.3, seed=seed)
        labelled, others = vectors[:300], vectors[300:]
        assert covers(labelled, others)
        assert not covers(labelled[truth[:300] < 2], others)


def test_each_answers_where_it_is_the_more_accurate():
    def threshold(unsure, sure):
        pairs = [Pair(0.3, *unsure)] * 20 + [Pair(0.9, *sure)] * 80
        return best_threshold(pairs, [ALWAYS, 0.5, NEVER])[0]

    classifier, model, both = (True, False), (False, True), (True, True)
    assert threshold(classifier, classifier) == threshold(both, both) == ALWAYS
    assert threshold(model, classifier) == threshold(model, both) == 0.5
    assert threshold(model, model) == NEVER


@pytest.mark.parametrize(("spread", "model_errors"), [(0.3, 0.4), (0.45, 0.15), (0.8, 0.03)])
def test_with_labels_it_is_never_much_worse_than_the_better_of_the_two(spread, model_errors):
    losses, held = [], 0
    for seed in range(60):
        vectors, truth = clusters(5400, spread, seed=seed)
        answers = with_errors(truth, model_errors, seed)
        labels, measured = truth[:400].tolist(), dict(enumerate(answers[:400].tolist()))
        verdict = compare("k", vectors[:400], labels, measured)
        own, sure = np.array(fit(vectors[:400], labels).guess(vectors[400:])).T
        mixed = np.where(sure > verdict.threshold, own, answers[400:])
        right = [np.mean(each == truth[400:]) for each in (mixed, own, answers[400:])]
        losses.append(max(right[1:]) - right[0])
        held += verdict.figures["interval"][0] <= right[0] <= verdict.figures["interval"][1]
    assert np.mean(losses) < 0.005 and max(losses) < 0.03
    assert held >= 0.95 * 60


@pytest.mark.parametrize(("spread", "errors", "agreement"), [(0.4, 0.02, 0.95), (0.5, 0.05, 0.9)])
def test_the_promised_agreement_holds_for_19_seeds_in_20(spread, errors, agreement):
    vectors, truth = clusters(4000, spread)
    answers = with_errors(truth, errors)
    runs = [replay(vectors, answers, seed, agreement) for seed in range(200)]
    assert sum(np.mean(table == answers) >= agreement for table, _ in runs) >= 190
    assert np.median([share for _, share in runs]) < 0.7


def test_the_models_guesses_teach_less_than_its_sure_answers():
    vectors, truth = clusters(1200, 0.4)
    answers = with_errors(truth, 0.4)[:400]
    sureness = np.where(answers == truth[:400], 0.95, 0.4).tolist()
    plain, weighed = (
        np.mean([it.choice for it in classifier.guess(vectors[400:])] == truth[400:])
        for classifier in (fit(vectors[:400], answers), fit(vectors[:400], answers, sureness))
    )
    assert weighed > plain + 0.03


def test_a_rare_choice_is_not_given_up_to_meet_the_agreement():
    """Always giving the common answer would agree in 97% of the rows."""
    vectors, _ = clusters(20_000, 0.3)
    answers = (np.random.default_rng(1).random(20_000) < 0.03).astype(int)
    for seed in range(10):
        table, _ = replay(vectors, answers, seed)
        assert table.sum() > 0.3 * answers.sum()


def test_a_model_that_cannot_be_imitated_does_the_work():
    vectors, truth = clusters(1000, 0.3)
    noise = np.random.default_rng(1).integers(4, size=1000)

    def reason(taught, tested):
        return imitate(vectors[:500], {"k": taught}, vectors[500:], {"k": tested}, 0.95, 10_000)

    assert not reason(truth[:500].tolist(), truth[500:].tolist()).reason
    assert "too seldom" in reason(noise[:500].tolist(), noise[500:].tolist()).reason
    assert "too seldom" in reason(truth[:500].tolist(), [None] * 500).reason
    assert "the same 'k'" in reason([0] * 500, [0] * 500).reason
