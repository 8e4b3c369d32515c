"""Exports the client. Only the names in `__all__` are public; all submodules are private."""

from solq_client import APIError, AsyncClient, Client, Job, JobError, SolqError, UnreachableError

__all__ = ["APIError", "AsyncClient", "Client", "Job", "JobError", "SolqError", "UnreachableError"]
