"""Recognizes GGUF, and says how to serve a model that the engine cannot run."""

import os
import shlex
from pathlib import Path

from solq_engine.errors import StartError

_MANUAL = "See docs/upstreams.md."


def vllm_advice(model: str) -> str:
    return (
        f"To serve it through vLLM, run `vllm serve {shlex.quote(model)}` and then "
        f"`solq serve --upstream http://127.0.0.1:8000`. {_MANUAL}"
    )


def refuse_gguf_file(path: str) -> None:
    """Ollama's files have no suffix, so the first bytes count too."""
    is_gguf = path.lower().endswith(".gguf")
    if not is_gguf and os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            is_gguf = file.read(4) == b"GGUF"
    if is_gguf:
        raise _gguf_error(path, f"run `llama-server --model {shlex.quote(path)}`")


def refuse_gguf_folder(folder: Path) -> None:
    # A file that starts with mmproj holds only the part of a model that reads images.
    files = sorted(path for path in folder.glob("*.gguf") if not path.name.startswith("mmproj"))
    if files and not any(folder.glob("*.safetensors")):
        refuse_gguf_file(str(files[0]))


def refuse_gguf_repository(model: str) -> None:
    """If the hub cannot list the repository's files, its name decides."""
    import huggingface_hub as hub

    try:
        suffixes = {Path(name).suffix for name in hub.list_repo_files(model)}
    except Exception:  # The hub raises its own errors, its HTTP client's and the OS's.
        suffixes = {".gguf"} if "gguf" in model.lower() else set()
    if ".gguf" in suffixes and ".safetensors" not in suffixes:
        raise gguf_repository_error(model)


def gguf_repository_error(model: str) -> StartError:
    return _gguf_error(model, "download one of its files, run `llama-server --model FILE`")


def _gguf_error(model: str, first_step: str) -> StartError:
    return StartError(
        f"The model {model!r} is in the GGUF format, which solq's own engine does not read.",
        f"To serve it through llama.cpp, {first_step} and then "
        f"`solq serve --upstream http://127.0.0.1:8080`. {_MANUAL}",
    )
