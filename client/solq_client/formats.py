"""Turns a Pydantic class into a `response_format`, and an output into an instance of it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

OutputClass = type[BaseModel]


class UnfitOutputError(ValueError):
    """An output that its class refuses."""


def class_of(response_format: object) -> OutputClass | None:
    if isinstance(response_format, type) and issubclass(response_format, BaseModel):
        return response_format
    if response_format is None or isinstance(response_format, dict):
        return None
    raise TypeError(
        "`response_format` takes a dict, or a class that extends Pydantic's BaseModel, "
        f"but not {response_format!r:.100}."
    )


def with_schema(options: Mapping[str, Any]) -> tuple[dict[str, Any], OutputClass | None]:
    """Returns a request's fields with the schema in place of a class, and that class."""
    output_class = class_of(options.get("response_format"))
    if output_class is None:
        return dict(options), None
    try:
        schema = output_class.model_json_schema()
    except PydanticUserError as error:
        raise TypeError(f"{output_class.__name__} has no JSON schema: {error.message}") from None
    # Pydantic would drop other keys, so the model may not spend tokens on them.
    for part in (schema, *schema.get("$defs", {}).values()):
        if "properties" in part:
            part.setdefault("additionalProperties", False)
    bound = {"type": "json_schema", "json_schema": {"schema": schema}}
    return {**options, "response_format": bound}, output_class


def parse(output_class: OutputClass, text: str, is_cut_off: bool) -> BaseModel:
    """Reads JSON text, since a strict class takes a date or a tuple only from that."""
    try:
        return output_class.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = f"`{place}`: {first['msg']}" if place else first["msg"]
        if is_cut_off:
            cause = "it was cut off, so raise `max_tokens`"
        name = output_class.__name__
        raise UnfitOutputError(f"The output is not a valid {name}: {cause}.") from error
