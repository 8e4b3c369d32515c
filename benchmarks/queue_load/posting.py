"""A load generator light enough to share two cores with what it measures."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from itertools import count

import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def post_jobs(
    port: int,
    make_body: Callable[[int], dict],
    connections: int,
    jobs: float = float("inf"),
    seconds: float = float("inf"),
) -> float:
    """Submits until either limit is reached. Returns the submissions per second."""
    numbers, began = count(), time.perf_counter()

    async def post_in_turn() -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        accepted = 0
        while (number := next(numbers)) < jobs and time.perf_counter() - began < seconds:
            body = json.dumps(make_body(number)).encode()
            writer.write(
                b"POST /v1/jobs HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
                b"content-length: %d\r\n\r\n%s" % (len(body), body)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(_LENGTH.search(head)[1]))
            if not head.startswith(b"HTTP/1.1 202"):
                raise RuntimeError(f"a submission was refused: {answer.decode()}")
            accepted += 1
        writer.close()
        return accepted

    async def post_all() -> int:
        return sum(await asyncio.gather(*(post_in_turn() for _ in range(connections))))

    return uvloop.run(post_all()) / (time.perf_counter() - began)
