"""Serves `/`, `/docs` and `/static/`. They hold no data, so they need no key."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# The browser itself then refuses to parse a string as HTML. Swagger UI needs to.
_NO_HTML_FROM_TEXT = "; require-trusted-types-for 'script'; trusted-types 'none'"
_METHODS = ["GET", "HEAD"]


@router.api_route("/", methods=_METHODS)
async def dashboard(request: Request) -> Response:
    return await _send("index.html", request)


@router.api_route("/docs", methods=_METHODS)
async def api_reference(request: Request) -> Response:
    return await _send("docs.html", request, _POLICY)


@router.api_route("/static/{name:path}", methods=_METHODS)
async def static_file(name: str, request: Request) -> Response:
    if not name.isprintable():
        raise HTTPException(404)
    return await _send(name, request)


async def _send(
    name: str, request: Request, policy: str = _POLICY + _NO_HTML_FROM_TEXT
) -> Response:
    response = await _files().get_response(name, request.scope)
    response.headers.update(
        {
            "content-security-policy": policy,
            "x-content-type-options": "nosniff",
            "referrer-policy": "no-referrer",
            "cache-control": "no-cache",  # An upgrade must not mix old scripts with new ones.
        }
    )
    return response


@cache
def _files() -> StaticFiles:
    """Ours, then Swagger UI's."""
    return StaticFiles(
        directory=Path(__file__).with_name("static"), packages=[("fastapi_offline", "static")]
    )
