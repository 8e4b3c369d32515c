"""`solq doctor`'s checks of the device, the kernels and the model. They load no weights."""

import json
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path

import huggingface_hub as hub
import torch

from solq.settings import Settings
from solq_cli.commands.doctor.finding import Finding
from solq_cli.commands.doctor.storage import GB, is_writable_folder, nearest_existing
from solq_engine import machine
from solq_engine.backends.cpu.backend import CPU_FEATURES, instruction_sets
from solq_engine.backends.cuda import flash
from solq_engine.backends.select import FLASH_CAPABILITY
from solq_engine.errors import StartError, Unavailable
from solq_engine.loading.checkpoint import Checkpoint, hub_file
from solq_engine.loading.config import Architecture, read_architecture
from solq_engine.protocol import EngineConfig
from solq_engine.startup import DEVICE_NAME
from solq_workers.engines.supervisor import engine_config

_RUNTIME_BYTES = GB  # Python, torch and a step's buffers
_CUDA_BUILD = "Install a CUDA build of torch that suits the driver that `nvidia-smi` shows."


def check_engine(settings: Settings) -> Iterator[Finding]:
    config = engine_config(settings)
    gpu, found = _check_gpu(config.device)
    yield found
    if gpu is None:
        yield Finding("flash-attn", "ok", "not needed without a GPU")
        yield (kernels := _check_kernels(config))
        is_int8 = kernels.status == "ok" and config.allows_native_kernels
        width = 1 if is_int8 else 4 if config.precision == "fp32" else 2
    else:
        yield _check_flash(gpu)
        yield Finding("native kernels", "ok", "not needed with a GPU")
        width = 4 if config.precision == "fp32" else 2
    if shape := (yield from _check_model(config.model)):
        yield _check_memory(config, shape, width, gpu)


def _check_gpu(device: str) -> tuple[int | None, Finding]:
    """Also returns the index of the GPU that the engine would use."""
    if not DEVICE_NAME.fullmatch(device):
        remedy = "Set --device to auto, cpu, cuda or cuda:N."
        return None, Finding("gpu", "fail", f"The device {device!r} is unknown.", remedy)
    cores = f"the CPU has {machine.usable_cores()} usable cores"
    if device == "cpu":
        return None, Finding("gpu", "ok", f"not asked for; {cores}")
    index = int(device.partition(":")[2] or 0)
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index < count:
        return index, Finding("gpu", "ok", f"cuda:{index}, {torch.cuda.get_device_name(index)}")
    if device != "auto":
        remedy = f"Use cuda:0 to cuda:{count - 1}." if count else f"{_CUDA_BUILD} Or use the CPU."
        return None, Finding("gpu", "fail", f"There is no {device}: torch sees {count}.", remedy)
    if shutil.which("nvidia-smi"):
        detail = "NVIDIA's tools are installed, but torch sees no GPU, so solq uses the CPU."
        return None, Finding("gpu", "warn", detail, f"{_CUDA_BUILD} In Docker, pass --gpus all.")
    return None, Finding("gpu", "ok", f"none; {cores}")


def _check_flash(gpu: int) -> Finding:
    if torch.cuda.get_device_capability(gpu) < FLASH_CAPABILITY:
        detail = "This GPU is older than compute capability 8.0, so it gets plain attention."
        return Finding("flash-attn", "warn", detail, "Only a newer GPU can run FlashAttention.")
    try:
        flash.from_flash_attn()
    except Unavailable as error:
        if flash.from_torch().capturable:
            return Finding("flash-attn", "ok", f"torch's own is used, since {error}")
        remedy = "For speed, upgrade torch, or run `pip install flash-attn --no-build-isolation`."
        return Finding("flash-attn", "warn", f"Not used, since {error}.", remedy)
    return Finding("flash-attn", "ok", "installed")


def _check_kernels(config: EngineConfig) -> Finding:
    check = "native kernels"
    required = config.requires_native_kernels
    if not config.allows_native_kernels:
        chosen = f"--precision {config.precision} with --kernels {config.kernels}"
        if required:
            return Finding(check, "fail", f"{chosen} cannot run.", "Leave one of them at auto.")
        return Finding(check, "warn", f"{chosen} turns them off.", "For speed, use auto for both.")
    try:
        available = instruction_sets()
    except Unavailable as error:
        remedy = "On x86-64 with AVX2, install g++ and then solq again. Else plain torch is used."
        return Finding(check, "fail" if required else "warn", f"Not used: {error}.", remedy)
    if config.kernels not in ("auto", *available):
        lacking = CPU_FEATURES[config.kernels]
        return Finding(check, "fail", f"This CPU lacks {lacking}.", "Use --kernels auto.")
    return Finding(check, "ok", f"built; this CPU runs {' and '.join(available)}")


def _check_model(model: str) -> Generator[Finding, None, Architecture | None]:
    """Of a model that is not here yet, only config.json is fetched."""
    folder = Path(model).expanduser()
    try:
        if not folder.is_dir():
            config = hub_file(model, "config.json")
            folder = config.parent
            if not any(folder.glob("*.safetensors")):
                shape = read_architecture(json.loads(config.read_bytes()))
                yield Finding("model", "ok", f"{_describe(model, shape)}; not downloaded yet")
                yield _check_room_for(2 * shape.parameters, Path(hub.constants.HF_HUB_CACHE))
                return shape
        shape = Checkpoint(str(folder)).architecture
    except StartError as error:
        yield Finding("model", "fail", str(error), "Pass another --model, or download it again.")
        return None
    except Exception as error:  # the hub raises its own errors, its HTTP client's and the OS's
        detail = f"{model} cannot be read or fetched: {' '.join(str(error).split())[:200]}"
        remedy = "Check --model, the network, that HF_HOME is writable and, if gated, HF_TOKEN."
        yield Finding("model", "fail", detail, remedy)
        return None
    yield Finding("model", "ok", _describe(model, shape))
    yield Finding("disk", "ok", f"the weights are in {folder}")
    return shape


def _describe(model: str, shape: Architecture) -> str:
    return f"{model}, {shape.parameters / 1e6:,.0f}M parameters"


def _check_room_for(size: int, cache: Path) -> Finding:
    place = nearest_existing(cache)
    if not is_writable_folder(place):
        return Finding(
            "disk", "fail", f"{place} is not writable.", "Set HF_HOME to a folder that is."
        )
    free = shutil.disk_usage(place).free
    detail = f"The download is about {size / GB:.1f} GB, and {place} has {free / GB:.1f} GB free."
    if free < size:
        return Finding("disk", "fail", detail, "Free some space, or set HF_HOME to a larger disk.")
    return Finding("disk", "ok", detail)


def _check_memory(
    config: EngineConfig, shape: Architecture, width: int, gpu: int | None
) -> Finding:
    """`width` is the bytes in a weight, and in a cached key or value."""
    is_int8 = width == 1  # The kernels also keep the embedding in bf16.
    weights = shape.parameters * width + is_int8 * 2 * shape.vocab_size * shape.hidden_size
    context = min(shape.context_length, config.max_context or shape.context_length)
    cache = (config.kv_cache_mb or 0) << 20 or context * shape.kv_values_per_token * width
    if gpu is None:
        total, where = machine.total_memory(), "memory"
    else:
        total, where = torch.cuda.get_device_properties(gpu).total_memory, "GPU memory"
    needed = weights + cache + _RUNTIME_BYTES
    detail = (
        f"about {needed / GB:.1f} GB needed, of {total / GB:.1f} GB of {where} "
        f"({weights / GB:.1f} for weights, {cache / GB:.1f} for the KV cache)"
    )
    if weights + _RUNTIME_BYTES > total:
        return Finding("memory", "fail", detail, "Use a smaller --model, or add memory.")
    if needed > total:
        return Finding("memory", "warn", detail, "Lower --kv-cache-mb or --max-context.")
    return Finding("memory", "ok", detail)
