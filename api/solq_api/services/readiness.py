"""Whether this process can accept a job right now."""

import asyncio
from collections.abc import Callable

from solq.api_errors import APIError
from solq.errors import StoreUnavailableError
from solq.store import space
from solq.store.db.database import Database
from solq_api.services.coalesce import Cached
from solq_api.services.subscriptions import Subscriptions

_PATIENCE_SECONDS = 3
# The route needs no key, so its writes are limited.
_WRITE_SECONDS = 0.2


class Readiness:
    def __init__(
        self,
        database: Database,
        subscriptions: Subscriptions,
        own_worker_is_ready: Callable[[], bool] | None,
    ) -> None:
        self._database, self._subscriptions = database, subscriptions
        self._own_worker_is_ready = own_worker_is_ready
        self._schema, self._write = Cached(database.check_schema), Cached(self._try_write)

    async def check(self) -> None:
        """Raises the reason why it is not ready."""
        if self._subscriptions.closed:
            raise APIError(503, "shutting_down", "The server is shutting down.", retry_after=1)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._schema.get(0)
                await self._write.get(_WRITE_SECONDS)
        except TimeoutError:
            message = f"The database has not answered within {_PATIENCE_SECONDS} seconds."
            raise StoreUnavailableError(message) from None
        if self._own_worker_is_ready and not self._own_worker_is_ready():
            message = "The model is not ready. GET /v1/workers says why."
            raise APIError(503, "not_ready", message, retry_after=1)

    def _try_write(self) -> bool:
        space.check_writable(self._database)
        return True
