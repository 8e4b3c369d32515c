"""The bases of request bodies."""

from itertools import islice
from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema

_MANY_FIELDS = 100
_UNKNOWN_FIELDS_NAMED = 3


def _fail_fast(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        schema = list(schema.values())
    for part in schema if isinstance(schema, list | tuple) else ():
        _fail_fast(part)


class FailFast(BaseModel):
    """Checks each list and dict only up to its first bad item, since an error takes a kilobyte."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _fail_fast(schema)
        return schema


class Strict(FailFast):
    """Refuses unknown fields."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_few_unknown_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict) or len(given) < _MANY_FIELDS:
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = islice((name for name in given if name not in known), _UNKNOWN_FIELDS_NAMED)
        return {name: given[name] for name in (*known, *unknown) if name in given}
