"""Webhook deliveries, recorded in the transaction that ends the work they report."""

from collections.abc import Mapping
from typing import Any

from solq.ids import new_id
from solq.store import chores
from solq.store.database import Transaction
from solq.store.schema import webhooks

DELIVER = "webhook.deliver"


def record(tx: Transaction, owner: str, event: str, subject_id: str, url: str) -> None:
    row = {
        "id": new_id("evt"),
        "owner": owner,
        "event": event,
        "subject_id": subject_id,
        "url": url,
        "state": "pending",
        "created_at": tx.now,
        "next_attempt_at": tx.now,
    }
    tx.execute(webhooks.insert(), row)
    chores.add(tx, DELIVER, owner, [(str(row["id"]), tx.now)])


def record_job_event(tx: Transaction, job: Mapping[str, Any]) -> None:
    outcome = "completed" if job["state"] == "succeeded" else job["state"]
    event, subject_id = f"job.{outcome}", job["id"]
    if job["is_response"]:
        event = f"response.{'incomplete' if job['finish_reason'] == 'length' else outcome}"
        subject_id = subject_id.replace("job_", "resp_")
    record(tx, job["owner"], event, subject_id, job["webhook_url"])
