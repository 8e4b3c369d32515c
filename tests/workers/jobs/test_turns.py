"""When a loaded model makes room, and what fits."""

import pytest

from solq.errors import SolqError
from solq.jobs.lifecycle import LOW, NORMAL
from solq.settings import Settings
from solq_workers.engines.footprint import inspect_model
from solq_workers.jobs.turns import Holder, Memory, Waiter, turn_ends_at

GB = 10**9


@pytest.mark.parametrize(
    ("holder", "waiter", "ends_at"),
    [
        (Holder(0, 1, None, NORMAL), Waiter(100, NORMAL, False), 130),
        (Holder(0, 1, None, NORMAL), Waiter(100, LOW, False), 130),
        (Holder(200, 1, None, NORMAL), Waiter(100, NORMAL, False), 230),
        (Holder(0, 20, None, NORMAL), Waiter(100, NORMAL, False), 180),
        (Holder(0, 1, None, LOW), Waiter(100, LOW, True), 340),
        (Holder(0, 1, None, LOW), Waiter(100, NORMAL, True), 30),
        (Holder(0, 1, 110, LOW), Waiter(100, LOW, True), 112),
        (Holder(0, 60, 110, LOW), Waiter(100, LOW, True), 115),
        # A trickle of jobs, with short pauses between them, does not prolong a turn.
        (Holder(0, 1, 129, LOW), Waiter(100, LOW, False), 130),
    ],
)
def test_the_end_of_a_turn(holder, waiter, ends_at):
    assert turn_ends_at(holder, waiter, 30) == ends_at


def test_a_model_has_to_fit_both_the_budget_and_what_is_free():
    assert Memory(20 * GB, 15 * GB).has_room(6 * GB, [10 * GB])
    assert not Memory(20 * GB, 15 * GB).has_room(7 * GB, [10 * GB])
    assert not Memory(20 * GB, 6 * GB).has_room(6 * GB, [2 * GB])
    assert Memory(20 * GB, GB // 2).is_short and not Memory(20 * GB, 2 * GB).is_short


def test_the_estimate_follows_the_precision_and_the_cache(tiny_model):
    found = inspect_model(Settings(model=tiny_model))
    values = found.parameters + found.cache_values
    assert found.bytes_at("fp32") - found.bytes_at("int8") == 3 * values > 0
    short = inspect_model(Settings(model=tiny_model, max_context=1024))
    assert short.cache_values * 2 == found.cache_values
    assert inspect_model(Settings(model=tiny_model, kv_cache_mb=4096)).bytes_at("int8") > 5 * GB


def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(SolqError, match=r"config\.json"):
        inspect_model(Settings(model=str(tmp_path)))
