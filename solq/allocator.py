"""Tunes Python's collector, and makes glibc's allocator give freed memory back."""

import ctypes
import gc
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_USUAL_THRESHOLDS = gc.get_threshold()


def collect_rarely() -> None:
    """What is imported stays, so the usual collections are a sixth of a start, for nothing."""
    gc.set_threshold(100_000)


def collect_as_usual() -> None:
    """For a service that has started. A collection then skips its code, which would stall it."""
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)


def tune() -> None:
    """Call this before any thread starts. Other C libraries lack the call."""
    with suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        # Each thread would otherwise keep its own peak, in an arena of its own.
        mallopt(_M_ARENA_MAX, 1)
        # Left alone, these rise to 32 and 64 MB once large blocks have been freed.
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        mallopt(_M_TRIM_THRESHOLD, 4 << 20)


def give_back() -> None:
    """A traceback keeps a large value in a cycle, and Python's collector counts only objects."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
