"""Tests wait for conditions, never for time to pass."""

import random
import socket
import time

PATIENCE_SECONDS = 120


def until(condition, seconds=PATIENCE_SECONDS, pause=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(pause)
    return value


_given_out = set()


def free_port():
    """Below the range of outgoing connections, which could take it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(10_000, 30_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given_out:
            _given_out.add(port)
            return port
