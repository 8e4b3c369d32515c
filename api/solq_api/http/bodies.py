"""Reading JSON bodies."""

import asyncio
from typing import Any

from fastapi import Request

from solq.api_errors import APIError
from solq.json_text import parse_json

_PARSED_IN_THE_LOOP_BYTES = 64_000


async def read_json(request: Request) -> Any:
    megabytes = request.app.state.services.settings.max_body_mb
    too_large = APIError(
        413,
        "body_too_large",
        f"The body is over {megabytes} MB (SOLQ_MAX_BODY_MB). Upload large input to /v1/files.",
    )
    if int(request.headers.get("content-length", 0)) > megabytes << 20:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > megabytes << 20:
            raise too_large
    return await parse_body(bytes(body))


async def parse_body(body: bytes | str) -> Any:
    try:
        if len(body) < _PARSED_IN_THE_LOOP_BYTES:
            return parse_json(body)
        return await asyncio.to_thread(parse_json, body)
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise APIError(400, "invalid_json", f"The body is not valid JSON: {cause}.") from None
