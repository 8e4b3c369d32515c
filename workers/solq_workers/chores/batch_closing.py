"""The chore that stops what is left of a cancelled or expired batch."""

from collections.abc import Sequence

from solq.chores import CLOSE_BATCH, Chore
from solq.store.batches import control as batch_control
from solq_workers.chores.runner import ChoreContext, ChoreKind


def _close(context: ChoreContext, held: Sequence[Chore]) -> None:
    while not context.stopping.is_set():
        with context.database.write() as tx:
            if not batch_control.close_some(tx, held[0]):
                return


KINDS = [ChoreKind(CLOSE_BATCH, _close)]
