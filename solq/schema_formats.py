"""Narrows the string formats for which llguidance allows more than their standards do."""

from typing import Any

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
