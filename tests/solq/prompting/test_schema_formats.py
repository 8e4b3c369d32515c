import calendar
import json

import pytest
from llguidance import LLMatcher, LLTokenizer

from solq.jobs.request import ResponseFormat
from solq.prompting.grammar import grammar_for


@pytest.fixture(scope="module")
def allows(tiny_model):
    tokenizer = LLTokenizer(f"{tiny_model}/tokenizer.json", eos_token=2)

    def check(name, text):
        # A property may be named like a keyword.
        properties = {"format": {"type": "array", "items": {"$ref": "#/$defs/it"}}}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        schema["$defs"] = {"it": {"anyOf": [{"type": "string", "format": name}, {"type": "null"}]}}
        given = ResponseFormat(type="json_schema", json_schema={"schema": schema})
        matcher = LLMatcher(tokenizer, grammar_for(given), log_level=0)
        tokens = tokenizer.tokenize_str(json.dumps({"format": [text]}))
        return matcher.consume_tokens(tokens) and matcher.is_accepting()

    return check


def test_february_29_needs_a_leap_year(allows):
    for year in (4, 1900, 1996, 2000, 2023, 2024, 2100, 2349, 2400):
        assert allows("date", f"{year:04}-02-29") == calendar.isleap(year)
        assert allows("date-time", f"{year:04}-02-29T10:00:00Z") == calendar.isleap(year)


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("date", "2023-02-28", "2023-02-30"),
        ("date", "0001-12-31", "0000-12-31"),
        ("time", "10:20:59.5+01:00", "10:20:60Z"),
        ("date-time", "2023-10-01T10:20:59Z", "2023-10-01T10:20:60Z"),
        ("email", "ann.lee@mail.example.co.uk", "a" * 65 + "@example.org"),
    ],
)
def test_a_format_allows_only_what_its_standard_does(allows, name, valid, invalid):
    assert (allows(name, valid), allows(name, invalid)) == (True, False)
