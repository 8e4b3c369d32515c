"""Keeps the model's card in SQL, where the APIs read it, equal to that of some living worker.

That is a worker with the longest context, so that the APIs accept whatever any worker could run.
"""

import math
import time

from solq.fleet import Fleet, ModelRecord
from solq.prompting.builder import ModelCard, PromptBuilder
from solq.prompting.upstream import builder_for
from solq.store import fleet, model_cards
from solq.store.db.database import Database
from solq.store.jobs.claims import Claimant
from solq.store.model_cards import PromptBuilders

_CHECK_SECONDS = 5


class Registration:
    def __init__(self, database: Database, claimant: Claimant, builders: PromptBuilders) -> None:
        self._database, self._claimant, self._builders = database, claimant, builders
        self._checked_at = -math.inf

    def begin(self, card: ModelCard) -> PromptBuilder:
        """A worker that runs only one command's jobs leaves a server's card in place."""
        prompts = builder_for(card)
        self._builders.remember(prompts)
        self._register_if_better(card, is_new=True)
        self._checked_at = time.monotonic()
        return prompts

    def keep(self, card: ModelCard) -> None:
        if time.monotonic() - self._checked_at >= _CHECK_SECONDS:
            self._register_if_better(card, is_new=False)
            self._checked_at = time.monotonic()

    def _register_if_better(self, card: ModelCard, is_new: bool) -> None:
        with self._database.read() as tx:
            known, now = fleet.current(tx), tx.now
        model = known.models.get(card.name)
        if not model or not (model.describes(card) or self._is_backed(model, known, now)):
            self._register(card)
        elif not self._claimant.only_owner:
            longer_by = card.context_length - model.context_length
            if longer_by > 0 or (is_new and longer_by == 0):
                self._register(card)

    def _is_backed(self, model: ModelRecord, known: Fleet, now: float) -> bool:
        """A worker registers its card a moment before its heartbeat reports the same engine."""
        another_is_starting = any(
            not (worker.fingerprint and worker.context_length)
            for worker in known.workers
            if worker.model == model.name
            and worker.only_owner is None
            and worker.id != self._claimant.worker_id
        )
        is_recent = now - model.registered_at < _CHECK_SECONDS
        return known.stands_behind(model) or (is_recent and another_is_starting)

    def _register(self, card: ModelCard) -> None:
        with self._database.write() as tx:
            model_cards.register(tx, card)
