"""The decoder that all the model families share, in torch."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from solq_engine.backends.torch.attention import Attend
from solq_engine.backends.torch.inputs import StepInputs
from solq_engine.backends.torch.operations import HeadNorms, Operations, Rotation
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

    def forward(
        self, inputs: StepInputs, cache: Tensor, attend: Attend, operations: Operations
    ) -> Tensor:
        """`cache` is (layers, 2, pages, page size, KV heads, head size). Returns the logits."""
        shape, epsilon = self.architecture, self.architecture.norm_epsilon
        angles = inputs.positions[:, None, None] * self._frequencies  # (rows, 1, head size / 2)
        rotation = Rotation(angles.cos().to(self.dtype), angles.sin().to(self.dtype))
        slots = inputs.slot_mapping.long()
        hidden = self._embedding.index_select(0, inputs.tokens)  # (rows, hidden size)
        update = None  # What the last block adds to `hidden`. The next norm does the adding.

        for index, settings in enumerate(shape.layer_settings):
            layer = self._layers[index] if self._layers else self._weights.layer(index)
            hidden, normed = operations.add_and_norm(hidden, update, layer.attention_norm, epsilon)
            qkv = linear(normed, *layer.qkv).unflatten(1, (-1, shape.head_size))
            norms = None
            if layer.query_norm is not None and layer.key_norm is not None:
                norms = HeadNorms(layer.query_norm, layer.key_norm, epsilon)
            layer_cache = cache[index]
            queries = operations.rotate_and_store(
                qkv, norms, rotation if settings.rope else None, layer_cache, slots
            )
            attended = attend(queries, layer_cache[0], layer_cache[1], settings.window)
            update = linear(attended.flatten(1), *layer.output)

            hidden, normed = operations.add_and_norm(hidden, update, layer.mlp_norm, epsilon)
            update = linear(operations.gate(linear(normed, *layer.gate_up)), *layer.down)

        hidden = hidden.index_select(0, inputs.logit_rows)
        if update is not None:
            update = update.index_select(0, inputs.logit_rows)
        _, normed = operations.add_and_norm(hidden, update, self._final_norm, epsilon)
        return linear(normed, self._head)
