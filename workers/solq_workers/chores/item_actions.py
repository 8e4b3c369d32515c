"""Reading the items of some chores, and saving the step that follows for each."""

from collections.abc import Sequence

from solq.batches.records import Item, ItemAction
from solq.chores import Chore
from solq.store import chores
from solq.store.batches import items
from solq_workers.chores.runner import ChoreContext


def load(context: ChoreContext, held: Sequence[Chore]) -> list[Item]:
    """Completes the chores whose item was deleted or stopped meanwhile."""
    with context.database.read() as tx:
        found = items.load(tx, held)
    if len(found) < len(held):
        still_open = {item.id for item in found}
        with context.database.write() as tx:
            chores.complete_if_held(tx, [c for c in held if c.subject_id not in still_open])
    return found


def save(context: ChoreContext, actions: Sequence[tuple[Item, ItemAction]]) -> None:
    if actions:
        with context.database.write() as tx:
            items.apply(tx, actions)
