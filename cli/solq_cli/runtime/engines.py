"""Chooses the engine that a command's worker runs."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING

from solq.settings import Settings

if TYPE_CHECKING:
    from solq_workers.engines.base import Engine

EngineFactory = Callable[[Settings], "Engine"]
# The argument of `main`. typer calls the commands, so it cannot be handed to them directly.
GIVEN_FACTORY: ContextVar[EngineFactory | None] = ContextVar("factory", default=None)


def engine_for(settings: Settings) -> "Engine":
    """The one that the settings ask for, unless `main` was given a factory."""
    from solq_workers.engines.local import LocalEngine

    factory: EngineFactory = GIVEN_FACTORY.get() or LocalEngine
    return factory(settings)
