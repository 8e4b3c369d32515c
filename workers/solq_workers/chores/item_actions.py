"""Loads the items of some chores, and saves the next action for each."""

from collections.abc import Callable, Sequence

from solq.batches.records import Item, ItemAction
from solq.chores import Chore
from solq.store import chores
from solq.store.batches import items
from solq_workers.chores.runner import ChoreContext


def load(context: ChoreContext, held: Sequence[Chore]) -> list[Item]:
    """Returns the chores' items, and completes any chore whose item was deleted or stopped."""
    with context.database.read() as tx:
        found = items.load(tx, held)
    if len(found) < len(held):
        still_open = {item.id for item in found}
        with context.database.write() as tx:
            chores.complete_if_held(tx, [c for c in held if c.subject_id not in still_open])
    return found


def take(
    context: ChoreContext, held: Sequence[Chore], action_of: Callable[[Item], ItemAction]
) -> None:
    save(context, [(item, action_of(item)) for item in load(context, held)])


def save(context: ChoreContext, actions: Sequence[tuple[Item, ItemAction]]) -> None:
    if actions:
        with context.database.write() as tx:
            items.apply(tx, actions)
