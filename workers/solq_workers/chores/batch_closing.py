"""The chore that stops what is left of a cancelled or expired batch."""

from collections.abc import Sequence

from solq.store import batch_control, chores
from solq.store.chores import Chore
from solq_workers.chore_runner import ChoreContext, ChoreKind


def _close(context: ChoreContext, held: Sequence[Chore]) -> None:
    while not context.stopping.is_set():
        with context.database.write() as tx:
            if not batch_control.close_some(tx, held[0]):
                return


KINDS = [ChoreKind(chores.CLOSE, _close)]
