"""The decoder that all the model families share, in torch."""

import torch
from torch import Tensor
from torch.nn.functional import linear, rms_norm, silu

from solq_engine.backends.torch.attention import Attend
from solq_engine.backends.torch.inputs import StepInputs
from solq_engine.loading.weights import Weights

ACCEPTED_SETTINGS = {"window", "rope"}


class Model:
    def __init__(self, weights: Weights, resident: bool = True) -> None:
        """A model that is not `resident` reads each layer as it goes, and holds only one."""
        self.architecture = shape = weights.architecture
        shape.require_only(ACCEPTED_SETTINGS)
        self.dtype, self.device = weights.dtype, weights.device
        self._weights = weights
        self._layers = [weights.layer(index) for index in range(shape.layers)] if resident else []
        self._head = weights.head()
        self._embedding = self._head if weights.head_is_embedding else weights.embedding(self.dtype)
        self._final_norm = weights.final_norm()
        self._frequencies = torch.tensor(shape.rope_frequencies, device=self.device)

    def forward(self, inputs: StepInputs, cache: Tensor, attend: Attend) -> Tensor:
        """`cache` is (layers, 2, pages, page size, KV heads, head size). Returns fp32 logits."""
        shape = self.architecture
        angles = inputs.positions[:, None, None] * self._frequencies  # (rows, 1, head size / 2)
        cos, sin = angles.cos().to(self.dtype), angles.sin().to(self.dtype)
        slots = inputs.slot_mapping.long()
        hidden = self._embedding.index_select(0, inputs.tokens)  # (rows, hidden size)

        for index, settings in enumerate(shape.layer_settings):
            layer = self._layers[index] if self._layers else self._weights.layer(index)
            qkv = linear(self._norm(hidden, layer.attention_norm), *layer.qkv)
            queries, keys, values = qkv.unflatten(1, (-1, shape.head_size)).split(
                [shape.heads, shape.kv_heads, shape.kv_heads], dim=1
            )  # each (rows, its heads, head size)
            if layer.query_norm is not None and layer.key_norm is not None:
                queries = self._norm(queries, layer.query_norm)
                keys = self._norm(keys, layer.key_norm)
            if settings.rope:
                queries, keys = _rotate(queries, cos, sin), _rotate(keys, cos, sin)
            key_cache, value_cache = cache[index]
            key_cache.flatten(0, 1).index_copy_(0, slots, keys)
            value_cache.flatten(0, 1).index_copy_(0, slots, values)
            attended = attend(queries.contiguous(), key_cache, value_cache, settings.window)
            hidden = hidden + linear(attended.flatten(1), *layer.output)

            gate, up = linear(self._norm(hidden, layer.mlp_norm), *layer.gate_up).chunk(2, dim=1)
            hidden = hidden + linear(silu(gate) * up, *layer.down)

        hidden = hidden.index_select(0, inputs.logit_rows)
        return linear(self._norm(hidden, self._final_norm), self._head).float()

    def _norm(self, values: Tensor, weight: Tensor) -> Tensor:
        return rms_norm(values, weight.shape, weight, self.architecture.norm_epsilon)


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = heads.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)
