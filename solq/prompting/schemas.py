"""Rewrites a JSON schema into one that llguidance can enforce, and that allows nothing more."""

import re
from collections.abc import Callable
from functools import partial
from json import dumps
from typing import Any

from solq.json_text import Json

# Small models that are free to emit whitespace may emit nothing else.
SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

_HOLD_SCHEMAS = {"items", "prefixItems", "additionalItems", "additionalProperties"}
_HOLD_SCHEMAS |= {"allOf", "anyOf", "oneOf"}
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}

# JSON Schema defines these. llguidance enforces the first ten and refuses the others.
_STANDARD_FORMATS = {"date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6"}
_STANDARD_FORMATS |= {"uuid", "uri", "uri-reference", "uri-template", "iri", "iri-reference"}
_STANDARD_FORMATS |= {"idn-email", "idn-hostname", "json-pointer", "relative-json-pointer", "regex"}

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
    # The rest are Pydantic's own formats, which it checks when it reads the answer.
    "fraction": ["^-?[0-9]+(/[1-9][0-9]*)?$"],
    "base64": ["^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"],
} | {
    f"uuid{version}": [
        "^[0-9a-f]{8}-[0-9a-f]{4}-V[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$".replace(
            "V", str(version)
        )
    ]
    for version in range(1, 9)
}

# Pydantic's patterns for a `Decimal`. After the start, N stands for any bound.
_DECIMAL_START = r"^(?!^[-+.]*$)[+-]?0*"
_DECIMAL_ENDS = {
    r"\d*\.?\d*$",
    r"\d*\.?\d{0,N}0*$",
    r"(?:\d{0,N}$|(?=[\d.]{1,N}0*$)\d{0,N}\.\d{0,N}0*$)",
    r"(?:\d{0,N}|(?=[\d.]{1,N}0*$)\d{0,N}\.\d{0,N}0*$)",
}
_MOST_DECIMAL_DIGITS = 40

# References are spelled out up to this depth and these characters, as they can multiply.
_DEEPEST, _MOST_SPELLED_OUT = 8, 20_000
_NULL: Json = {"type": "null"}
_OBJECT: Json = {"type": "object"}


def enforceable(schema: Json) -> Json:
    exact: Json = rewritten(schema, _enforceable)
    # That key could make the compiler lenient, and so void the guarantee.
    exact.pop("x-guidance", None)
    return exact


def json_rule(schema: Json) -> str:
    """The schema as the body of a rule in a Lark grammar."""
    return "%json " + dumps(enforceable(schema) | {"x-guidance": SPACING})


def without_unlisted_properties(schema: Json) -> Json:
    """For a tool's arguments, since a function takes none but those that it names.

    A schema that spreads one object's properties over several parts stays as it is.
    """
    is_spread = False

    def close(part: Json) -> Json:
        nonlocal is_spread
        listed, required = part.get("properties"), part.get("required", [])
        is_spread |= "allOf" in part or bool(listed and part.keys() & {"anyOf", "oneOf", "$ref"})
        if not (listed and isinstance(listed, dict) and isinstance(required, list)):
            return part
        if "minProperties" in part or any(str(name) not in listed for name in required):
            return part
        return {"additionalProperties": False} | part

    closed: Json = rewritten(schema, close)
    names_nothing = not (schema.get("properties") or schema.get("required"))
    if names_nothing and schema.keys() <= {
        "type",
        "title",
        "description",
        "properties",
        "required",
    }:
        return closed | {"additionalProperties": False}
    return schema if is_spread else closed


def spelled_out(schema: Json) -> Json:
    """To be read, by a model whose template shows neither `$ref` nor `anyOf`."""
    defined = {
        f"#/{key}/{name}": part
        for key in ("$defs", "definitions")
        if isinstance(named := schema.get(key), dict)
        for name, part in named.items()
    }
    left = _MOST_SPELLED_OUT

    def spell(path: tuple[str, ...], part: Json) -> Json:
        nonlocal left
        options = part.get("anyOf")
        is_optional = isinstance(options, list) and len(options) == 2 and _NULL in options
        if is_optional and isinstance(other := part["anyOf"][part["anyOf"][0] == _NULL], dict):
            return other | _without(part, "anyOf") | {"nullable": True}
        if not isinstance(name := part.get("$ref"), str):
            return part
        target = defined.get(name)
        if not isinstance(target, dict) or name in path or len(path) == _DEEPEST or left < 0:
            return _OBJECT | _without(part, "$ref")
        left -= len(dumps(target))
        shown: Json = rewritten(target, partial(spell, (*path, name)))
        return shown | _without(part, "$ref")

    spelled: Json = rewritten(_without(schema, "$defs", "definitions"), partial(spell, ()))
    return spelled


def _without(schema: Json, *keys: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keys}


def rewritten(schema: Any, rewrite: Callable[[Json], Json]) -> Any:
    """A copy in which `rewrite` has had each schema, the inner ones first."""
    if isinstance(schema, list):
        return [rewritten(each, rewrite) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            copy[key] = rewritten(value, rewrite)
        elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: rewritten(each, rewrite) for name, each in value.items()}
    return rewrite(copy)


def _enforceable(schema: Json) -> Json:
    name = schema.get("format")
    # These rule out, for one, February 29 outside a leap year.
    rules: list[Json] = [{"pattern": pattern} for pattern in _PATTERNS.get(str(name), ())]
    if name == "ipvanyaddress":
        rules.append({"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]})
    if isinstance(name, str) and name not in _STANDARD_FORMATS:
        del schema["format"]  # Any other format is only a note.
    if isinstance(pattern := schema.get("pattern"), str) and pattern.startswith(_DECIMAL_START):
        schema["pattern"] = _decimal_pattern(pattern.removeprefix(_DECIMAL_START)) or pattern
    tag = schema.get("discriminator")
    if "oneOf" in schema and isinstance(tag, dict) and isinstance(tag.get("propertyName"), str):
        # Once the tag is required, at most one of the choices can match.
        rules += [{"anyOf": schema.pop("oneOf")}, {"required": [tag["propertyName"]]}]
    if rules and isinstance(earlier := schema.get("allOf", []), list):
        schema["allOf"] = [*earlier, *rules]
    return schema


def _decimal_pattern(end: str) -> str | None:
    """The same numbers, each in its usual spelling, with no look-ahead."""
    if re.sub(r",\d{1,6}}", ",N}", end) not in _DECIMAL_ENDS:
        return None
    bounds = [int(bound) for bound in re.findall(r",(\d+)}", end)]
    if len(bounds) < 2:
        count = f"{{1,{bounds[0]}}}" if bounds else "+"
        return r"^-?(0|[1-9][0-9]*)" + (rf"(\.[0-9]{count})?$" if bounds != [0] else "$")
    _, length, whole, places = (min(bound, _MOST_DECIMAL_DIGITS) for bound in bounds)
    shapes = []
    for digits in range(whole + 1):
        left = min(places, length - 1 - digits)
        before = f"[1-9][0-9]{{{digits - 1}}}" if digits else "0"
        shapes.append(before + (rf"(\.[0-9]{{1,{left}}})?" if left > 0 else ""))
    return f"^-?({'|'.join(shapes)})$"
