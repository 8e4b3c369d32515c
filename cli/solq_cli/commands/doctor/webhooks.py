"""`solq doctor`'s check of the webhook settings. It calls no receiver."""

from solq.api_errors import APIError
from solq.settings import Settings
from solq.webhook_urls import destination_of, signing_key
from solq_cli.commands.doctor.finding import Finding


def check_webhooks(settings: Settings) -> Finding:
    if not (settings.webhook_secret or settings.webhook_url):
        return Finding("webhooks", "ok", "off until SOLQ_WEBHOOK_SECRET is set")
    try:
        signing_key(settings)
        default = destination_of(settings, None)
    except APIError as error:
        refused = "Batches" if settings.webhook_url else "Requests with a `webhook_url`"
        return Finding("webhooks", "fail", f"{refused} would be refused.", error.message)
    return Finding(
        "webhooks", "ok", "signed" + "; batches report to SOLQ_WEBHOOK_URL" * bool(default)
    )
