import json
import threading
from dataclasses import replace

import numpy as np
import pytest

from solq_engine.decoding.grammar import Grammars, _shared
from tests.engine.driving import alone, request, steps

llguidance = pytest.importorskip("llguidance")

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "count": {"type": "integer", "minimum": 0, "maximum": 99},
    },
    "required": ["name", "count"],
    "additionalProperties": False,
}
GRAMMAR = llguidance.LLMatcher.grammar_from_json_schema(
    SCHEMA, defaults={"whitespace_flexible": False}
)


def constrained(name, seed=0, grammar=GRAMMAR, **fields):
    return request(name, [5, 6], 200, temperature=1.0, seed=seed, grammar=grammar, **fields)


def test_only_masks_that_are_equal_to_their_last_bit_are_shared():
    rows = np.zeros((5, 4008), np.int32)
    rows[2, 0] = rows[4, -1] = 1
    masks = [*_shared(rows)]
    assert masks == [row.tobytes() for row in rows]
    assert masks[0] is masks[1] is masks[3]


def test_a_model_of_random_weights_writes_valid_json(any_engine):
    outputs = any_engine().generate(constrained(seed, seed) for seed in range(20))
    assert {output.finish_reason for output in outputs.values()} == {"stop"}
    values = [json.loads(output.text) for output in outputs.values()]
    assert all(len(value["name"]) <= 12 and 0 <= value["count"] <= 99 for value in values)
    assert len({value["name"] for value in values}) > 10


def test_it_survives_a_resume_at_any_token(native_engine):
    engine, add = native_engine(), constrained("a")
    whole = alone(engine, add).token_ids
    for saved in range(1, len(whole) + 1):
        rest = alone(engine, replace(add, output_ids=whole[:saved]))
        assert (rest.token_ids, rest.finish_reason) == (whole[saved:], "stop")


def test_it_survives_preemption(native_engine):
    engine = native_engine(max_batch=1)
    expected = alone(engine, constrained("a")).text
    engine.add(constrained("a", priority=2))
    text, preemptions = "", 0
    for progress in steps(engine):
        preemptions += progress.preemptions
        for output in progress.outputs:
            if output.id == "a":
                text += output.text
                engine.add(request("urgent", [7], 1, priority=0))
    assert text == expected
    assert preemptions > 5


def test_a_slow_grammar_delays_only_itself(any_engine, monkeypatch):
    release, compile_grammar, slow = threading.Event(), Grammars.compile, GRAMMAR + " "

    def held(self, grammar):
        if grammar == slow:
            release.wait()
        return compile_grammar(self, grammar)

    monkeypatch.setattr(Grammars, "compile", held)
    engine, ended = any_engine(max_batch=1), []
    for add in (constrained("slow", grammar=slow), constrained("quick"), request("plain", [5])):
        engine.add(add)
    try:
        for progress in steps(engine):
            ended += [output.id for output in progress.outputs if output.finish_reason]
            if len(ended) == 2:
                release.set()
    finally:
        release.set()
    assert ended[2] == "slow"


@pytest.mark.parametrize(
    "bad", [constrained("bad", grammar="start: ("), constrained("bad", output_ids=[5, 5, 5])]
)
def test_a_broken_grammar_fails_alone(any_engine, bad):
    outputs = any_engine().generate([bad, constrained("good")])
    assert outputs["bad"].error[0] == "grammar_failed"
    assert outputs["good"].finish_reason == "stop"
