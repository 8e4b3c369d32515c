"""Finds a model's files, by folder or hub name, and reads all but the weights."""

import hashlib
import io
import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

from solq_engine.errors import StartError
from solq_engine.loading import upstream_advice
from solq_engine.loading.embedding_modules import EMBEDDING_FILES, MODULE_LIST, EmbeddingModules
from solq_engine.loading.json_files import read_json
from solq_engine.loading.vocabulary import Vocabulary
from solq_engine.models.architecture import Architecture, Unsupported
from solq_engine.models.registry import ENCODERS, fp8_block, read_architecture
from solq_engine.protocol import LOADING_LOG, Task

progress = logging.getLogger(LOADING_LOG)

SHARD_INDEX = "model.safetensors.index.json"
HUB_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    *EMBEDDING_FILES,
    SHARD_INDEX,
    "model*.safetensors",
]

# What generation_config.json may set for the jobs that leave it unset.
SAMPLING_RANGES: dict[str, tuple[float, float]] = {
    "temperature": (0, 100.0),
    "top_p": (1e-9, 1.0),
    "top_k": (-1, 2**31 - 1),
    "min_p": (0, 1.0),
    "repetition_penalty": (0.01, 10.0),
}
FILE_CLOCK_SECONDS = 2  # Within this, some file systems give two writes the same time.

# Whatever a backend of this version, an earlier one or the next few may call its arithmetic.
ARITHMETICS = [
    *(f"{precision} {version}" for precision in ("int8", "int4") for version in range(1, 17)),
    *(f"{dtype} on {device}" for dtype in ("bf16", "fp16", "fp32") for device in ("cpu", "cuda")),
    *(f"int8 and {dtype} on cuda" for dtype in ("bf16", "fp16", "fp32")),
]


class Checkpoint:
    def __init__(self, model: str) -> None:
        self.folder, pending = locate(model)
        if pending is not None:
            self.folder = _download(model)
        self._model = model
        if missing := _missing_files(self.folder):
            if pending is not None:
                upstream_advice.refuse_gguf_repository(model)
            upstream_advice.refuse_gguf_folder(self.folder)
            if "config.json" not in missing:
                _architecture(model, self.folder)  # No file would help a model that cannot run.
            raise StartError(
                f"The model {model!r} lacks {', '.join(missing)}. "
                "It must be in the Hugging Face format, with safetensors weights."
            )
        config = read_json(self.folder / "config.json")
        self.architecture = _architecture(model, self.folder)
        self.weight_files = _weight_files(self.folder)
        self.fp8_block = fp8_block(config)

        settings = read_json(self.folder / "special_tokens_map.json")
        settings |= read_json(self.folder / "tokenizer_config.json")
        self._tokenizer_settings = settings
        self.chat_template = _chat_template(self.folder, settings)
        self.special_tokens = _special_tokens(settings)

        generation = read_json(self.folder / "generation_config.json")
        self.sampling_defaults = _sampling_defaults(generation)
        self.suppressed_ids = _suppressed_ids(generation, self.architecture.vocab_size)
        self.embedding = self._embedding_modules()
        self.tasks: tuple[Task, ...] = ("embed",) if self.embedding else self.architecture.tasks
        if self.embedding:
            self.fit_context(None)
        end_token = self.special_tokens.get("eos_token", "")
        end_ids = [] if self.embedding else [self.vocabulary.token_id(end_token)]
        for ids in (config.get("eos_token_id"), generation.get("eos_token_id")):
            end_ids += ids if isinstance(ids, list) else [ids]
        self.end_ids = list(dict.fromkeys(token for token in end_ids if token is not None))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """A decoder's."""
        return Vocabulary(self.folder / "tokenizer.json", self._tokenizer_settings)

    def fit_context(self, max_context: int | None) -> None:
        """LongRoPE's frequencies depend on this setting, so call this before reading weights."""
        self.architecture = _architecture(self._model, self.folder, max_context)
        if self.embedding:
            self.architecture = self.embedding.adapt(self.architecture, max_context)

    def fingerprint(self, arithmetic: str) -> str:
        """Equal for two engines that write the same output.

        It is stored with jobs, so a change to what goes into it fails those that are half done.
        """
        shape, frequencies, settings = self.architecture.fingerprint_parts()
        parts: list[object] = [arithmetic, shape, frequencies, self._weight_digests]
        if self.embedding:  # The context's length decides where a long text is cut.
            parts += [self.embedding.digest, self.architecture.context_length]
        else:
            in_prompts = f"bos_token {self.chat_template}"
            special = {key: text for key, text in self.special_tokens.items() if key in in_prompts}
            parts += [self.vocabulary.digest, self.chat_template, special, sorted(self.end_ids)]
            parts += sorted(self.suppressed_ids)
        if settings:
            # The last digits of a computed number may differ between machines.
            parts.append(json.loads(json.dumps(settings), parse_float=lambda n: f"{float(n):.6e}"))
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    def related_fingerprints(self) -> list[str]:
        """Those of this checkpoint under any kernels and precision. It can continue those."""
        return [self.fingerprint(arithmetic) for arithmetic in ARITHMETICS]

    @cached_property
    def _weight_digests(self) -> list[str]:
        return [_sha256(path) for path in self.weight_files]

    def _embedding_modules(self) -> EmbeddingModules | None:
        """An encoder always embeds, and a decoder does if sentence-transformers saved it."""
        if "embed" not in self.architecture.tasks and not (self.folder / MODULE_LIST).is_file():
            return None
        try:
            return EmbeddingModules(self._find, self.architecture, self._tokenizer_settings)
        except Unsupported as error:
            raise StartError(error.cause, upstream_advice.vllm_advice(self._model)) from None

    def _find(self, name: str) -> Path | None:
        """A file that a model may lack. A cache that another program filled may lack it too."""
        if (path := self.folder / name).is_file():
            return path
        if os.path.isdir(os.path.expanduser(self._model)):
            return None
        import huggingface_hub as hub
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        revision = self.folder.name
        if hub.try_to_load_from_cache(self._model, name, revision=revision) is not None:
            return None  # The hub has said that there is none.
        with _explaining_hub_errors(self._model):
            try:
                return Path(hub.hf_hub_download(self._model, name, revision=revision))
            except LocalEntryNotFoundError as error:
                # The hub did not answer. Without the list of modules, the pooling would be a guess.
                is_absent = _status(error) == HTTPStatus.NOT_FOUND or hub.constants.HF_HUB_OFFLINE
                if name == MODULE_LIST and not is_absent:
                    raise
            except EntryNotFoundError:
                pass
        return None


def is_encoder(model: str) -> bool:
    """Reads only config.json. Raises `StartError` as `locate` does."""
    return str(read_json(locate(model)[0] / "config.json").get("model_type")) in ENCODERS


def locate(model: str, max_context: int | None = None) -> tuple[Path, Architecture | None]:
    """The folder with the model's config.json, which is the only file that this may download.

    If the other files are still to be downloaded, the architecture comes with it. So a model that
    is not supported is refused before gigabytes of it are fetched.
    """
    # Unlike Path's methods, these do not raise on a name that no file could have.
    if os.path.isdir(folder := os.path.expanduser(model)):
        return Path(folder), None
    upstream_advice.refuse_gguf_file(folder)
    if re.fullmatch(r"\w[\w./-]*gguf[\w.-]*:\w+", model, re.IGNORECASE):
        raise upstream_advice.gguf_repository_error(model)  # llama.cpp and Ollama name one so.
    if not re.fullmatch(r"\w[\w.-]{0,95}(/[\w.-]{1,96})?", model) or os.path.exists(folder):
        raise StartError(f"The model {model!r} is neither a folder nor a hub name (owner/model).")

    try:
        with _explaining_hub_errors(model):
            snapshot = hub_file(model, "config.json").parent
    except StartError as error:
        if _status(error) == HTTPStatus.NOT_FOUND or "gguf" in model.lower():
            upstream_advice.refuse_gguf_repository(model)
        raise
    if not _missing_files(snapshot):
        return snapshot, None
    if "gguf" in model.lower():  # Some such repositories hold a config.json too.
        upstream_advice.refuse_gguf_repository(model)
    return snapshot, _architecture(model, snapshot, max_context)


def _status(error: Exception) -> int | None:
    """Of the hub's answer that caused this error."""
    return getattr(getattr(error.__cause__, "response", None), "status_code", None)


def _architecture(model: str, folder: Path, max_context: int | None = None) -> Architecture:
    try:
        return read_architecture(read_json(folder / "config.json"), max_context)
    except Unsupported as error:
        raise StartError(error.cause, upstream_advice.vllm_advice(model)) from None


def hub_file(model: str, name: str) -> Path:
    """One file of a model on the hub. Asks the network only if the cache lacks it."""
    import huggingface_hub as hub  # It is slow to import, and a folder does not need it.

    cached = hub.try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hub.hf_hub_download(model, name))


def download_folder() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE)


def _download(model: str) -> Path:
    import huggingface_hub as hub
    from tqdm import tqdm

    unthrottled = {"file": io.StringIO(), "mininterval": 0, "miniters": 1}

    class Bar(tqdm):  # type: ignore[misc]
        """The hub keeps a bar for the bytes received, one for those written, and one for files."""

        most = 0.0

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | unthrottled)

        def display(self, *_args: Any, **_options: Any) -> None:
            if self.unit == "B" and self.total and self.n > Bar.most + self.total / 500:
                Bar.most = self.n
                done, size = (tqdm.format_sizeof(n, "B") for n in (self.n, self.total))
                progress.info("download: %s of %s", done, size)

    progress.info("download")
    with _explaining_hub_errors(model):
        folder = hub.snapshot_download(model, allow_patterns=HUB_FILES, tqdm_class=Bar)
    progress.info("load")
    return Path(folder)


@contextmanager
def _explaining_hub_errors(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub raises its own errors, its HTTP client's and the OS's
        reason = " ".join(str(error).split())[:300]
        raise StartError(
            f"The model {model!r} is not a folder and could not be downloaded "
            f"({type(error).__name__}: {reason}).",
            "Check the name, the network, that HF_HOME is writable and, if gated, HF_TOKEN.",
        ) from error


def _weight_files(folder: Path) -> list[Path]:
    shards = read_json(folder / SHARD_INDEX).get("weight_map", {}).values()
    return [folder / name for name in sorted(set(shards)) or ["model.safetensors"]]


def _missing_files(folder: Path) -> list[str]:
    needed = [folder / "config.json", folder / "tokenizer.json", folder / "tokenizer_config.json"]
    return [path.name for path in needed + _weight_files(folder) if not path.is_file()]


def _sampling_defaults(generation: dict[str, Any]) -> dict[str, float]:
    given = {name: generation[name] for name in SAMPLING_RANGES if generation.get(name) is not None}
    for name, value in given.items():
        least, most = SAMPLING_RANGES[name]
        if type(value) not in (int, type(most)) or not least <= value <= most:
            raise StartError(
                f"generation_config.json gives {name} as {value!r}. "
                f"It must be a number from {least} to {most}."
            )
    return given


def _suppressed_ids(generation: dict[str, Any], vocab_size: int) -> frozenset[int]:
    """Gemma 4's 12B would otherwise write the marker that ends a sound in place of a word."""
    ids = generation.get("suppress_tokens") or []
    if not isinstance(ids, list) or any(type(token) is not int for token in ids):
        raise StartError(
            f"generation_config.json gives suppress_tokens as {ids!r}. It must be a list of ids."
        )
    return frozenset(token for token in ids if 0 <= token < vocab_size)


def _chat_template(folder: Path, settings: dict[str, Any]) -> str | None:
    if (path := folder / "chat_template.jinja").is_file():
        return path.read_text(encoding="utf-8-sig")
    # Some models that can see keep it with their processor's settings.
    template = (read_json(folder / "chat_template.json") | settings).get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    return template if isinstance(template, str) else None


def _special_tokens(settings: dict[str, Any]) -> dict[str, str]:
    tokens = {
        name: value.get("content") if isinstance(value, dict) else value
        for name, value in settings.items()
        if name.endswith("_token")
    }
    return {name: token for name, token in tokens.items() if isinstance(token, str)}


def _sha256(path: Path) -> str:
    # The hub's cache names each large file by this same digest.
    blob = path.resolve()
    if blob.parent.name == "blobs" and re.fullmatch(r"[0-9a-f]{64}", blob.name):
        return blob.name
    from huggingface_hub.constants import HF_ASSETS_CACHE

    # Any other is hashed once. No write, copy or move leaves all of these as they were.
    stat = blob.stat()
    version = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} "
    name = hashlib.sha256(os.fsencode(blob)).hexdigest()[:32]
    kept = Path(HF_ASSETS_CACHE, "solq", f"{name}.sha256")
    with suppress(OSError, ValueError):
        if found := re.fullmatch(f"{version}([0-9a-f]{{64}})", kept.read_text()):
            return found[1]
    is_settled = time.time() - stat.st_ctime > FILE_CLOCK_SECONDS
    progress.info("load: hashing %s", path.name)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if is_settled:
        with suppress(OSError):  # The folder may be read-only.
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(version + digest)
    return digest
