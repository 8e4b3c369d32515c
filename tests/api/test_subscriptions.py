import asyncio

import pytest

from solq import APIError
from solq_api.services.subscriptions import Hub
from tests.support.waiting import PATIENCE_SECONDS, until


def test_closing_waits_for_a_stream_that_was_busy_reading():
    async def stream_while_closing(hub):
        with pytest.raises(APIError, match="shutting down"), hub.watch("job_1") as watch:
            closing = asyncio.create_task(asyncio.to_thread(hub.close, 2 * PATIENCE_SECONDS))
            await asyncio.to_thread(until, lambda: hub.closed)
            assert not (await asyncio.wait([closing], timeout=0.05))[0]
            await watch.changed()
        await asyncio.wait_for(closing, PATIENCE_SECONDS)

    asyncio.run(stream_while_closing(Hub()))


def test_closing_waits_for_nobody_else():
    hub = Hub()
    hub.close(patience=10**6)
    assert hub.closed
