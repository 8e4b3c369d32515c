"""Wakes the requests that wait for something to change. They then read SQL."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from solq.errors import APIError

# Notifications can be lost, so everyone is woken this often, and shares the query that follows.
REREAD_SECONDS = 1.0


class Watch:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub
        self.event = asyncio.Event()

    async def changed(self) -> None:
        """Returns once there may have been a change since the last call."""
        if not self._hub.closed:
            await self.event.wait()
        self.event.clear()
        if self._hub.closed:
            message = "The server is shutting down. Accepted work is safe; ask again shortly."
            raise APIError(503, "shutting_down", message, retry_after=1)


class Hub:
    def __init__(self) -> None:
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._deserted = threading.Event()
        self.closed = False

    @contextmanager
    def watch(self, topic: str) -> Iterator[Watch]:
        """Enter this before the first read, or a change could slip between the two."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._tick()
        watch = Watch(self)
        self._watches[topic].add(watch)
        try:
            yield watch
        finally:
            self._watches[topic].remove(watch)
            if not self._watches[topic]:
                del self._watches[topic]
            if self.closed and not self._watches:
                self._deserted.set()

    def hear(self, topics: Collection[str]) -> None:
        """For any thread."""
        watched = [topic for topic in topics if topic in self._watches]
        if watched and self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._wake, watched)

    def close(self, patience: float) -> None:
        """For another thread. Turns every waiter away, and waits while they tell their clients."""
        self.closed = True
        if topics := list(self._watches):
            self.hear(topics)
            self._deserted.wait(patience)

    def _wake(self, topics: Collection[str]) -> None:
        for topic in topics:
            for watch in self._watches.get(topic, ()):
                watch.event.set()

    def _tick(self) -> None:
        self._wake(self._watches)
        asyncio.get_running_loop().call_later(REREAD_SECONDS, self._tick)
