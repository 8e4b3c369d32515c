"""At warm-up, a fast path must agree with plain torch, on the device and weights in use."""

from itertools import pairwise

import torch
from torch import Tensor

from solq_engine.backends.base import Backend, Chunk
from solq_engine.backends.torch.attention import ReferenceAttention
from solq_engine.backends.torch.backend import TorchBackend
from solq_engine.backends.torch.inputs import make_step_inputs
from solq_engine.backends.torch.model import Model
from solq_engine.errors import Unavailable

TEXT = (
    "The town council met on Tuesday to decide the future of the old bridge, which has been closed "
    "since the flood last spring. Engineers said that repairs would take two years and cost more "
    "than a new crossing, but many residents want to keep it. A vote is expected next month."
)
TOKENS = 64
DECODE_STEPS = 3
# Rounding to int8 costs under 0.01 on the models measured. A wrong kernel costs well over 1.
KL_LIMIT = 0.05
# Relative. bf16 rounds by 0.004, and attending to the wrong keys costs about 1.
ATTENTION_LIMIT = 0.05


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
    _require("KL", mean_kl(expected[rows], stepwise_logits(backend, tokens)[rows]), KL_LIMIT)
    if isinstance(backend, TorchBackend):
        # Several rows in one decode step, which a graph pads to its bucket.
        last, pages = range(len(tokens))[rows][-DECODE_STEPS:], _pages(backend, tokens)
        together = backend.forward([Chunk([tokens[at]], at, pages, 1) for at in last])
        _require("KL", mean_kl(expected[last.start :], together), KL_LIMIT)
        _require("attention's distance", _attention_error(backend), ATTENTION_LIMIT)


@torch.inference_mode()
def _attention_error(backend: TorchBackend) -> float:
    """The text above fits in one of a GPU's pages, and in any window. These random ones do not."""
    model, size = backend.model, backend.page_size
    shape, per_sequence = model.architecture, 512 // size
    random = torch.Generator().manual_seed(0)
    tables = torch.randperm(3 * per_sequence, generator=random).view(3, -1).tolist()

    def noise(*dimensions: int) -> Tensor:
        values = torch.randn(*dimensions, shape.head_size, generator=random)
        return values.to(model.device, model.dtype)

    keys, values = noise(2, 3 * per_sequence, size, shape.kv_heads)
    errors = []
    for lengths in ((5, 1, 20), (1, 1, 1)):
        spans = zip(lengths, (0, 299, 250), tables, strict=True)
        chunks = [Chunk([0] * length, start, table, 1) for length, start, table in spans]
        inputs, queries = (
            make_step_inputs(chunks, size, model.device),
            noise(sum(lengths), shape.heads),
        )
        for window in (0, 100) if any(shape.windows) else (0,):
            wanted, got = (
                attention.plan(inputs)(queries, keys, values, window).float().flatten(1)
                for attention in (ReferenceAttention(size), backend.attention_kernel)
            )
            errors.append((got - wanted).norm(dim=1) / wanted.norm(dim=1))
    return float(torch.cat(errors).max())


def _require(measure: str, value: float, limit: float) -> None:
    if not value <= limit:
        raise Unavailable(
            f"the warm-up check failed ({measure} from plain torch {value:.3f}, limit {limit})"
        )


def mean_kl(expected: Tensor, actual: Tensor) -> float:
    """In nats per row of logits."""
    wanted, got = expected.log_softmax(dim=-1), actual.log_softmax(dim=-1)
    return float((wanted.exp() * (wanted - got)).sum(dim=-1).mean())


def _pages(backend: Backend, tokens: list[int]) -> list[int]:
    # Backwards, to catch a path that ignores the block table.
    return list(reversed(range(-(-len(tokens) // backend.page_size))))
