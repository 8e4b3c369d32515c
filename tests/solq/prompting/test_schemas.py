"""Pydantic's schemas, which have to be enforced as they come."""

import json
import re
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from llguidance import LLMatcher, LLTokenizer

from solq.api_errors import APIError
from solq.jobs.request import ResponseFormat
from solq.prompting.grammar import grammar_for
from solq.prompting.schemas import enforceable, without_unlisted_properties

DECIMAL = r"^(?!^[-+.]*$)[+-]?0*"
UUID = "12345678-1234-{}234-9234-123456789abc"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"


@pytest.fixture(scope="module")
def allows(tiny_model):
    tokenizer = LLTokenizer(f"{tiny_model}/tokenizer.json", eos_token=2)

    def check(schema, value):
        given = ResponseFormat(type="json_schema", json_schema={"schema": schema})
        matcher = LLMatcher(tokenizer, grammar_for(given), log_level=0)
        tokens = tokenizer.tokenize_str(json.dumps(value))
        return matcher.consume_tokens(tokens) and matcher.is_accepting()

    return check


@pytest.mark.parametrize(
    ("kind", "valid", "invalid"),
    [
        (Annotated[Cat | Dog, pydantic.Field(discriminator="kind")], {"kind": "dog"}, {}),
        (
            Annotated[Cat | Dog, pydantic.Field(discriminator="kind")],
            {"kind": "cat"},
            {"kind": "x"},
        ),
        (Path, "/a/b", 1),
        (pydantic.SecretStr, "a", 1),
        (pydantic.UUID4, UUID.format(4), UUID.format(1)),
        (pydantic.IPvAnyAddress, "::1", "1.2.3"),
    ],
)
def test_a_type_is_enforced(allows, kind, valid, invalid):
    schema = pydantic.create_model("Holder", it=(kind, ...)).model_json_schema()
    assert (allows(schema, {"it": valid}), allows(schema, {"it": invalid})) == (True, False)


@pytest.mark.parametrize(
    ("end", "limits"),
    [
        (r"\d*\.?\d*$", {}),
        (r"\d*\.?\d{0,2}0*$", {"decimal_places": 2}),
        (r"(?:\d{0,3}$|(?=[\d.]{1,4}0*$)\d{0,3}\.\d{0,3}0*$)", {"max_digits": 3}),
        (
            r"(?:\d{0,2}|(?=[\d.]{1,5}0*$)\d{0,2}\.\d{0,2}0*$)",
            {"max_digits": 4, "decimal_places": 2},
        ),
    ],
)
def test_a_decimal_has_the_digits_that_pydantic_takes(allows, end, limits):
    schema = {"type": "string", "pattern": DECIMAL + end}
    adapter = pydantic.TypeAdapter(Annotated[Decimal, pydantic.Field(**limits)])
    for whole, places in product(["0", "-7", "77", "777", "7777"], range(5)):
        number = f"{whole}.{'7' * places}".rstrip(".")
        try:
            is_valid = adapter.validate_python(number) is not None
        except pydantic.ValidationError:
            is_valid = False
        assert allows(schema, number) == is_valid, number
        assert not is_valid or re.search(schema["pattern"], number)
    assert not allows(schema, "-.") and not allows(schema, "")


@pytest.mark.parametrize("rule", [{"format": "json-pointer"}, {"pattern": "^(?!a)b"}])
def test_a_rule_that_cannot_be_enforced_is_still_refused(allows, rule):
    with pytest.raises(APIError, match="cannot be enforced"):
        allows({"type": "string"} | rule, "b")


def test_a_property_named_like_a_keyword_is_left_alone():
    schema = {"properties": {"format": {"const": {"format": "path"}}}}
    assert enforceable(schema) == schema


def test_a_tool_takes_only_the_arguments_that_it_names(allows):
    free = {"type": "object", "properties": {"a": {"type": "object"}}}
    closed = without_unlisted_properties(free)
    assert allows(closed, {"a": {"any": 1}}) and not allows(closed, {"b": 1})
    spread = {"allOf": [free, {"properties": {"b": {}}, "required": ["b"]}]}
    assert allows(without_unlisted_properties(spread), {"a": {}, "b": 1})
