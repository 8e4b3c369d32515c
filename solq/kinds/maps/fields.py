"""A map's fields: from their short form to a JSON schema, and from a schema to words and types."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from solq.json_text import Json
from solq.prompting.quotes import QUOTE

_TYPES = {"text": "string", "int": "integer", "number": "number", "bool": "boolean"}
_OTHER_NAMES = {"str": "string", "float": "number"} | {name: name for name in _TYPES.values()}
# The grammar binds a quote. A model that is told to copy takes whole sentences, and avoids null.
_FORMATS = {QUOTE: "text", "date": "a date as YYYY-MM-DD"}
_KINDS = {schema_type: kind for kind, schema_type in _TYPES.items()}
_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}
_BRANCHES = {"$ref", "anyOf", "oneOf", "allOf"}
_WITHOUT_CONSTRAINT = {"title", "description", "default", "examples", "$comment"}
_DEEPEST = 4  # A schema may refer to itself.
_MOST_LINES = 300


def schema_for(fields: Sequence[str]) -> Json:
    """Each is like `urgent:bool`, `note?` or `size:small,large`. Raises `ValueError`."""
    properties: Json = {}
    for field in fields:
        is_nullable = field.rstrip().endswith("?")
        name, _, kind = (part.strip() for part in field.rstrip().removesuffix("?").partition(":"))
        if not name or name in properties:
            raise ValueError(f"the field {field!r} needs a name of its own")
        properties[name] = _property(field, kind or "text", is_nullable)
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _property(field: str, kind: str, is_nullable: bool) -> Json:
    if "," in kind:
        choices = [*dict.fromkeys(filter(None, map(str.strip, kind.split(","))))]
        if choices:
            return {"enum": [*choices, *[None] * is_nullable]}
    elif kind.lower() in _FORMATS:  # Any text may lack one, so it is never forced.
        return {"type": ["string", "null"], "format": kind.lower()}
    elif schema_type := (_TYPES | _OTHER_NAMES).get(kind.lower()):
        return {"type": [schema_type, "null"] if is_nullable else schema_type}
    raise ValueError(
        f"the field {field!r} has an unknown type. Use text, quote, date, int, number, bool, or "
        "choices with commas between them, and add `?` to allow null"
    )


class Shape:
    """What a part of a schema allows, seen through its references and alternatives."""

    def __init__(self, part: Any, root: Json | None = None) -> None:
        self._root = part if root is None else root
        self._parts: list[Json] = []
        self._collect(part)

    @property
    def fields(self) -> dict[str, "Shape"]:
        listed = [part["properties"] for part in self._parts if _is(dict, part, "properties")]
        return {name: Shape(part, self._root) for each in listed for name, part in each.items()}

    @cached_property
    def choices(self) -> list[Any]:
        listed = [part["enum"] for part in self._parts if _is(list, part, "enum")]
        listed += [[part["const"]] for part in self._parts if "const" in part]
        return [choice for each in listed for choice in each]

    @property
    def kind(self) -> str | None:
        """That of its cells, if they all have the same."""
        types = [name for name in self._types if name != "null"]
        return _KINDS.get(types[0]) if len(types) == 1 else None

    @property
    def format(self) -> str | None:
        """That of its strings. None if they may have another, as with `date | datetime`."""
        formats = [part["format"] for part in self._parts if _is(str, part, "format")]
        if formats[:1] == ["date"] and "format" not in self._parts[0]:
            strings = (it for it in self._parts if it.get("type") in ("string", ["string", "null"]))
            if any(it.get("format") != "date" and _values_in(it) is None for it in strings):
                return None
        return next(iter(formats), None)

    def keyword(self, name: str) -> Any:
        return next((part[name] for part in self._parts if name in part), None)

    def holds(self, *formats: str) -> bool:
        """Whether it has a string of one of these formats, at any depth."""
        waiting, seen = [self], set[int]()
        for shape in waiting:
            if shape.format in formats:
                return True
            if shape._parts and id(shape._parts[0]) not in seen:
                seen.add(id(shape._parts[0]))
                waiting += [*shape.fields.values(), *filter(None, [shape.item])]
        return False

    @property
    def meaning(self) -> str | None:
        """The description of the whole, and not of one of its choices."""
        said = (part for part in self._parts if _is(str, part, "description"))
        return next((part["description"] for part in said if not self._is_one_choice(part)), None)

    def listed_values(self) -> list[tuple[Any, str | None]]:
        """Every value that it allows, each with its own description. None, unless it lists them."""
        found: dict[str, tuple[Any, str | None]] = {}
        for part in self._parts:
            if (values := _values_in(part)) is None:
                return []
            has_meaning = _is(str, part, "description") and self._is_one_choice(part)
            for value in values:
                found.setdefault(repr(value), (value, part["description"] if has_meaning else None))
        return [*found.values()]

    def description(self) -> str:
        """Tells the model what to answer. Binding the output alone would leave it guessing."""
        if not self.fields:
            return "\n".join([f"Answer in JSON, with {self._in_words(0)}.", *self._lines(0)])
        return "\n".join(["Answer in JSON with these fields:", *self._lines(0)])

    def with_real_nulls(self, answer: Any) -> Any:
        """A small model that has opened a quote writes "null" inside it, where it means null."""
        if isinstance(answer, dict):
            fields = self.fields
            return {
                k: fields[k].with_real_nulls(v) if k in fields else v for k, v in answer.items()
            }
        if isinstance(answer, list) and (item := self.item):
            return [*map(item.with_real_nulls, answer)]
        is_null = answer in ("null", "NULL") and self.is_nullable and answer not in self.choices
        return None if is_null else answer

    @property
    def is_nullable(self) -> bool:
        return "null" in self._types or None in self.choices or self.format == QUOTE

    @property
    def _types(self) -> list[str]:
        given = [part.get("type", []) for part in self._parts]
        names = [name for each in given for name in (each if isinstance(each, list) else [each])]
        return [*dict.fromkeys(map(str, names))]

    @property
    def item(self) -> "Shape | None":
        items = (part["items"] for part in self._parts if _is(dict, part, "items"))
        return next((Shape(each, self._root) for each in items), None)

    def _collect(self, part: Any) -> None:
        if not isinstance(part, dict) or any(part is known for known in self._parts):
            return
        self._parts.append(part)
        if _is(str, part, "$ref"):
            target: Any = self._root
            for step in part["$ref"].split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            self._collect(target)
        for key in ("anyOf", "oneOf", "allOf"):
            for each in part[key] if _is(list, part, key) else ():
                self._collect(each)

    def _lines(self, depth: int) -> list[str]:
        item = self.item
        meanings = self._meanings or (item._meanings if item else [])
        lines = [f"{'  ' * depth}- {meaning}" for meaning in meanings]
        fields = self.fields or (item.fields if item else {})
        for name, field in fields.items() if depth < _DEEPEST else ():
            said = ". ".join([field._in_words(depth), *filter(None, [field.meaning])])
            lines += [f"{'  ' * depth}- {_spelled(name)}: {said}"]
            lines += field._lines(depth + 1) if len(lines) < _MOST_LINES >> (2 * depth) else []
        return lines

    @property
    def _meanings(self) -> list[str]:
        """Each choice that has a description of its own, with it."""
        return [
            f"{', '.join(map(_spelled, Shape(part).choices))}: {meaning}"
            for part in self._parts
            if self._is_one_choice(part) and (meaning := part.get("description"))
        ]

    def _is_one_choice(self, part: Json) -> bool:
        """Or some of them: an alternative that lists values, beside others that do."""
        own = (
            part["enum"] if _is(list, part, "enum") else [part["const"]] if "const" in part else []
        )
        return bool(own) and any(c is not None and c not in own for c in self.choices)

    def _in_words(self, depth: int) -> str:
        return self.kind_in_words(depth) + ", or null if there is none" * self.is_nullable

    def kind_in_words(self, depth: int = 0) -> str:
        if choices := [choice for choice in self.choices if choice is not None]:
            *others, last = map(_spelled, choices)
            words = f"which fits best: {', '.join(others)} or {last}" if others else last
        elif (item := self.item) and depth < _DEEPEST:
            words = f"a list in which each is {item._in_words(depth + 1)}"
        elif self.format in _FORMATS:
            words = _FORMATS[self.format]
        else:
            words = " or ".join(filter(None, map(_WORDS.get, self._types))) or "any value"
            words += f" ({self.format})" if self.format else ""
        return words


def _values_in(part: Json) -> list[Any] | None:
    """The scalars that a part lists by itself. None if it allows others, or has further rules."""
    rules, given = part.keys() - _WITHOUT_CONSTRAINT - {"type"}, part.get("type", [])
    types = given if isinstance(given, list) else [given]
    if len(rules) > 1 or (_is(list, part, "allOf") and len(part["allOf"]) > 1):
        return None
    if rules & _BRANCHES:
        return []
    if _is(list, part, "enum") or "const" in part:
        values = part.get("enum", [part.get("const")])
        if any(isinstance(value, list | dict) for value in values):
            return None
        return [value for value in values if value is not None or "null" in types or not types]
    if rules or not types or any(name not in ("boolean", "null") for name in types):
        return None
    return [*[True, False] * ("boolean" in types), *[None] * ("null" in types)]


def _is(kind: type, part: Json, key: str) -> bool:
    return isinstance(part.get(key), kind)


def _spelled(value: Any) -> str:
    """Small models choose better among bare words than among quoted ones."""
    is_word = isinstance(value, str) and re.fullmatch(r"[\w-]+", value)
    return value if is_word else json.dumps(value, ensure_ascii=False)
