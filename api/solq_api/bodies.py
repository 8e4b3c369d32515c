"""Reading JSON bodies, and noticing that a client has hung up."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect

from solq.errors import APIError
from solq.json_text import parse_json

Result = TypeVar("Result")

_PARSED_IN_THE_LOOP_BYTES = 64_000

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=500,
        description="Repeating a request with the same key returns what the first one made.",
    ),
]


async def read_json(request: Request) -> Any:
    megabytes = request.app.state.service.settings.max_body_mb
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


class _ParsedRequest(Request):
    def __init__(self, request: Request, value: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._value = value

    async def body(self) -> bytes:
        return b"parsed"

    async def json(self) -> Any:
        return self._value


class _JsonRoute(APIRoute):
    """Reads a declared body through `read_json`, whatever content type it claims."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def parse_then_handle(request: Request) -> Response:
            value = await read_json(request)
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_ParsedRequest(request, value))

        return parse_then_handle if self.body_field else handle


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=_JsonRoute)


async def unless_hung_up(request: Request, work: Awaitable[Result]) -> Result:
    """Cancels `work`, and raises `ClientDisconnect`, if the client leaves. Read the body first."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, listening = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        listening.cancel()
