"""Asks a server what kind it is, which model it serves, and what it can do."""

import asyncio
import hashlib
import json
import time
from dataclasses import dataclass

from solq.errors import SolqError
from solq.logs import RecurringWarning
from solq.prompting.builder import ModelCard
from solq.settings import Settings
from solq_workers.engines.upstream.connection import Connection
from solq_workers.engines.upstream.errors import (
    BrokenError,
    BusyError,
    OutageError,
    UpstreamError,
    as_sentence,
)
from solq_workers.engines.upstream.generation import Upstream
from solq_workers.engines.upstream.probes import OnBusy, Probes
from solq_workers.engines.upstream.servers.base import (
    Facts,
    Listing,
    Server,
)
from solq_workers.engines.upstream.servers.llamacpp import LlamaCpp
from solq_workers.engines.upstream.servers.ollama import Ollama
from solq_workers.engines.upstream.servers.openai import OpenAI
from solq_workers.engines.upstream.servers.sglang import Sglang
from solq_workers.engines.upstream.servers.vllm import Vllm

# In the order in which they are recognized. The last one takes any server.
KINDS: tuple[type[Server], ...] = (Vllm, Sglang, LlamaCpp, Ollama, OpenAI)
ASSUMED_CONTEXT = 4096
_MODELS_LISTED = 20


@dataclass(frozen=True)
class Discovered:
    upstream: Upstream
    facts: Facts
    slots: int
    connection: Connection
    settings: Settings

    async def look_again(self) -> UpstreamError | None:
        """An outage, unless the server still has these weights. It is not asked to generate."""
        if type(self.upstream.server) is OpenAI:  # It tells none, and may be a paid service.
            return None
        try:
            server = await find_server(self.connection, self.settings)
            if await server.weights() == self.facts.weights:
                return None
        except BusyError:
            return None
        except UpstreamError as error:
            return error
        except (SolqError, KeyError, TypeError, ValueError, AttributeError):
            pass
        return OutageError(f"the upstream at {self.connection.address} has changed its model")


def only_model(settings: Settings) -> str:
    """Blocks. It waits for a server that says that it is busy, as one does while it loads."""

    async def ask() -> str:
        async with Connection(settings) as connection:
            return (await find_server(connection, settings)).model

    warning = RecurringWarning("waiting for the upstream")
    while True:
        try:
            return asyncio.run(ask())
        except BusyError as error:
            warning.report(error.in_full)
            time.sleep(error.retry_after or 1)
        except UpstreamError as error:
            raise SolqError(as_sentence(error)) from None


async def find_server(connection: Connection, settings: Settings) -> Server:
    """Raises `UpstreamError`, or `SolqError` if the settings name no model that it has."""
    listing = await _list_models(connection)
    for kind in KINDS:
        wanted = settings.upstream_kind
        if wanted == kind.kind or (wanted == "auto" and await kind.recognizes(connection, listing)):
            break
    # The others' routes may be hidden by a proxy, which the probes find. Ollama has no second set.
    if wanted == "ollama" and not await kind.recognizes(connection, listing):
        raise SolqError(
            f"{connection.address} does not answer as ollama does. Check --upstream-kind."
        )
    names, chosen = list(listing.models), settings.chosen_model
    if chosen and (name := kind.listed_name(chosen)) in names:
        return kind(connection, listing, name, settings.max_context)
    if not chosen and len(names) == 1:
        return kind(connection, listing, names[0], settings.max_context)
    listed = ", ".join(names[:_MODELS_LISTED]) + " and more" * (len(names) > _MODELS_LISTED)
    if not names:
        raise SolqError(f"The upstream at {connection.address} has no model. Load one there.")
    fault = f"has no model {chosen!r}" if chosen else "has several models"
    raise SolqError(f"The upstream at {connection.address} {fault}. Pass --model with: {listed}.")


async def discover(connection: Connection, settings: Settings, on_busy: OnBusy) -> Discovered:
    server = await find_server(connection, settings)
    try:
        # As long as for a first token, since the server may have to load the model for this.
        async with asyncio.timeout(settings.first_token_seconds):
            facts = await server.describe()
            upstream = await Probes(on_busy).find_abilities(server, _card(settings, server, facts))
    except TimeoutError:
        raise OutageError(f"the upstream at {connection.address} generates nothing") from None
    except (KeyError, TypeError, ValueError, AttributeError):
        raise BrokenError(f"{connection.address} does not answer as {server.kind} does") from None
    return Discovered(upstream, facts, settings.max_batch or facts.slots, connection, settings)


async def _list_models(connection: Connection) -> Listing:
    try:
        prefix, answer = "/v1", await connection.get("/v1/models")
    except OutageError as error:
        # Some services have OpenAI's routes under a path of their own, with no `/v1`.
        if error.status != 404 or not (answer := await connection.get_if_offered("/models")):
            raise
        prefix = ""
    try:
        return Listing(prefix, {str(entry["id"]): entry for entry in answer["data"] or ()})
    except (KeyError, TypeError):
        raise BrokenError(f"{connection.address} does not list models as OpenAI does") from None


def _card(settings: Settings, server: Server, facts: Facts) -> ModelCard:
    known = list(filter(None, (facts.context_length, settings.max_context)))
    identity = json.dumps([server.kind, server.model, facts.weights])
    return ModelCard(
        settings.chosen_model or server.model,
        hashlib.sha256(identity.encode()).hexdigest()[:32],
        min(known, default=ASSUMED_CONTEXT),
        parameters=facts.parameters,
        engine=server.kind,
        context_is_assumed=not known,
    )
