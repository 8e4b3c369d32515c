"""At warm-up, a fast path must agree with plain torch, on the device and weights in use."""

from itertools import pairwise

import torch
from torch import Tensor

from solq_engine.attention.reference import ReferenceAttention
from solq_engine.backend import Backend, Chunk
from solq_engine.errors import Unavailable
from solq_engine.model import Model
from solq_engine.torch_backend import TorchBackend

TEXT = (
    "The town council met on Tuesday to decide the future of the old bridge, which has been closed "
    "since the flood last spring. Engineers said that repairs would take two years and cost more "
    "than a new crossing, but many residents want to keep it. A vote is expected next month."
)
TOKENS = 64
DECODE_STEPS = 3
# Rounding to int8 costs under 0.01 on the models measured. A wrong kernel costs well over 1.
KL_LIMIT = 0.05


def reference_logits(model: Model, tokens: list[int]) -> Tensor:
    reference = TorchBackend(model, ReferenceAttention())
    pages = _pages(reference, tokens)
    reference.allocate_cache(len(pages))
    return reference.forward([Chunk(tokens, 0, pages, len(tokens))])


def stepwise_logits(backend: Backend, tokens: list[int]) -> Tensor:
    """Prefill in two chunks and then decode, so that every kind of step runs."""
    decode_from = max(0, len(tokens) - DECODE_STEPS)
    ends = sorted({0, decode_from // 2, *range(decode_from, len(tokens) + 1)})
    pages = _pages(backend, tokens)
    chunks = [Chunk(tokens[start:end], start, pages, end - start) for start, end in pairwise(ends)]
    return torch.cat([backend.forward([chunk]).clone() for chunk in chunks])


def check(backend: Backend, tokens: list[int], expected: Tensor) -> None:
    # Models park huge values on the first token, which cancel only in the last layer. Rounding can
    # spoil that one row of logits and no other, and only a prompt of one token ever reads it.
    rows = slice(min(1, len(tokens) - 1), len(tokens))
    divergence = mean_kl(expected[rows], stepwise_logits(backend, tokens)[rows])
    if not divergence <= KL_LIMIT:
        raise Unavailable(
            f"the warm-up check failed (KL from plain torch {divergence:.3f}, limit {KL_LIMIT})"
        )


def mean_kl(expected: Tensor, actual: Tensor) -> float:
    """In nats per row of logits."""
    wanted, got = expected.log_softmax(dim=-1), actual.log_softmax(dim=-1)
    return float((wanted.exp() * (wanted - got)).sum(dim=-1).mean())


def _pages(backend: Backend, tokens: list[int]) -> list[int]:
    # Backwards, to catch a path that ignores the block table.
    return list(reversed(range(-(-len(tokens) // backend.page_size))))
