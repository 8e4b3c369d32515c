"""Webhook deliveries and their outcomes."""

from typing import Literal

import httpx
from pydantic import BaseModel, Field

from solq.api_errors import not_found
from solq.json_text import Json
from solq.store import webhooks
from solq.store.db.database import Transaction
from solq.store.webhooks import WebhookRecord, WebhookState
from solq_api.dependencies import CallerDep, ServicesDep
from solq_api.http.routing import After, Limit, new_router
from solq_api.schemas.pages import Page, present_page

router = new_router("webhooks")


class Webhook(BaseModel):
    id: str = Field(description="The event's id, and the `webhook-id` of every attempt.")
    object: Literal["webhook"]
    event: str
    subject_id: str = Field(description="The job, batch or response.")
    destination: str = Field(description="Scheme, host and port. The rest may hold a secret.")
    status: WebhookState
    attempts: int
    last_status: int | None = Field(description="The receiver's HTTP status, if it answered.")
    last_error: str | None
    created_at: float
    next_attempt_at: float | None
    finished_at: float | None


@router.get("/v1/webhooks", response_model=Page[Webhook])
async def list_webhooks(
    services: ServicesDep,
    caller: CallerDep,
    status: WebhookState | None = None,
    subject_id: str | None = None,
    after: After = None,
    limit: Limit = 20,
) -> Json:
    """Lists webhook deliveries, newest first."""
    found, has_more = await services.read(
        webhooks.page, caller.sees, state=status, subject_id=subject_id, after=after, limit=limit
    )
    return present_page([_present(webhook) for webhook in found], has_more)


@router.get("/v1/webhooks/{webhook_id}", response_model=Webhook)
async def get_webhook(webhook_id: str, services: ServicesDep, caller: CallerDep) -> Json:
    return _present(await services.read(_find, webhook_id, caller.sees))


@router.post("/v1/webhooks/{webhook_id}/retry", response_model=Webhook)
async def retry_webhook(webhook_id: str, services: ServicesDep, caller: CallerDep) -> Json:
    """Sends the event again now, with the same id."""

    def send_again(tx: Transaction) -> WebhookRecord:
        webhooks.send_again(tx, _find(tx, webhook_id, caller.sees))
        return _find(tx, webhook_id, caller.sees)

    return _present(await services.write(send_again))


def _find(tx: Transaction, webhook_id: str, owner: str | None) -> WebhookRecord:
    if webhook := webhooks.get(tx, webhook_id, owner):
        return webhook
    raise not_found("webhook", webhook_id)


def _present(webhook: WebhookRecord) -> Json:
    url = httpx.URL(webhook.url)
    destination = f"{url.scheme}://{url.netloc.decode()}"
    return vars(webhook) | {
        "object": "webhook",
        "status": webhook.state,
        "destination": destination,
    }
