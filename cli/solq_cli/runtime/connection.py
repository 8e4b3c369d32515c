"""Finds the service for a client command, or runs one inside the command."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
from pydantic import SecretStr
from rich.console import Console

from solq.errors import SolqError
from solq.settings import Settings, reveal
from solq_cli.runtime import data_folder
from solq_cli.runtime.engines import engine_for
from solq_client.client import Client
from solq_client.transport import root_url

_FIRST_CONTACT_SECONDS = 2


@dataclass(frozen=True)
class ServiceConnection:
    client: Client
    url: str
    api_key: str | None
    is_embedded: bool


@contextmanager
def connect(settings: Settings, work: str | None = None) -> Iterator[ServiceConnection]:
    """A command that generates names its `work`.

    With no service running, it then gets one of its own, which runs only the jobs submitted under
    that name, now or by an earlier run. Without `work`, no model is loaded.
    """
    if url := find_service(settings):
        api_key = reveal(settings.api_key)
        with Client(url, api_key, retry_seconds=_FIRST_CONTACT_SECONDS) as impatient:
            impatient.request("GET", "/healthz")
        with Client(url, api_key) as client:
            yield ServiceConnection(client, url, api_key, False)
    else:
        api_key = secrets.token_urlsafe(32)
        with _embedded(settings, api_key, work) as url, Client(url, api_key) as client:
            yield ServiceConnection(client, url, api_key, True)


def find_service(settings: Settings) -> str | None:
    if settings.upstream:  # A running service might generate somewhere else.
        if settings.url:
            raise SolqError(
                "Give --url or --upstream, not both. A running service has an engine already."
            )
        return None
    if url := settings.url or data_folder.server_address(settings.data_dir):
        return root_url(url)
    if "data_dir" in settings.model_fields_set:
        return None
    url = f"http://127.0.0.1:{settings.listen_port}"  # One that was given another data folder.
    try:
        answer = httpx.get(f"{url}/healthz", timeout=_FIRST_CONTACT_SECONDS, trust_env=False)
        return url if answer.json()["service"] == "solq" else None
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        return None


@contextmanager
def _embedded(settings: Settings, api_key: str, work: str | None) -> Iterator[str]:
    from solq.store.keys import LOCAL_OWNER
    from solq_api.server import listen, local_url
    from solq_cli.runtime.node import Node
    from solq_cli.runtime.storage import make_current

    private = {
        "api_key": SecretStr(api_key),
        "listen_host": "127.0.0.1",
        "requests_per_minute": None,
        "tokens_per_minute": None,
    }
    with Node(settings.model_copy(update=private), work and LOCAL_OWNER + work) as node:
        make_current(settings, node.database)
        listener = listen("127.0.0.1", 0)
        if work:
            node.start_worker(engine_for(settings))
        node.start_api(listener)
        if worker := node.worker:
            with Console(stderr=True, markup=False).status("Loading the model"):
                node.run_until(lambda: worker.is_ready)
        yield local_url(listener)
