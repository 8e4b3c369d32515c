"""Turns a `response_format` into a grammar for constrained decoding."""

from functools import lru_cache
from json import dumps
from typing import Any

from llguidance import LLMatcher

from solq.api_errors import APIError
from solq.jobs.request import ResponseFormat

MAX_SCHEMA_BYTES = 256_000


def grammar_for(response_format: ResponseFormat | None) -> str | None:
    """Raises `APIError` for a schema that decoding could not guarantee."""
    schema = schema_of(response_format)
    if schema is None:
        return None
    # That key could make the compiler lenient, and so void the guarantee.
    exact = with_exact_formats(schema).items()
    return _compile(dumps({key: value for key, value in exact if key != "x-guidance"}))


def schema_of(response_format: ResponseFormat | None) -> dict[str, Any] | None:
    if response_format is None or response_format.type == "text":
        return None
    given = response_format.json_schema
    return given.definition if given else {"type": "object"}


@lru_cache(maxsize=64)
def _compile(schema: str) -> str:
    if len(schema) > MAX_SCHEMA_BYTES:
        raise _unsupported(f"it is over {MAX_SCHEMA_BYTES} bytes")
    try:
        # Small models that are free to emit whitespace may emit nothing else.
        grammar = LLMatcher.grammar_from_json_schema(
            schema,
            overrides={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
        )
    except ValueError as error:
        raise _unsupported(str(error)) from None
    if problem := LLMatcher.validate_grammar(grammar):
        raise _unsupported(problem.splitlines()[0][:300])
    return grammar


def _unsupported(reason: str) -> APIError:
    message = f"This JSON schema cannot be enforced: {reason}. Simplify or correct it."
    return APIError(400, "unsupported_schema", message, "response_format")


_LEAP_YEAR = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_NOT_LEAP_DAY = "[0-9]{4}-(02-([01][0-9]|2[0-8])|(0[13-9]|1[0-2])-[0-9]{2})"
_DATE = f"({_NOT_LEAP_DAY}|{_LEAP_YEAR}-02-29)"
_TIME = "[0-9]{2}:[0-9]{2}:[0-5]"  # A 60th second is valid in only one minute of the day.
_NOT_YEAR_ZERO = "^0{0,3}[1-9]"  # which Python's dates lack
_PATTERNS = {
    "date": [f"^{_DATE}$", _NOT_YEAR_ZERO],
    "date-time": [f"^{_DATE}[Tt]{_TIME}", _NOT_YEAR_ZERO],
    "time": [f"^{_TIME}"],
    "email": [r"^[^@]{1,64}@[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,30}){0,4}$"],
}

_HOLD_SCHEMAS = {"items", "prefixItems", "additionalItems", "additionalProperties"}
_HOLD_SCHEMAS |= {"allOf", "anyOf", "oneOf"}
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}


def with_exact_formats(schema: Any) -> Any:
    """A copy, with patterns that rule out, for one, February 29 outside a leap year."""
    if isinstance(schema, list):
        return [with_exact_formats(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    exact = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            exact[key] = with_exact_formats(value)
        elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            exact[key] = {name: with_exact_formats(each) for name, each in value.items()}
    patterns, rules = _PATTERNS.get(str(schema.get("format"))), exact.get("allOf", [])
    if patterns and isinstance(rules, list):
        exact["allOf"] = [*rules, *({"pattern": pattern} for pattern in patterns)]
    return exact
