"""Wakes the requests that wait for something to change. They then read SQL."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from solq.api_errors import APIError

# Notifications can be lost, so every waiter is also woken this often. They share one query.
REREAD_SECONDS = 1.0


class Subscription:
    def __init__(self, subscriptions: "Subscriptions") -> None:
        self._subscriptions = subscriptions
        self.event = asyncio.Event()

    async def changed(self) -> None:
        """Returns once there may have been a change since the last call."""
        if not self._subscriptions.closed:
            await self.event.wait()
        self.event.clear()
        if self._subscriptions.closed:
            message = "The server is shutting down. Accepted work is safe; ask again shortly."
            raise APIError(503, "shutting_down", message, retry_after=1)


class Subscriptions:
    def __init__(self) -> None:
        self._by_topic: defaultdict[str, set[Subscription]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._deserted = threading.Event()
        self.closed = False

    @contextmanager
    def subscribe(self, topic: str) -> Iterator[Subscription]:
        """Enter this before the first read, or a change could slip between the two."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._tick()
        subscription = Subscription(self)
        self._by_topic[topic].add(subscription)
        try:
            yield subscription
        finally:
            self._by_topic[topic].remove(subscription)
            if not self._by_topic[topic]:
                del self._by_topic[topic]
            if self.closed and not self._by_topic:
                self._deserted.set()

    def notify(self, topics: Collection[str]) -> None:
        """Wakes the subscribers of these topics. Any thread may call this."""
        watched = [topic for topic in topics if topic in self._by_topic]
        if watched and self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._wake, watched)

    def close(self, patience: float) -> None:
        """Gives every waiter a 503, and waits while they send it. Call this from another thread."""
        self.closed = True
        if topics := list(self._by_topic):
            self.notify(topics)
            self._deserted.wait(patience)

    def _wake(self, topics: Collection[str]) -> None:
        for topic in topics:
            for subscription in self._by_topic.get(topic, ()):
                subscription.event.set()

    def _tick(self) -> None:
        self._wake(self._by_topic)
        asyncio.get_running_loop().call_later(REREAD_SECONDS, self._tick)
