"""Keeps a forked child away from its parent's sockets and threads."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class PerProcess(Generic[Value]):
    """A value that each process makes for itself.

    A child keeps the values that it inherited, since closing them could disturb its parent.
    """

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        self._values = {os.getpid(): make()}

    def get(self) -> Value:
        process = os.getpid()
        if process not in self._values:
            self._values.setdefault(process, self._make())  # Two threads may get here at once.
        return self._values[process]
