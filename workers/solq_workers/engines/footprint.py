"""Checks a model before it is loaded, and estimates the memory that it will take."""

import asyncio
from dataclasses import dataclass

from solq.errors import SolqError
from solq.settings import Settings
from solq_engine.errors import StartError

_RUNTIME_BYTES = 10**9  # for Python, torch and a step's buffers
_BYTES_PER_VALUE = {"bf16": 2, "fp16": 2, "fp32": 4}  # Quantized precisions take at most 1.


@dataclass(frozen=True)
class Footprint:
    """A model on an upstream has an empty one."""

    parameters: int = 0
    cache_values: int = 0  # of one full context
    cache_bytes: int | None = None  # if the settings give the cache's size

    def bytes_at(self, precision: str) -> int:
        if not self.parameters:
            return 0
        width = _BYTES_PER_VALUE.get(precision, 1)
        cache = self.cache_bytes or width * self.cache_values
        return width * self.parameters + cache + _RUNTIME_BYTES


def inspect_model(settings: Settings) -> Footprint:
    """Raises `SolqError` if the model cannot load. It reads no weights, but may use the network."""
    if settings.upstream:
        asyncio.run(_check_listed(settings))
        return Footprint()
    from solq_engine.loading.checkpoint import Checkpoint, locate

    try:
        architecture = locate(settings.model)[1] or Checkpoint(settings.model).architecture
    except StartError as error:
        raise SolqError(str(error)) from None
    except Exception as error:  # Whatever would end the engine's start is a reason here.
        raise SolqError(f"The model {settings.model!r} cannot be read: {error}") from error
    context = min(architecture.context_length, settings.max_context or architecture.context_length)
    return Footprint(
        architecture.parameters,
        context * architecture.kv_values_per_token,
        settings.kv_cache_mb and settings.kv_cache_mb * 2**20,
    )


async def _check_listed(settings: Settings) -> None:
    from solq_workers.engines.upstream.connection import Connection
    from solq_workers.engines.upstream.discovery import find_server
    from solq_workers.engines.upstream.errors import UpstreamError

    async with Connection(settings) as connection:
        try:
            await find_server(connection, settings)
        except UpstreamError:
            return  # The server is down or busy. That is an outage, which jobs wait out.
