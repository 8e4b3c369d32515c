"""The exception tree. The names in `solq.__all__` are what the client raises."""

from collections.abc import Iterable
from typing import Any

from solq.types import Job


class SolqError(Exception):
    """The base of every error that solq raises. Its message names the cause."""


class APIError(SolqError):
    """The service refused a request."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        param: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(status, code, message, param, retry_after)
        self.status = status
        self.code = code
        self.message = message
        self.param = param
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message


class UnreachableError(SolqError):
    """The service did not answer within the client's retry time."""


class JobError(SolqError):
    """A job ended without succeeding. `job` holds the output that was saved."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        reason = self.job.error.message if self.job.error else f"it was {self.job.status}"
        return f"Job {self.job.id} did not succeed: {reason}"


class StoreUnavailableError(SolqError):
    """The database is down, full, busy or not migrated. Trying again later may work."""

    @property
    def may_be_starting(self) -> bool:
        """A server that refuses the password or lacks the database has started."""
        return "FATAL" not in str(self) or "the database system is" in str(self)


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
