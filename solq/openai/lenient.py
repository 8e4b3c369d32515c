"""The base of the bodies of OpenAI's routes."""

from typing import Any

from pydantic import ConfigDict, model_validator

from solq.jobs.strict import FailFast


class Lenient(FailFast):
    """Ignores unknown fields, takes null as left out, and reads pandas' 20.0 as 20."""

    model_config = ConfigDict(extra="ignore", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            name: int(value) if isinstance(value, float) and value.is_integer() else value
            for name, value in given.items()
            if value is not None
        }
