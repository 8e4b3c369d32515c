"""The solq client. Only the names in `__all__` are public; all submodules are private."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from solq_client.aio import AsyncClient
    from solq_client.batches import AsyncBatch, Batch
    from solq_client.client import Client
    from solq_client.decisions import Decision
    from solq_client.errors import APIError, JobError, SolqError, UnreachableError
    from solq_client.results import Result
    from solq_client.types import Job
else:

    def __getattr__(name: str) -> object:
        """httpx and pydantic are imported late. They would be most of a file reader's start."""
        if name in __all__:
            for module in ("errors", "types", "results", "decisions", "batches", "aio", "client"):
                if found := getattr(import_module(f"solq_client.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'solq_client' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "APIError",
    "AsyncBatch",
    "AsyncClient",
    "Batch",
    "Client",
    "Decision",
    "Job",
    "JobError",
    "Result",
    "SolqError",
    "UnreachableError",
]
