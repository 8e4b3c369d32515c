"""Chooses the fastest backend that works here, and sizes its cache."""

import torch

from solq_engine import machine
from solq_engine.attention.reference import ReferenceAttention
from solq_engine.backend import Backend
from solq_engine.checkpoint import Checkpoint
from solq_engine.model import Model
from solq_engine.pages import PagePool
from solq_engine.protocol import EngineConfig, Ready
from solq_engine.torch_backend import DTYPES, TorchBackend
from solq_engine.weights import Weights


def start(config: EngineConfig, checkpoint: Checkpoint) -> tuple[Backend, PagePool, Ready]:
    threads = config.threads or machine.usable_cores()
    torch.set_num_threads(threads)
    weights = Weights(checkpoint, DTYPES.get(config.precision, torch.float32), torch.device("cpu"))
    backend = TorchBackend(Model(weights), ReferenceAttention())
    context = min(checkpoint.architecture.context_length, config.max_context or 2**31)
    max_batch = config.max_batch or 96
    budget = config.kv_cache_mb * 2**20 if config.kv_cache_mb else machine.total_memory() // 4
    pages = min(budget // backend.page_bytes, max_batch * (context // backend.page_size + 2))
    backend.allocate_cache(pages)
    ready = Ready(
        fingerprint=checkpoint.fingerprint(backend.arithmetic),
        context_length=min(context, pages * backend.page_size),
        vocab_size=checkpoint.architecture.vocab_size,
        tokenizer_json=checkpoint.vocabulary.tokenizer_json,
        chat_template=checkpoint.chat_template,
        special_tokens=checkpoint.special_tokens,
        device=backend.device,
        precision=backend.precision,
        attention=backend.attention,
        threads=threads,
        max_batch=max_batch,
        step_tokens=max(256, 2 * max_batch),
        kv_tokens=pages * backend.page_size,
        fallbacks=[],
    )
    return backend, PagePool(pages, backend.page_size), ready
