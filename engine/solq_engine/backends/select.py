"""The ways to run a model on a device, fastest first."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch

from solq_engine import machine
from solq_engine.backends.base import Backend
from solq_engine.backends.cpu.backend import NativeBackend, instruction_sets
from solq_engine.backends.cuda import flash
from solq_engine.backends.cuda.graphs import GraphBackend, cuda_capture
from solq_engine.backends.torch.attention import Attention, ReferenceAttention
from solq_engine.backends.torch.backend import DTYPES, TorchBackend
from solq_engine.backends.torch.model import Model
from solq_engine.errors import StartError, Unavailable
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.loading.weights import Weights
from solq_engine.models.architecture import Architecture
from solq_engine.protocol import EngineConfig

FLASH_CAPABILITY = (8, 0)


class Paths(NamedTuple):
    fast: dict[str, Callable[[], Backend]]  # by name; each may raise Unavailable
    oracle: Callable[[], Model]  # what the fast paths are checked against
    plain: Callable[[], Backend] | None  # None if the settings insist on a fast path
    oracle_is_a_copy: bool = False


class FlashPath(NamedTuple):
    attention: Callable[[], Attention]  # may raise Unavailable
    graphs: bool


def select_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise StartError(f"The device {name!r} is unknown.", "Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        raise StartError(
            f"The device {name!r} is not available: torch {torch.__version__} sees {count} GPUs.",
            f"Use cuda:0 to cuda:{count - 1}."
            if count
            else "Check the driver and that torch is a CUDA build, or use the device cpu.",
        )
    return torch.device("cuda", index)


def check_kernel_settings(config: EngineConfig, device: torch.device) -> None:
    """Refuse `kernels` and `precision` settings that no path on this device could satisfy."""
    if config.kernels not in ("auto", "torch"):
        try:
            names = [row.name for row in instruction_sets()]
        except Unavailable as reason:
            cause = f"Cannot use the {config.kernels!r} kernels: {reason}."
            raise StartError(cause, "Use auto or torch.") from None
        if config.kernels not in names:
            cause = f"The kernels {config.kernels!r} are unknown."
            raise StartError(cause, f"Use auto, {', '.join(names)} or torch.")
    if config.requires_native_kernels and device.type != "cpu":
        cause = "int8 and the native kernels are for CPUs."
        raise StartError(cause, "Leave the precision and kernels at auto, or use the device cpu.")
    if config.requires_native_kernels and not config.allows_native_kernels:
        raise StartError(
            f"The {config.kernels} kernels do not run in {config.precision}: int8 needs the native "
            "kernels, and the other precisions need torch.",
            "Leave one of the two settings at auto.",
        )


def cpu_dtype(config: EngineConfig, architecture: Architecture) -> torch.dtype:
    """What plain torch computes in on a CPU."""
    roomy = 4 * architecture.parameters < machine.total_memory() // 2
    return DTYPES.get(config.precision, torch.float32 if roomy else torch.bfloat16)


def gpu_dtype(config: EngineConfig, device: torch.device) -> torch.dtype:
    return DTYPES.get(config.precision, torch.bfloat16 if _is_modern(device) else torch.float16)


def cpu_paths(config: EngineConfig, checkpoint: Checkpoint, threads: int) -> Paths:
    cpu = torch.device("cpu")
    exact = Weights(checkpoint, torch.float32, cpu)

    def plain() -> Backend:
        dtype = cpu_dtype(config, checkpoint.architecture)
        return TorchBackend(Model(Weights(checkpoint, dtype, cpu)), ReferenceAttention())

    native = partial(NativeBackend, exact, config.kernels, threads)
    return Paths(
        {"int8 CPU kernels": native} if config.allows_native_kernels else {},
        partial(Model, exact, resident=False),
        None if config.requires_native_kernels else plain,
        oracle_is_a_copy=True,
    )


def flash_paths(config: EngineConfig, device: torch.device) -> dict[str, FlashPath]:
    """The fast paths of a GPU, by name. Trying their attention needs no weights."""

    def attention(load: Callable[[], Attention], graphs: bool) -> Attention:
        if not _is_modern(device) or gpu_dtype(config, device) == torch.float32:
            raise Unavailable("it needs bf16 or fp16, and compute capability 8.0 or more")
        loaded = load()
        if graphs and not loaded.capturable:
            raise Unavailable("they need flash-attn, or torch 2.12 or newer")
        return loaded

    sources = {"flash-attn": flash.from_flash_attn, "torch's FlashAttention": flash.from_torch}
    return {
        f"CUDA graphs with {name}" if graphs else name: FlashPath(
            partial(attention, load, graphs), graphs
        )
        for graphs in (True, False)
        for name, load in sources.items()
        if config.kernels != "torch"
    }


def cuda_paths(
    config: EngineConfig, checkpoint: Checkpoint, device: torch.device, max_batch: int, context: int
) -> Paths:
    model = cache(lambda: Model(Weights(checkpoint, gpu_dtype(config, device), device)))

    def build(path: FlashPath) -> Backend:
        attention = path.attention()
        if path.graphs:
            return GraphBackend(model(), attention, max_batch, context, cuda_capture)
        return TorchBackend(model(), attention)

    fast: dict[str, Callable[[], Backend]] = {
        name: partial(build, path) for name, path in flash_paths(config, device).items()
    }
    return Paths(fast, model, lambda: TorchBackend(model(), ReferenceAttention()))


def _is_modern(device: torch.device) -> bool:
    return torch.cuda.get_device_capability(device) >= FLASH_CAPABILITY
