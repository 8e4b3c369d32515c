"""Identifiers that sort by time."""

import secrets
import threading
import time

_lock = threading.Lock()
_last_microsecond = 0


def new_id(prefix: str) -> str:
    """Ids from one process are strictly increasing, so submission order is queue order."""
    global _last_microsecond
    with _lock:
        moment = _last_microsecond = max(_last_microsecond + 1, time.time_ns() // 1000)
    return f"{prefix}_{moment:014x}{secrets.token_hex(7)}"
