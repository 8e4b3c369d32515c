"""What the client raises."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from solq_client.types import Job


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

    def __init__(self, job: "Job") -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        reason = self.job.error.message if self.job.error else f"it was {self.job.status}"
        return f"Job {self.job.id} did not succeed: {reason}"
