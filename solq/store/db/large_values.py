"""Notices large values, since libpq never shrinks the buffers of a connection that carried one."""

from contextvars import ContextVar

LARGE_BYTES = 2 << 20

_seen = ContextVar("large_value_seen", default=False)


def noticed(stored: bytes) -> bytes:
    if len(stored) > LARGE_BYTES:
        _seen.set(True)
    return stored


def any_since_last_asked() -> bool:
    """Concerns this thread, which uses one connection at a time."""
    seen = _seen.get()
    _seen.set(False)
    return seen
