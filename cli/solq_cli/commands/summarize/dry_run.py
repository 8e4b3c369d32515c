"""What a run would do, found without loading the model."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tokenizers import Tokenizer

from solq.batches.eta import Work
from solq.errors import SolqError
from solq.prompting.builder import ModelCard, read_tokenizer
from solq.prompting.upstream import estimating_tokenizer
from solq.settings import Settings
from solq.summaries.options import SummaryOptions
from solq.summaries.tree import SummaryTree
from solq_cli.commands.summarize.display import Display
from solq_cli.commands.summarize.memory import Memory
from solq_cli.commands.summarize.speed import speed_key
from solq_cli.commands.summarize.survey import Entry, Survey
from solq_cli.output.progress import duration
from solq_engine.loading.checkpoint import hub_file
from solq_workers.engines.upstream.errors import as_sentence

_TEMPLATE_TOKENS = 32
# `Work.cost` a second, times the model's parameters, on one recent server core with int8.
_CORE_SPEED = 2.4e11


@dataclass
class Forecast:
    documents: int
    already_done: int = 0
    to_summarize: int = 0
    tokens: int = 0
    seconds: float | None = 0  # None for an upstream whose speed has not been measured
    speed_was_measured: bool = False
    unreadable: list[dict[str, str]] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for fault in self.unreadable:
            yield f"Unreadable: {fault['document_id']}: {fault['message']}"
        yield (
            f"Documents: {self.documents:,} ({self.to_summarize:,} to summarize, "
            f"{self.already_done:,} done or repeated, {len(self.unreadable):,} unreadable)"
        )
        yield f"Tokens to read: {self.tokens:,}"
        if self.seconds is None:
            yield "Time: unknown for this upstream; run with --sample 20 first to measure it"
        elif self.to_summarize:
            basis = (
                "at the last run's speed"
                if self.speed_was_measured
                else "a rough guess for this CPU; run with --sample 20 first to measure it"
            )
            yield f"Time: about {duration(self.seconds)} ({basis})"


def forecast(
    entries: Sequence[Entry],
    survey: Survey,
    memory: Memory,
    options: SummaryOptions,
    settings: Settings,
    display: Display,
) -> Forecast:
    model = options.model or ""
    card = _ask_upstream(settings) if settings.upstream else _read_config(model, settings)
    tree = SummaryTree(
        estimating_tokenizer() if settings.upstream else load_tokenizer(model),
        card.context_length,
        _TEMPLATE_TOKENS,
        options.instruction,
        options.max_tokens,
        options.json_keys,
        options.language_request(None),
    )
    is_quoted = options.style_for(card.parameters) == "quoted"
    found = Forecast(len(entries))
    missing = memory.missing(entries)
    faults: dict[str, tuple[str, str]] = {}
    cost = 0.0
    for key, entry in display.track("Counting", missing.items()):
        read = survey.entries(entry.file, parse=True)[0] if entry.unread else entry
        if read.error:
            faults[key] = read.error
            continue
        text = survey.text(read) or ""
        display.check_script(options, entry.id, text)
        parts = tree.split(text)
        tokens = sum(part.tokens for part in parts)
        found.tokens += tokens
        found.to_summarize += 1
        later_jobs, later_tokens = (0, 0) if is_quoted else tree.forecast(len(parts))
        jobs = len(parts) + later_jobs
        prompts = tokens + len(parts) * tree.overhead + later_tokens
        cost += Work(jobs, prompts, jobs * tree.max_tokens / 2).cost
    for entry, result in zip(entries, memory.results(entries), strict=True):
        key = memory.key(entry)
        error = None if key in missing else result["error"]
        if key in faults:
            error = {"code": faults[key][0], "message": faults[key][1]}
        if error:
            found.unreadable.append({"document_id": entry.id, **error})
    found.already_done = found.documents - found.to_summarize - len(found.unreadable)
    measured = memory.ledger.get(speed_key(model))
    found.speed_was_measured = measured is not None
    speed = measured or (None if settings.upstream else _guess_speed(card.parameters or 1))
    found.seconds = round(cost / speed, 1) if speed else (None if cost else 0)
    return found


def _guess_speed(parameters: int) -> float:
    return _CORE_SPEED * (os.cpu_count() or 1) / parameters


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
