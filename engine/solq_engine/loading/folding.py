"""Folds into the weights those settings that only scale or reorder them.

They then cost nothing in a step, and no kernel has to know them.
"""

from dataclasses import replace

import torch
from torch import Tensor

from solq_engine.loading.layer import Layer, Linear
from solq_engine.models.architecture import Architecture, Rope

# `Weights` adds the norms' offset and the logits' scale as it reads a norm.
FOLDED_SETTINGS = frozenset(
    {"logit_scale", "norm_offset", "query_scale", "residual_scale", "rope_scale", "unrotated"}
)


def fold(layer: Layer, shape: Architecture, rope: Rope | None) -> Layer:
    """May change the layer's tensors in place."""
    _scale_heads(layer, shape, rope.scale if rope else 1.0)
    if shape.residual_scale != 1:
        for linear, norm in ((layer.output, layer.output_norm), (layer.down, layer.down_norm)):
            for tensor in _tensors(linear) if norm is None else [norm]:
                tensor.mul_(shape.residual_scale)
    return _reorder_heads(layer, shape) if shape.unrotated else layer


def _scale_heads(layer: Layer, shape: Architecture, rope_scale: float) -> None:
    if shape.query_scale == rope_scale == 1:
        return
    rotated = shape.head_size - shape.unrotated
    if layer.query_norm is not None and layer.key_norm is not None:
        # A norm would undo a scale that came before it.
        pairs = [(layer.query_norm[None], layer.key_norm[None])]
    else:
        heads = [tensor.unflatten(0, (-1, shape.head_size)) for tensor in _tensors(layer.qkv)]
        pairs = [(part[: shape.heads], part[shape.heads : -shape.kv_heads]) for part in heads]
    for queries, keys in pairs:
        queries[:, :rotated].mul_(shape.query_scale * rope_scale)
        queries[:, rotated:].mul_(shape.query_scale)
        keys[:, :rotated].mul_(rope_scale)


def _reorder_heads(layer: Layer, shape: Architecture) -> Layer:
    """Move half of the unrotated channels to the end of each half of a head.

    Every backend pairs a channel with the one half a head later, and the last pairs have the
    frequency 0. Queries and keys are reordered alike, so their products stay the same.
    """
    channels = torch.arange(shape.head_size, device=layer.qkv.weight.device)
    parts = channels.split([shape.head_size - shape.unrotated, shape.unrotated])
    order = torch.cat([part.view(2, -1) for part in parts], dim=1).flatten()
    for tensor in _tensors(layer.qkv):
        queries_and_keys = tensor.unflatten(0, (-1, shape.head_size))[: -shape.kv_heads]
        queries_and_keys.copy_(queries_and_keys[:, order])
    if layer.query_norm is None or layer.key_norm is None:
        return layer
    return replace(layer, query_norm=layer.query_norm[order], key_norm=layer.key_norm[order])


def _tensors(linear: Linear) -> list[Tensor]:
    return [tensor for tensor in linear if tensor is not None]
