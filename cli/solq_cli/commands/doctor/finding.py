"""The result of one of `solq doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """With `fail`, solq will not run as configured. With `warn`, it could run better."""

    check: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None
