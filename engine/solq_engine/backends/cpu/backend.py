"""Runs a whole step in one call to the int8 CPU kernels."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from solq_engine.backends.base import Chunk, Draw
from solq_engine.backends.torch.sampler import GREEDY_BELOW
from solq_engine.errors import Unavailable
from solq_engine.loading.weights import Layer, Linear, Weights

if TYPE_CHECKING:
    from solq_engine.backends.cpu._native import _Draw

# Raise this with any change to the kernels that alters a bit of their output.
ARITHMETIC_VERSION = 1
# Up to here, a step is limited by reading the weights and not by arithmetic.
SPECULATIVE_ROWS = {"avx512": 6, "avx2": 3}
CPU_FEATURES = {"avx512": "AVX-512 VNNI", "avx2": "AVX2 or FMA"}  # whose lack rules each out


def instruction_sets() -> list[str]:
    """Those that this machine runs, fastest first."""
    try:
        from solq_engine.backends.cpu import _native
    except ImportError:
        raise Unavailable(
            "they are not built (they need x86-64, and a C++ compiler when solq is installed)"
        ) from None
    if not _native.instruction_sets():
        raise Unavailable(f"this CPU lacks {CPU_FEATURES['avx2']}")
    return _native.instruction_sets()


class NativeBackend:
    device = "cpu"
    precision = "int8"
    arithmetic = f"int8 {ARITHMETIC_VERSION}"  # the same bits on every instruction set

    def __init__(self, weights: Weights, instruction_set: str, threads: int) -> None:
        available = instruction_sets()
        from solq_engine.backends.cpu import _native

        name = available[0] if instruction_set == "auto" else instruction_set
        if name not in available:
            raise Unavailable(f"this CPU lacks {CPU_FEATURES[name]}")
        shape = weights.architecture
        try:
            self._decoder = _native.Decoder(name, shape, _has_outlying_keys(weights), threads)
        except ValueError as error:
            raise Unavailable(str(error)) from None
        embedding = weights.embedding(torch.bfloat16).view(torch.int16).numpy()
        self._decoder.load_ends(embedding, weights.final_norm().numpy(), weights.head().numpy())
        for index in range(shape.layers):
            self._decoder.load_layer(index, _arrays(weights.layer(index), _native.PANEL))

        self.attention = f"native-{name}"
        self.speculative_rows = SPECULATIVE_ROWS[name]
        self.page_size = _native.PAGE_TOKENS
        self.page_bytes = self._decoder.page_bytes
        self._vocab_size = shape.vocab_size
        self._width = shape.vocab_size + -shape.vocab_size % _native.PANEL
        self._logits = np.empty((0, self._width), np.float32)

    def allocate_cache(self, pages: int) -> None:
        self._decoder.allocate_cache(pages)

    def forward(self, chunks: list[Chunk]) -> Tensor:
        rows = sum(chunk.logit_rows for chunk in chunks)
        if rows > len(self._logits):
            self._logits = _aligned_rows(2 * rows, self._width)
        self._decoder.forward(chunks, self._logits)
        return torch.from_numpy(self._logits[:rows, : self._vocab_size])

    def sample(self, logits: Tensor, draws: list[Draw]) -> list[int]:
        return self._decoder.sample([self._flatten(draw) for draw in draws], self._logits)

    def _flatten(self, draw: Draw) -> "_Draw":
        sampling, counts, penalties = draw.sampling, draw.output_counts, None
        if counts is not None:
            repeats = sampling.repetition_penalty != 1
            penalties = (
                min(sampling.repetition_penalty, 1e30),
                list(draw.prompt_tokens.union(counts)) if repeats else [],
                list(counts),
                [
                    sampling.presence_penalty + sampling.frequency_penalty * n
                    for n in counts.values()
                ],
            )
        return (
            sampling.temperature if sampling.temperature >= GREEDY_BELOW else 0.0,
            sampling.top_k if sampling.top_k < self._vocab_size else 0,
            sampling.top_p,
            sampling.min_p,
            draw.uniform,
            draw.allowed,
            penalties,
        )


def _has_outlying_keys(weights: Weights) -> bool:
    """A bias or a norm on the keys, as in Qwen, can make a few channels too large for 8 bits."""
    layer = weights.layer(0)
    return layer.qkv.bias is not None or layer.key_norm is not None


def _arrays(layer: Layer, panel: int) -> dict[str, NDArray[Any]]:
    tensors: dict[str, Tensor | None] = {}
    for name, part in vars(layer).items():
        tensors[name], tensors[f"{name}_bias"] = part if isinstance(part, Linear) else (part, None)
    for name in ("gate_up", "gate_up_bias"):
        if (stacked := tensors[name]) is not None:
            # Each panel of gates is followed by its panel of ups.
            tensors[name] = stacked.unflatten(0, (2, -1, panel)).transpose(0, 1).flatten(0, 2)
    return {name: tensor.numpy() for name, tensor in tensors.items() if tensor is not None}


def _aligned_rows(rows: int, width: int) -> NDArray[np.float32]:
    """Starting on a cache line. numpy, unlike torch, asks for huge pages."""
    values = np.empty(rows * width + 16, np.float32)
    start = -values.ctypes.data % 64 // 4
    return values[start : start + rows * width].reshape(rows, width)
