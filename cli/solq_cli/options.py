"""The flags that override settings, declared once for every command that takes them."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from solq.defaults import EMBEDDING_MODEL
from solq.errors import SolqError
from solq.logs import configure_logging
from solq.settings import DEFAULT_PORT, Settings

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet.")]
HeaderRow = Annotated[
    str | None,
    typer.Option(
        metavar="N",
        help="The row of a table's header, counted from 1. N-M joins several, and 0 is none.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="That of files which are not Unicode. Default: guessed"),
]

# By setting: its flag, its type and its help.
_SERVICE_FLAGS: dict[str, tuple[str, type, str]] = {
    "data_dir": ("--data-dir", Path, "Where the database is kept. Default: ~/.local/share/solq"),
    "listen_host": ("--host", str, "The address to listen on. Default: 127.0.0.1"),
    "listen_port": ("--port", int, f"The port to listen on. Default: {DEFAULT_PORT}"),
    "url": ("--url", str, "A running service. Default: the local one, or else none is needed."),
    "api_key": ("--api-key", str, "The key for that service."),
}
_ENGINE_FLAGS: dict[str, tuple[str, type, str]] = {
    "model": ("--model", str, "A Hugging Face name or a folder. Default: one for the work"),
    "embedding_model": (
        "--embedding-model",
        str,
        f"The same, for embeddings. Default: {EMBEDDING_MODEL}",
    ),
    "model_aliases": ("--model-alias", list[str], "ALIAS=MODEL, a further name. Repeatable."),
    "device": ("--device", str, "auto, cpu, cuda, cuda:N, all, or a list such as cuda:0,cuda:2."),
    "precision": ("--precision", str, "auto, int8, int4, bf16, fp16 or fp32."),
    "kernels": ("--kernels", str, "On a CPU: auto, torch, or an instruction set such as avx2."),
    "speculation": ("--speculation", str, "auto or off."),
    "threads": ("--threads", int, "CPU threads for the engine."),
    "max_batch": ("--max-batch", int, "The most jobs in the engine at once."),
    "max_context": ("--max-context", int, "The most tokens in a prompt and its answer."),
    "kv_cache_mb": ("--kv-cache-mb", int, "Memory for the KV cache."),
    "upstream": ("--upstream", str, "Generate on the server at this URL, and load no model."),
    "upstream_kind": ("--upstream-kind", str, "auto, vllm, sglang, llamacpp, ollama or openai."),
    "upstream_revision": ("--upstream-revision", str, "Your name for the upstream's weights."),
}
_LOADING_FLAGS: dict[str, tuple[str, type, str]] = {
    "load_models": ("--load-model", list[str], "Another model, loaded when needed. Repeatable."),
    "max_loaded_models": ("--max-loaded-models", int, "The most at once. Default: as many as fit."),
}
_FLAGS = _SERVICE_FLAGS | _ENGINE_FLAGS | _LOADING_FLAGS

LISTENING = ("listen_host", "listen_port")
CLIENT = ("url", "api_key", "data_dir")
ENGINE = tuple(_ENGINE_FLAGS)
LOADING = tuple(_LOADING_FLAGS)


class Commands(TyperGroup):
    """Keeps typer from printing `<bool>` after each flag, as if the flag took a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        commands: list[Any] = [self]
        for command in commands:
            commands += getattr(command, "commands", {}).values()
            for parameter in command.get_params(ctx):
                if getattr(parameter, "is_flag", False):
                    parameter.metavar = ""
        return super().parse_args(ctx, args)


def with_settings(*names: str, log_level: str = "warning") -> Callable[[Command], Command]:
    """Gives a command these settings' flags, and passes the result as its first argument."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            settings = _load_settings({name: arguments.pop(name) for name in names})
            if "upstream" not in names:  # SOLQ_UPSTREAM is for the commands that generate.
                settings = settings.model_copy(update={"upstream": None})
            if "load_models" not in names:  # Only `solq serve` loads models on demand.
                settings = settings.model_copy(update={"load_models": []})
            for name in {"model", "embedding_model"} & settings.model_fields_set:
                model = settings.unaliased(getattr(settings, name))
                settings = settings.model_copy(update={name: model})
            chosen = "log_level" in settings.model_fields_set
            configure_logging(settings.log_format, settings.log_level if chosen else log_level)
            command(settings, **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [*own, *map(_parameter, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def with_flags(argument: str, read: Callable[..., Any]) -> Callable[[Command], Command]:
    """Gives a command the flags that `read` takes, and passes its result as this argument."""
    flags = inspect.signature(read).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*first: Any, **arguments: Any) -> None:
            arguments[argument] = read(**{name: arguments.pop(name) for name in flags})
            command(*first, **arguments)

        own = [it for it in inspect.signature(command).parameters.values() if it.name != argument]
        run.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
        return run

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    flag, kind, description = _FLAGS[name]
    panel = "Service" if name in _SERVICE_FLAGS else "Engine"
    option = typer.Option(flag, help=description, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _load_settings(flags: dict[str, Any]) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        source = _FLAGS[name][0] if name in given else f"SOLQ_{name.upper()}"
        reason = problem["msg"].removeprefix("Value error, ")
        raise SolqError(f"{source} is not valid: {reason}.") from None
