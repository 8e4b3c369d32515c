"""Keeps large input from filling the database's disk, and gives its space back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from solq.api_errors import APIError
from solq.errors import StoreUnavailableError
from solq.store import files, space
from solq.store.db import pieces
from solq.store.db.database import Database

_FILES_AT_ONCE = 250
_RETRY_SECONDS = 2


class Disk:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._retries: set[asyncio.Task[None]] = set()

    async def check_room(self, size: int) -> None:
        """Raises a 503 if storing this many bytes would leave too little for small jobs."""
        if not await asyncio.to_thread(space.has_room, self._database, size):
            raise no_room()

    async def erase_files(self, file_ids: Sequence[str]) -> None:
        for start in range(0, len(file_ids), _FILES_AT_ONCE):
            piece = partial(files.erase_some, file_ids=file_ids[start : start + _FILES_AT_ONCE])
            await pieces.run_async(self._database, piece)

    async def discard_files(self, file_ids: Sequence[str], filled_it: bool = False) -> None:
        """Erases a refused upload: at once, or else as soon as the database allows."""

        async def erased() -> bool:
            with suppress(StoreUnavailableError):
                await self.erase_files(file_ids)
                if filled_it:
                    await asyncio.to_thread(space.reclaim_from_files, self._database)
                return True
            return False

        async def retry() -> None:
            while not await erased():
                await asyncio.sleep(_RETRY_SECONDS)

        if file_ids and not await erased():
            self._retries.add(task := asyncio.create_task(retry()))
            task.add_done_callback(self._retries.discard)


def no_room() -> APIError:
    message = (
        "The database's disk has no room for this input, and none of it was kept. "
        "Delete files or batches, or free space on that disk."
    )
    return APIError(503, "disk_full", message, retry_after=30)
