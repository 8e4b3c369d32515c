"""The solq client. Only the names in `__all__` are public; all submodules are private."""

from solq.async_client import AsyncClient
from solq.client import Client
from solq.errors import APIError, JobError, SolqError, UnreachableError
from solq.types import Job

__all__ = ["APIError", "AsyncClient", "Client", "Job", "JobError", "SolqError", "UnreachableError"]
