"""Chooses the fastest backend that works here. Each step down is logged as it is taken."""

import logging
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from solq_engine import machine
from solq_engine.backends import placement, self_check
from solq_engine.backends.base import Backend, Chunk, logits_of
from solq_engine.backends.cuda import faults, gpu
from solq_engine.backends.placement import Placement
from solq_engine.backends.select import Paths, check_kernel_settings, cpu_paths, cuda_paths
from solq_engine.errors import (
    NotFinite,
    PathFaulted,
    StartError,
    Unavailable,
    first_cause,
    is_out_of_memory,
)
from solq_engine.kv_cache import PagePool, StatePool
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.loading.weight_cache import Block
from solq_engine.models.architecture import Architecture
from solq_engine.protocol import NATIVE_PRECISIONS, EngineConfig, Ready
from solq_engine.scheduler import Scheduler
from solq_engine.sizing import LEAST_IDLE_STATES, CacheSize, EngineSizes, allocate_cache

log = logging.getLogger(__name__)

MAX_BATCH = {"cpu": 96, "cuda": 256}
STEP_TOKENS = {"cpu": 288, "cuda": 4096}
CPU_IDLE_PREFIX_BYTES = 128 * 2**20  # unless the size of the cache is set


class Choice(NamedTuple):
    backend: Backend
    cache: CacheSize
    gpu_path: str | None  # the name of a GPU's fast path


class Started(NamedTuple):
    backend: Backend
    scheduler: Scheduler
    ready: Ready
    gpu_path: str | None


def check_settings(config: EngineConfig) -> tuple[torch.device, list[str]]:
    """Refuse wrong settings before a model is downloaded.

    Return the device to run on, and why that is not a GPU which is there.
    """
    config.check_sizes()
    device, reasons = placement.select_device(config.device)
    for reason in reasons:
        _skip(reason, placement.CPU, [])
    check_kernel_settings(config, device)
    return device, reasons


def context_length(config: EngineConfig, architecture: Architecture) -> int:
    return min(architecture.context_length, config.max_context or architecture.context_length)


def start(
    config: EngineConfig, checkpoint: Checkpoint, device: torch.device, skipped_paths: list[str]
) -> Started:
    """`skipped_paths` gets the reason for each step down."""
    threads = config.threads or machine.usable_cores()
    torch.set_num_threads(threads)
    checkpoint.fit_context(config.max_context)
    place, sizes, choice = _place(config, checkpoint, device, threads, skipped_paths)
    backend, (pages, slots), gpu_path = choice
    context, max_batch, step_tokens, *_ = sizes
    embedding = checkpoint.embedding
    if backend.precision in NATIVE_PRECISIONS:
        torch.set_num_threads(1)  # torch's idle threads spin, on the cores that the kernels need
    machine.return_freed_memory()
    if slots:
        max_batch = min(max_batch, slots - 1)

    ready = Ready(
        fingerprint=checkpoint.fingerprint(backend.arithmetic),
        context_length=min(context, pages * backend.page_size),
        vocab_size=checkpoint.architecture.vocab_size,
        parameters=checkpoint.architecture.active_parameters,
        tokenizer_json=(embedding or checkpoint.vocabulary).tokenizer_json,
        chat_template=checkpoint.chat_template,
        special_tokens=checkpoint.special_tokens,
        device=backend.device,
        precision=backend.precision,
        attention=backend.attention,
        threads=threads,
        max_batch=max_batch,
        step_tokens=step_tokens,
        kv_tokens=pages * backend.page_size,
        skipped_paths=skipped_paths,
        related_fingerprints=checkpoint.related_fingerprints(),
        sampling_defaults=checkpoint.sampling_defaults,
        tasks=checkpoint.tasks,
        embedding=embedding.info if embedding else None,
    )
    frugal = place == placement.CPU and config.kv_cache_mb is None
    idle_limit = CPU_IDLE_PREFIX_BYTES // backend.page_bytes if frugal else None
    pool, states = PagePool(pages, backend.page_size, idle_limit), None
    if slots:
        idle = max(LEAST_IDLE_STATES, CPU_IDLE_PREFIX_BYTES // backend.state_bytes)
        copies = backend.copy_state, backend.copy_page
        states = StatePool(slots, pages, *copies, idle_limit=idle if frugal else None)
    return Started(backend, Scheduler(pool, max_batch, step_tokens, states), ready, gpu_path)


def _place(
    config: EngineConfig,
    checkpoint: Checkpoint,
    device: torch.device,
    threads: int,
    skipped_paths: list[str],
) -> tuple[Placement, EngineSizes, Choice]:
    """The first placement in which the model fits, and has finite logits."""
    shape, context = checkpoint.architecture, context_length(config, checkpoint.architecture)
    place = placement.best(config, device, shape)
    while True:
        if place != placement.CPU:
            gpu.use(device)
            free = gpu.free_memory(device)
            place, reasons = placement.fitting(config, place, shape, context, free)
            for reason in reasons:
                _skip(reason, place, skipped_paths)
        sizes = _sizes(config, checkpoint, "cpu" if place == placement.CPU else "cuda")
        try:
            if place == placement.CPU:
                check_kernel_settings(config, place.device)
                paths = cpu_paths(config, checkpoint, threads)
            else:
                paths = cuda_paths(config, checkpoint, place, sizes.max_batch, context)
            return place, sizes, choose(paths, checkpoint, sizes, skipped_paths)
        except NotFinite:
            following, reason = placement.wider(config, place), "the model's logits are not finite"
            remedy = "Use a wider precision, or fetch its weights again."
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            following = placement.smaller(config, place, shape)
            reason = "the model and its KV cache do not fit in the memory"
            remedy = "Use a smaller model, KV cache or batch."
        if following is None:
            raise StartError(f"Cannot use {place}: {reason}.", remedy)
        _skip(f"{place}: {reason}", following, skipped_paths)
        place, paths = following, None  # type: ignore[assignment]  # They hold the weights.
        gpu.release_memory()


def _sizes(config: EngineConfig, checkpoint: Checkpoint, device_type: str) -> EngineSizes:
    context = context_length(config, checkpoint.architecture)
    max_batch = config.max_batch or MAX_BATCH[device_type]
    step_tokens = max(STEP_TOKENS[device_type], 2 * max_batch)
    # An embedded text gives its pages back at once, and a model that generates may need the memory.
    cache_tokens = context + 2 * step_tokens if checkpoint.embedding else None
    return EngineSizes(context, max_batch, step_tokens, config.kv_cache_mb, cache_tokens)


def choose(
    paths: Paths, checkpoint: Checkpoint, sizes: EngineSizes, skipped_paths: list[str]
) -> Choice:
    """The first path that passes its check. `skipped_paths` gets why the others did not."""
    tokens = _warm_up_tokens(checkpoint)[: min(self_check.TOKENS, sizes.context)]
    expected = cache(lambda: _expected_logits(paths, tokens, checkpoint.architecture.vocab_size))
    if paths.card and paths.fast:
        self_check.require_finite(expected())  # What goes wrong here is no fast path's fault.
    for name, following in pairwise([*paths.fast, "plain torch" if paths.plain else None]):
        assert name
        gpu_path = name if paths.card else None
        try:
            with faults.trying(gpu_path):
                wanted = expected()  # first, so that a CPU never has both copies in memory
                backend = paths.fast[name]()
                size = allocate_cache(backend, sizes, paths.card)
                self_check.check(backend, tokens[: size.pages * backend.page_size], wanted)
        except (StartError, MemoryError, PathFaulted):
            raise
        except Exception as error:  # a GPU library may raise anything
            reason = f"{name}: {first_cause(error)}"
            if following is None:
                remedy = "Leave the precision and kernels at auto."
                raise StartError(f"Cannot use {reason}.", remedy) from error
            is_expected = isinstance(error, Unavailable) or is_out_of_memory(error)
            _skip(reason, following, skipped_paths, None if is_expected else error)
        else:
            return Choice(backend, size, gpu_path)
        backend = None  # type: ignore[assignment]  # its memory is needed for the next
    assert paths.plain
    try:
        backend = paths.plain()
    except Unavailable as cause:
        raise StartError(f"Not even plain torch can run this model: {cause}.") from None
    size = allocate_cache(backend, sizes, paths.card)
    tokens = tokens[: backend.page_size if paths.card else 1]
    self_check.require_finite(logits_of(backend, [Chunk(tokens, 0, [0], len(tokens))]))
    return Choice(backend, size, None)


def _skip(
    reason: str,
    following: Placement | str,
    skipped_paths: list[str],
    error: Exception | None = None,
) -> None:
    log.warning("Not using %s. Trying %s.", reason, following, exc_info=error)
    skipped_paths.append(reason)


def _warm_up_tokens(checkpoint: Checkpoint) -> list[int]:
    """Without the token that starts all their texts, some models compute little but noise."""
    template = checkpoint.chat_template
    is_used = template is None or "bos_token" in template
    start = checkpoint.special_tokens.get("bos_token", "") if is_used else ""
    return checkpoint.vocabulary.encode(start + self_check.TEXT)


def _expected_logits(paths: Paths, tokens: list[int], vocab_size: int) -> Tensor:
    """Computing them reads every weight, so they are kept. The check itself runs at each start."""
    if not paths.cache.limit:
        return self_check.reference_logits(paths.reference(), tokens)

    def compute(block: Block) -> None:
        logits = self_check.reference_logits(paths.reference(), tokens)
        block.view(np.float32)[:] = logits.flatten().numpy()

    block = paths.cache.fetch(f"logits {tokens}", 4 * len(tokens) * vocab_size, compute)
    return torch.tensor(block.view(np.float32)).view(len(tokens), vocab_size)
