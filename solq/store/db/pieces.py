"""Large changes, made as many short transactions with a rest after each.

A rest lasts as long as the piece before it took. So a large change takes at most half of a core and
of SQLite's write lock, and slows down further when others are waiting for them.
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable

from solq.store.db.database import Database, Transaction

Piece = Callable[[Transaction], bool]  # It returns whether more is left.

_LONGEST_REST_SECONDS = 1.0


def run(
    database: Database, piece: Piece, stopping: threading.Event, seconds: float = math.inf
) -> bool:
    """Repeats `piece` for up to `seconds`, and returns whether more is left."""
    deadline = time.monotonic() + seconds
    while (rest := _run_one(database, piece)) is not None:
        if stopping.wait(rest) or time.monotonic() > deadline:
            return True
    return False


async def run_async(database: Database, piece: Piece) -> None:
    """Repeats `piece` until nothing is left, and holds no thread while it rests."""
    while (rest := await asyncio.to_thread(_run_one, database, piece)) is not None:
        await asyncio.sleep(rest)


def rest_after(began: float) -> float:
    return min(time.monotonic() - began, _LONGEST_REST_SECONDS)


def _run_one(database: Database, piece: Piece) -> float | None:
    """Returns the seconds to rest, or None after the last piece."""
    began = time.monotonic()
    with database.write() as tx:
        more = piece(tx)
    return rest_after(began) if more else None
