"""The SQL that only summary batches need."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from solq.store import batch_progress, chores, items, schema
from solq.store.database import Transaction
from solq.store.items import Item, NewItem


def text_of(tx: Transaction, item_id: str) -> str | None:
    """A text that came as text is kept once, in the item's input."""
    columns = (schema.items.c.text, schema.items.c.input)
    row = tx.execute(sa.select(*columns).where(schema.items.c.id == item_id)).first()
    if row is None:
        return None
    text: str | None = row.text or row.input.get("text")
    return text


def add_from_file(
    tx: Transaction, file_item: Item, inputs: Sequence[dict[str, Any]], added_before: int
) -> bool:
    """Adds some of a file's documents, and notes how many, so that a rerun skips them.

    False if the chore is no longer held.
    """
    batch = batch_progress.lock(tx, [file_item.batch.id]).get(file_item.batch.id)
    if batch is None or not chores.is_held(tx, file_item.chore):
        return False
    items.add(tx, batch, [NewItem(batch.total + at, given) for at, given in enumerate(inputs)])
    noted = file_item.input | {"added": added_before + len(inputs)}
    tx.execute(schema.items.update().where(schema.items.c.id == file_item.id), {"input": noted})
    batch_progress.save(tx, batch)
    return True
