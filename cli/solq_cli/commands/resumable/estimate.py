"""What `--dry-run` knows of a model without loading it: its tokenizer, context and speed."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from solq.errors import SolqError
from solq.prompting.builder import ModelCard, read_tokenizer
from solq.prompting.upstream import estimating_tokenizer
from solq.settings import Settings
from solq_cli.commands.resumable.ledger import Ledger
from solq_cli.commands.resumable.speed import speed_key
from solq_cli.output.progress import duration
from solq_engine.loading.checkpoint import hub_file
from solq_workers.engines.upstream.errors import as_sentence

TEMPLATE_TOKENS = 32
# `Work.cost` a second, times the model's parameters, on one recent server core with int8.
_CORE_SPEED = 2.4e11


@dataclass(kw_only=True)
class Estimate:
    tokens: int = 0
    seconds: float | None = 0  # None for an upstream whose speed has not been measured
    speed_was_measured: bool = False

    def time_lines(self, has_work: bool) -> Iterator[str]:
        yield f"Tokens to read: {self.tokens:,}"
        if self.seconds is None:
            yield "Time: unknown for this upstream; run with --sample 20 first to measure it"
        elif has_work:
            basis = (
                "at the last run's speed"
                if self.speed_was_measured
                else "a rough guess for this CPU; run with --sample 20 first to measure it"
            )
            yield f"Time: about {duration(self.seconds)} ({basis})"


class UnloadedModel:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._is_upstream = name, bool(settings.upstream)
        self.card = _ask_upstream(settings) if settings.upstream else _read_config(name, settings)
        self.tokenizer = estimating_tokenizer() if settings.upstream else load_tokenizer(name)

    def add_time(self, estimate: Estimate, cost: float, ledger: Ledger) -> None:
        """`cost` is a `Work.cost`."""
        measured = ledger.get(speed_key(self._name))
        guessed = _CORE_SPEED * (os.cpu_count() or 1) / (self.card.parameters or 1)
        speed = measured or (None if self._is_upstream else guessed)
        estimate.speed_was_measured = measured is not None
        estimate.seconds = round(cost / speed, 1) if speed else (None if cost else 0)


def _read_config(model: str, settings: Settings) -> ModelCard:
    """Its count of parameters is rough, and leaves out the embeddings."""
    config = json.loads(_model_file(model, "config.json").read_bytes())
    hidden, inner = config.get("hidden_size", 1024), config.get("intermediate_size", 4096)
    parameters = config.get("num_hidden_layers", 32) * hidden * 3 * (hidden + inner)
    context = settings.max_context or config.get("max_position_embeddings", 8192)
    return ModelCard(model, "", context, parameters=parameters)


def _ask_upstream(settings: Settings) -> ModelCard:
    from solq_cli.runtime.upstream import discover_now

    try:
        return discover_now(settings).upstream.card
    except SolqError as error:
        raise SolqError(as_sentence(error)) from None


def load_tokenizer(model: str) -> Tokenizer:
    return read_tokenizer(_model_file(model, "tokenizer.json").read_text("utf-8-sig"))


def _model_file(model: str, name: str) -> Path:
    if (local := Path(model).expanduser() / name).is_file():
        return local
    try:
        return hub_file(model, name)
    except Exception as error:  # the hub has a class for each way to fail
        cause = str(error).partition("\n")[0]
        raise SolqError(
            f"--dry-run needs the {name} of {model!r} on this machine: {cause}"
        ) from None
