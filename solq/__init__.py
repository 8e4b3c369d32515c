"""Exports the client. Only the names in `__all__` are public; all submodules are private."""

from typing import TYPE_CHECKING

import solq_client

if TYPE_CHECKING:
    from solq_client import (
        APIError,
        AsyncBatch,
        AsyncClient,
        Batch,
        Client,
        Decision,
        Job,
        JobError,
        Result,
        SolqError,
        UnreachableError,
    )
else:  # That package imports each name when it is first used.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'solq' has no attribute {name!r}")
        return getattr(solq_client, name)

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
