"""Pads a model's heads with zeros, since the kernels take them in blocks of 64 channels."""

from dataclasses import replace

from torch import Tensor
from torch.nn.functional import pad

from solq_engine.loading.layer import Layer, Linear
from solq_engine.models.architecture import Architecture

BLOCK = 64  # This is kPanel in src/decoder.h.


def padded_head_size(shape: Architecture) -> int:
    return shape.head_size + -shape.head_size % BLOCK


def pad_heads(layer: Layer, shape: Architecture) -> Layer:
    extra = padded_head_size(shape) - shape.head_size
    if not extra:
        return layer

    def widen(tensor: Tensor) -> Tensor:
        """The last axis holds heads. Each half of a head is padded, as RoPE pairs the two."""
        return pad(tensor.unflatten(-1, (-1, shape.head_size // 2)), (0, extra // 2)).flatten(-2)

    def widen_any(vector: Tensor | None) -> Tensor | None:
        return None if vector is None else widen(vector)

    return replace(
        layer,
        qkv=Linear(widen(layer.qkv.weight.T).T.contiguous(), widen_any(layer.qkv.bias)),
        query_norm=widen_any(layer.query_norm),
        key_norm=widen_any(layer.key_norm),
        output=Linear(widen(layer.output.weight), layer.output.bias),
    )
