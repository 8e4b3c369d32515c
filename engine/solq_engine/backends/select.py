"""The ways to run a model on a device, fastest first."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch

from solq_engine import machine
from solq_engine.backends.base import Backend
from solq_engine.backends.cpu.backend import NativeBackend
from solq_engine.backends.cuda import flash
from solq_engine.backends.cuda.graphs import GraphBackend, cuda_capture
from solq_engine.backends.torch.attention import Attention, ReferenceAttention
from solq_engine.backends.torch.backend import DTYPES, TorchBackend
from solq_engine.backends.torch.model import Model
from solq_engine.errors import StartError, Unavailable
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.loading.weights import Weights
from solq_engine.protocol import EngineConfig

FLASH_CAPABILITY = (8, 0)


class Paths(NamedTuple):
    fast: dict[str, Callable[[], Backend]]  # by name; each may raise Unavailable
    oracle: Callable[[], Model]  # what the fast paths are checked against
    plain: Callable[[], Backend] | None  # None if the settings insist on a fast path
    oracle_is_a_copy: bool = False


def cpu_paths(config: EngineConfig, checkpoint: Checkpoint, threads: int) -> Paths:
    cpu = torch.device("cpu")
    allowed, required = config.allows_native_kernels, config.requires_native_kernels
    if required and not allowed:
        raise StartError(
            f"The {config.kernels} kernels do not run in {config.precision}: int8 needs avx512 or "
            "avx2, and the other precisions need torch. Leave one of the two settings at auto."
        )
    exact = Weights(checkpoint, torch.float32, cpu)

    def plain() -> Backend:
        roomy = 4 * checkpoint.architecture.parameters < machine.total_memory() // 2
        dtype = DTYPES.get(config.precision, torch.float32 if roomy else torch.bfloat16)
        return TorchBackend(Model(Weights(checkpoint, dtype, cpu)), ReferenceAttention())

    native = partial(NativeBackend, exact, config.kernels, threads)
    return Paths(
        {"int8 CPU kernels": native} if allowed else {},
        partial(Model, exact, resident=False),
        None if required else plain,
        oracle_is_a_copy=True,
    )


def cuda_paths(
    config: EngineConfig, checkpoint: Checkpoint, device: torch.device, max_batch: int, context: int
) -> Paths:
    if config.requires_native_kernels:
        raise StartError("int8, avx512 and avx2 are for CPUs. Use auto, or the device cpu.")
    modern = torch.cuda.get_device_capability(device) >= FLASH_CAPABILITY
    dtype = DTYPES.get(config.precision, torch.bfloat16 if modern else torch.float16)
    model = cache(lambda: Model(Weights(checkpoint, dtype, device)))

    def flash_backend(load: Callable[[], Attention], graphs: bool) -> Backend:
        if not modern or dtype == torch.float32:
            raise Unavailable("it needs bf16 or fp16, and compute capability 8.0 or more")
        attention = load()
        if not graphs:
            return TorchBackend(model(), attention)
        if not attention.capturable:
            raise Unavailable("they need flash-attn, or torch 2.12 or newer")
        return GraphBackend(model(), attention, max_batch, context, cuda_capture)

    sources = {"flash-attn": flash.from_flash_attn, "torch's FlashAttention": flash.from_torch}
    fast: dict[str, Callable[[], Backend]] = {
        f"CUDA graphs with {name}" if graphs else name: partial(flash_backend, load, graphs)
        for graphs in (True, False)
        for name, load in sources.items()
        if config.kernels != "torch"
    }
    return Paths(fast, model, lambda: TorchBackend(model(), ReferenceAttention()))
