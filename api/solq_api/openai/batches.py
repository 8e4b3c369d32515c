"""Making a batch from a file of requests. A worker then checks the file and queues its jobs."""

import asyncio
from typing import Annotated

from pydantic import Field

from solq.destinations import destination_of
from solq.errors import APIError
from solq.json_text import Json
from solq.openai.batch_file import MAX_MEGABYTES
from solq.openai.bodies import BODIES
from solq.openai.options import Lenient
from solq.request import ModelName, WebhookUrl
from solq.store import batches
from solq.store.batch_progress import BULK_ONLY
from solq.store.batches import NewBatch
from solq_api.batch_object import Batch, present_batch
from solq_api.lookups import find_file
from solq_api.routing import IdempotencyKey, new_router
from solq_api.service import CallerDep, ServiceDep

router = new_router("batches")

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

MetadataKey = Annotated[str, Field(max_length=64)]
MetadataValue = Annotated[str, Field(max_length=512)]


class BatchBody(Lenient):
    input_file_id: str
    endpoint: str = Field(examples=list(BODIES))
    completion_window: str = Field(
        default="24h",
        pattern=r"^[1-9][0-9]{0,3}[smhd]$",
        description="Lines that have not run by then fail. Such as `90m`, `24h` or `7d`.",
    )
    metadata: dict[MetadataKey, MetadataValue] | None = Field(default=None, max_length=16)
    model: ModelName | None = Field(default=None, description="Replaces every line's model.")
    webhook_url: WebhookUrl | None = None


@router.post("/v1/batches", response_model=Batch)
async def create_batch(
    body: BatchBody, service: ServiceDep, caller: CallerDep, idempotency_key: IdempotencyKey = None
) -> Json:
    """The batch is `validating` until its file has been checked and queued."""
    if body.endpoint not in BODIES:
        message = f"solq has no {body.endpoint!r:.100}. A batch may use {', '.join(BODIES)}."
        raise APIError(400, "unsupported_feature", message, "endpoint")
    settings, window = service.settings, body.completion_window
    # The worker that reads the file may be configured for other models than this process.
    spec = body.model_dump() | {"models": settings.configured_models}
    spec[BULK_ONLY] = bool(caller.tokens_per_minute)
    new = NewBatch(
        caller.owner,
        body.endpoint,
        body.model and await service.catalog.resolve(body.model),
        spec,
        destination_of(settings, body.webhook_url),
        int(window[:-1]) * _SECONDS[window[-1]],
        idempotency_key,
    )
    batch = await service.read(batches.find_repeat, new)
    if batch is None:
        file = await service.read(find_file, body.input_file_id, caller.sees)
        if file.size > MAX_MEGABYTES << 20:
            message = f"A batch's file may have up to {MAX_MEGABYTES} MB. Split this one."
            raise APIError(400, "file_too_large", message, "input_file_id")
        await service.submitter.make_room(caller, 1)
        batch = await asyncio.to_thread(batches.create_from_file, service.database, new)
    return await service.read(present_batch, batch)
