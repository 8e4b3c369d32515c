"""Reading JSON from users."""

import json
import math
import re
from typing import Any, NoReturn

Json = dict[str, Any]

MAX_DEPTH = 64
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_json(data: bytes | str) -> Any:
    """Parses strictly, into values that can be stored and sent again. Raises `ValueError`.

    Text copied from PDFs often holds half a surrogate pair, which has no UTF-8 form and no token.
    It becomes U+FFFD.
    """
    try:
        value = json.loads(data, parse_constant=_refuse_number, parse_float=_finite_float)
    except RecursionError:
        _refuse_depth()
    return _clean(value, MAX_DEPTH)


def replace_surrogates(text: str) -> str:
    """Makes a text encodable, and keeps every offset."""
    return _SURROGATE.sub("\ufffd", text)


def _clean(value: Any, depth_left: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else replace_surrogates(value)
    if not isinstance(value, list | dict):
        return value
    if depth_left == 0:
        _refuse_depth()
    if isinstance(value, list):
        return [_clean(item, depth_left - 1) for item in value]
    return {_clean(key, 0): _clean(item, depth_left - 1) for key, item in value.items()}


def _finite_float(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse_number(text)


def _refuse_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:30]} is not a finite number")


def _refuse_depth() -> NoReturn:
    raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
