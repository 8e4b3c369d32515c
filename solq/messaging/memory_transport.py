"""kombu's in-memory transport, made to wait for a message where it would poll for one.

Polling often enough to be prompt took 2% of a core from the engine.
"""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_changed = threading.Event()


class _Channel(memory.Channel):
    def _put(self, *args: Any, **options: Any) -> None:
        super()._put(*args, **options)  # type: ignore[no-untyped-call]
        _changed.set()

    def basic_ack(self, *args: Any, **options: Any) -> None:
        super().basic_ack(*args, **options)  # type: ignore[no-untyped-call]
        _changed.set()  # The prefetch limit may have held a message back.


class Transport(memory.Transport):
    Channel = _Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **_options: Any) -> None:
        assert self.cycle
        while True:
            _changed.clear()
            try:
                self.cycle.get(self._deliver, timeout=timeout)  # type: ignore[no-untyped-call]
            except Empty:
                if not _changed.wait(timeout):
                    raise TimeoutError from None
            else:
                return
