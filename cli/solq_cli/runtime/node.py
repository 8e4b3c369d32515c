"""Wires the parts of the service together, in whichever combination a command runs."""

import socket
import time
from collections.abc import Callable, Mapping
from typing import Self

from solq.errors import SolqError
from solq.messaging.bus import MessageBus
from solq.settings import Settings, reveal
from solq.store.model_cards import PromptBuilders
from solq_api.dependencies import Services
from solq_api.server import Server
from solq_cli.runtime.storage import open_database
from solq_workers.engines.base import Engine
from solq_workers.worker import Worker

_CHECK_SECONDS = 0.02


class Node:
    """One process's share of the service. Leaving the `with` block stops it."""

    def __init__(self, settings: Settings, only_owner: str | None = None) -> None:
        self._settings, self._only_owner = settings, only_owner
        self._bus = MessageBus(reveal(settings.redis_url))
        self._prompt_builders = PromptBuilders()
        self.database = open_database(settings, self._bus.publish)
        self.worker: Worker | None = None
        self._server: Server | None = None

    def start_worker(self, engine: Engine, on_demand: Mapping[str, Engine] | None = None) -> None:
        self.worker = Worker(
            self._settings,
            self.database,
            self._bus,
            engine,
            self._prompt_builders,
            self._only_owner,
            on_demand,
        )
        self.worker.start()

    def start_api(self, listener: socket.socket) -> None:
        worker = self.worker
        services = Services(
            self._settings,
            self.database,
            self._bus,
            self._prompt_builders,
            (lambda: worker.is_ready) if worker else None,
            self._only_owner,
        )
        self._server = Server(services, listener)
        self._server.thread.start()

    def run_until(self, condition: Callable[[], bool], seconds: float = _CHECK_SECONDS) -> None:
        """Raises if a part turns out not to work."""
        while not condition():
            if self.worker:
                self.worker.check()
            if self._server and not self._server.thread.is_alive():
                raise SolqError("The API has stopped. The log above says why.")
            time.sleep(seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        if self.worker:
            self.worker.drain(0)
            self.worker.join()
        if self._server:
            self._server.stop()
        self._bus.close()
        self.database.close()
