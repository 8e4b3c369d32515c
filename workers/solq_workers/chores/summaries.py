"""The chores that take a document from its file to its summary."""

import time
from collections.abc import Sequence

from solq.api_errors import APIError
from solq.batches.records import Item, ItemAction
from solq.chores import ADVANCE_SUMMARY, START_SUMMARY, Chore
from solq.documents.sandbox import Sandbox
from solq.store import chores, fleet
from solq.store.batches import items
from solq.summaries.rounds import Rounds, failure
from solq_workers.chores import item_actions, summary_files
from solq_workers.chores.runner import ChoreContext, ChoreKind, why_given_up

_ITEMS_PER_RUN = 32
_SECONDS_BETWEEN_SAVES = 0.5
_OWN_MODEL_WAIT_SECONDS = 10
_POSTPONED_PER_SECOND = 200


def _start(context: ChoreContext, held: Sequence[Chore]) -> None:
    actions: list[tuple[Item, ItemAction]] = []
    saved_at = time.monotonic()
    with Sandbox() as sandbox:
        for item, rounds in _plannable(context, held):
            if context.stopping.is_set():
                break
            if "file_id" not in item.input:
                actions.append((item, rounds.first(item.input)))
            elif action := summary_files.start(context, sandbox, item, rounds):
                actions.append((item, action))
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                item_actions.save(context, actions)
                actions, saved_at = [], time.monotonic()
    item_actions.save(context, actions)


def _advance(context: ChoreContext, held: Sequence[Chore]) -> None:
    actions = []
    for item, rounds in _plannable(context, held, needs_engine=False):
        text = item.input.get("text")
        if text is None and len(item.jobs) == 1:
            with context.database.read() as tx:
                text = items.text_of(tx, item.id)
        actions.append((item, rounds.next(item, text or "")))
    item_actions.save(context, actions)


def _give_up(context: ChoreContext, held: Sequence[Chore]) -> None:
    message = why_given_up("document")
    found = item_actions.load(context, held)
    item_actions.save(
        context, [(item, failure(item.input["id"], "worker_failed", message)) for item in found]
    )


def _plannable(
    context: ChoreContext, held: Sequence[Chore], needs_engine: bool = True
) -> list[tuple[Item, Rounds]]:
    """Postpones the items whose tokenizer isn't known yet, and fails those it can't serve."""
    found = item_actions.load(context, held)
    plannable = []
    for batch in {item.batch.id: item.batch for item in found}.values():
        own = [item for item in found if item.batch.id == batch.id]
        model = batch.model or context.settings.model
        if needs_engine and model == context.settings.model and not _loaded(context, batch.owner):
            continue
        with context.database.read() as tx:
            builder = context.prompt_builders.get(tx, model)
        if builder is None:
            seconds = min(30, 1 + batch.unplanned / _POSTPONED_PER_SECOND)
            with context.database.write() as tx:
                chores.postpone_if_held(tx, [item.chore for item in own], seconds)
            continue
        try:
            rounds = Rounds(batch, builder)
        except APIError as error:
            refusal = error.code, error.message
            item_actions.save(
                context, [(item, failure(item.input["id"], *refusal)) for item in own]
            )
        else:
            plannable += [(item, rounds) for item in own]
    return plannable


def _loaded(context: ChoreContext, owner: str) -> bool:
    """Waits a while. Until it loads, the model's row may hold an earlier run's context length."""
    deadline = time.monotonic() + _OWN_MODEL_WAIT_SECONDS
    while True:
        with context.database.read() as tx:
            if fleet.current(tx).obstacle(context.settings.model, owner) is None:
                return True
        if context.stopping.wait(0.1) or time.monotonic() > deadline:
            return False


KINDS = [
    # Two threads, so that one batch's huge zip holds up no other batch.
    ChoreKind(START_SUMMARY, _start, _give_up, per_run=_ITEMS_PER_RUN, threads=2),
    ChoreKind(ADVANCE_SUMMARY, _advance, _give_up, per_run=_ITEMS_PER_RUN),
]
