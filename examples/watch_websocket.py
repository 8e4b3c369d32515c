"""Watch a job's output over a WebSocket, resuming from the cursor if the connection drops."""

import asyncio
import json
import os
import sys

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from solq import AsyncClient

url = os.environ.get("SOLQ_URL", "http://127.0.0.1:8750")
key = os.environ.get("SOLQ_API_KEY")
headers = {"Authorization": f"Bearer {key}"} if key else {}


async def watch(task_id: str) -> dict:
    cursor = ""
    while True:
        address = f"{url.replace('http', 'ws', 1)}/v1/jobs/{task_id}/ws?after={cursor}"
        try:
            async with connect(address, additional_headers=headers) as socket:
                async for message in socket:
                    event = json.loads(message)
                    if event["type"] == "delta":
                        print(event["text"], end="", flush=True)
                        cursor = event["cursor"]
                    elif event["type"] == "done":
                        return event["job"]
                    elif event["type"] == "error" and event["status"] != 503:
                        sys.exit(event["error"]["message"])
        except (OSError, ConnectionClosed):
            pass
        await asyncio.sleep(1)


async def main() -> None:
    async with AsyncClient() as client:
        job = await client.submit("Write a short poem about trains.", max_tokens=100)
    print(f"\n[{(await watch(job.id))['status']}]")


asyncio.run(main())
