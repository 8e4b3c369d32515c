"""Refusals, in the shape in which a route or a line of a batch reports them."""

from collections.abc import Iterable
from typing import Any

from solq_client.errors import APIError as APIError


def not_found(noun: str, identifier: str) -> APIError:
    return APIError(
        404,
        f"{noun}_not_found",
        f"There is no {noun} {identifier[:100]!r}. It may have been deleted, have passed the "
        "retention time, or belong to another key.",
    )


def unknown_model(name: str, known: Iterable[str], param: str) -> APIError:
    names = ", ".join(dict.fromkeys(known))
    message = f"There is no model {name[:200]!r} here. The models are: {names}."
    return APIError(404, "model_not_found", message, param)


def error_body(error: APIError) -> dict[str, Any]:
    kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {
        "error": {
            "message": error.message,
            "type": kinds.get(error.status, kind),
            "param": error.param,
            "code": error.code,
        }
    }
