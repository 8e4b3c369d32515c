"""How long a run will take: a model's tokenizer, context and speed, found without loading it."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from solq.batches.eta import Work
from solq.errors import SolqError
from solq.prompting.builder import BUILTIN, ModelCard, read_tokenizer
from solq.prompting.upstream import estimating_tokenizer
from solq.settings import Settings
from solq_cli.output import duration, plain, print_json, print_text
from solq_cli.runner.ledger import Ledger, digest
from solq_cli.runtime.connection import connect, find_service
from solq_client.transport import segment

TEMPLATE_TOKENS = 32
_ASSUMED_CONTEXT = 8192
# `Work.cost` a second, times the model's parameters, on one recent server core with int8.
_CORE_SPEED = 2.4e11

# Tokens count when their job ends, and jobs end in waves.
_WINDOW_SECONDS = 180
_FEWEST_TOKENS_WORTH_KEEPING = 1000


@dataclass(kw_only=True)
class Estimate(ABC):
    tokens: int = 0
    seconds: float | None = 0  # None where the speed can only be measured
    speed_was_measured: bool = False

    @property
    @abstractmethod
    def has_failures(self) -> bool: ...

    @abstractmethod
    def lines(self) -> Iterator[str]: ...

    def show(self, notes: list[str], as_json: bool) -> None:
        """The `notes` of what is left out or guessed are on stderr already."""
        if as_json:
            print_json(asdict(self) | {"notes": notes})
        else:
            print_text(plain(f"{line}\n") for line in self.lines())

    def time_lines(self, has_work: bool) -> Iterator[str]:
        yield f"Tokens to read: {self.tokens:,}"
        if self.seconds is None:
            yield "Time: unknown for this model; run with --sample 20 first to measure it"
        elif has_work:
            basis = (
                "at the last run's speed"
                if self.speed_was_measured
                else "a rough guess for this CPU; run with --sample 20 first to measure it"
            )
            yield f"Time: about {duration(self.seconds)} ({basis})"


@dataclass
class DocumentsEstimate(Estimate):
    documents: int
    unreadable: list[dict[str, str]] = field(default_factory=list, kw_only=True)

    @property
    def has_failures(self) -> bool:
        return bool(self.unreadable)

    def fault_lines(self) -> Iterator[str]:
        for fault in self.unreadable:
            yield f"Unreadable: {fault['document_id']}: {fault['message']}"

    def work_lines(self, verb: str, to_do: int, done: int) -> Iterator[str]:
        yield from self.fault_lines()
        yield (
            f"Documents: {self.documents:,} ({to_do:,} to {verb}, "
            f"{done:,} done or repeated, {len(self.unreadable):,} unreadable)"
        )
        yield from self.time_lines(bool(to_do))


class UnloadedModel:
    """Without the model's own files, tokens are estimated, and only a run can tell the speed."""

    def __init__(self, settings: Settings) -> None:
        name = self._name = settings.model
        if settings.upstream:
            from solq_cli.runtime.upstream import card_now

            self.card, self._is_here = card_now(settings), False
        elif find_service(settings):
            self.card, self._is_here = _ask_service(settings)
        else:
            self.card, self._is_here = _read_config(name, settings), True
        self.tokenizer = load_tokenizer(name) if self._is_here else estimating_tokenizer()

    def add_time(self, estimate: Estimate, cost: float, ledger: Ledger) -> None:
        """`cost` is a `Work.cost`."""
        measured = ledger.get(_speed_key(self._name))
        guessed = _CORE_SPEED * (os.cpu_count() or 1) / (self.card.parameters or 1)
        speed = measured or (guessed if self._is_here else None)
        estimate.speed_was_measured = measured is not None
        estimate.seconds = round(cost / speed, 1) if speed else (None if cost else 0)


def _read_config(model: str, settings: Settings) -> ModelCard:
    """Its count of parameters is rough, and leaves out the embeddings."""
    config = json.loads(_model_file(model, "config.json").read_bytes())
    hidden, inner = config.get("hidden_size", 1024), config.get("intermediate_size", 4096)
    parameters = config.get("num_hidden_layers", 32) * hidden * 3 * (hidden + inner)
    context = settings.max_context or config.get("max_position_embeddings", _ASSUMED_CONTEXT)
    return ModelCard(model, "", context, parameters=parameters)


def _ask_service(settings: Settings) -> tuple[ModelCard, bool]:
    """The card, and whether the model's files are here. The hub may not know a service's names."""
    name = settings.model
    with connect(settings) as service:
        model = service.client.request("GET", f"/v1/models/{segment(name)}")
        workers = service.client.request("GET", "/v1/workers")["data"]
    engines = {worker["engine"] for worker in workers if worker["model"] == name}
    folder = model_folder(name) if engines <= {BUILTIN, None} else None
    is_here = bool(folder and (folder / "tokenizer.json").is_file())
    card = _read_config(name, settings) if is_here else ModelCard(name, "", _ASSUMED_CONTEXT)
    return replace(card, context_length=model["max_model_len"] or card.context_length), is_here


def model_folder(model: str) -> Path | None:
    """Where this machine has the model's files, if it has any. It never asks the network."""
    if os.path.isdir(folder := os.path.expanduser(model)):
        return Path(folder)
    from huggingface_hub import try_to_load_from_cache  # It is slow to import.

    try:
        config = try_to_load_from_cache(model, "config.json")
    except ValueError:  # No repository could have that name.
        return None
    return Path(config).parent if isinstance(config, str) else None


def load_tokenizer(model: str) -> Tokenizer:
    return read_tokenizer(_model_file(model, "tokenizer.json").read_text("utf-8-sig"))


def _model_file(model: str, name: str) -> Path:
    from solq_engine.loading.checkpoint import hub_file  # Only a dry run needs it.

    if (local := Path(model).expanduser() / name).is_file():
        return local
    try:
        return hub_file(model, name)
    except Exception as error:  # the hub has a class for each way to fail
        cause = str(error).partition("\n")[0]
        raise SolqError(
            f"--dry-run needs the {name} of {model!r} on this machine: {cause}"
        ) from None


@dataclass(frozen=True)
class _Reading:
    at: float
    read: int
    written: int


class Speedometer:
    """How fast a batch goes, for its progress bar and for the next `--dry-run`."""

    def __init__(self) -> None:
        self._first: _Reading | None = None
        self._recent: deque[_Reading] = deque()

    def note(self, batch: dict[str, Any]) -> None:
        usage = batch["usage"]
        read = usage["input_tokens"] - usage["input_tokens_details"]["cached_tokens"]
        reading = _Reading(time.monotonic(), read, usage["output_tokens"])
        if batch["waiting_for"] or batch["paused"]:
            self._first = None
            self._recent.clear()
        self._first = self._first or reading
        self._recent.append(reading)
        while reading.at - self._recent[0].at > _WINDOW_SECONDS:
            self._recent.popleft()

    def __str__(self) -> str:
        old, new = self._recent[0], self._recent[-1]
        speed = (new.read + new.written - old.read - old.written) / max(new.at - old.at, 1e-3)
        return f"{speed:,.0f} tokens/s" if speed else "measuring the speed"

    def save(self, ledger: Ledger, model: str) -> None:
        first, last = self._first or self._recent[-1], self._recent[-1]
        work = Work(0, last.read - first.read, last.written - first.written)
        if work.prompt_tokens >= _FEWEST_TOKENS_WORTH_KEEPING:
            ledger.put(_speed_key(model), work.cost / (last.at - first.at))


def _speed_key(model: str | None) -> str:
    """Its record is in `Work.cost` a second."""
    return f"speed:{digest(model)}"
