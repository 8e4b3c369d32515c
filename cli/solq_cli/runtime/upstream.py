"""Asks an upstream what it can do, for a command that starts no worker."""

import asyncio

from solq.settings import Settings
from solq_workers.engines.upstream.connection import Connection
from solq_workers.engines.upstream.discovery import Discovered, discover
from solq_workers.engines.upstream.errors import BusyError


def discover_now(settings: Settings) -> Discovered:
    """Raises `BusyError` where a worker would wait."""

    def give_up(error: BusyError) -> None:
        raise error

    async def ask() -> Discovered:
        async with Connection(settings) as connection:
            return await discover(connection, settings, give_up)

    return asyncio.run(ask())
