"""Reads a checkpoint's tensors one layer at a time, in the form that every backend takes.

What only scales or reorders weights is folded into them here. It then costs nothing in a step, and
no kernel has to know it.
"""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import prod
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn.functional import pad

from solq_engine.errors import StartError
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.models.architecture import (
    Attention,
    DeltaNet,
    Dense,
    Experts,
    LayerEmbedding,
    Rope,
    Sublayer,
)
from solq_engine.protocol import LOADING_LOG

progress = logging.getLogger(LOADING_LOG)


class Linear(NamedTuple):
    weight: Tensor  # (outputs, inputs)
    bias: Tensor | None
    scales: Tensor | None = None  # (outputs,) in fp32, if the weight is in int8


class Mlp(NamedTuple):
    gate_up: Linear
    output: Linear


@dataclass
class SublayerWeights:
    norm: Tensor | None
    output_norm: Tensor | None
    stream_scale: Tensor | None


@dataclass
class AttentionWeights(SublayerWeights):
    qkv: Linear  # only the queries, if the keys and values are another layer's
    head_norms: tuple[Tensor, Tensor] | None
    gate: Linear | None
    output: Linear


@dataclass
class DeltaNetWeights(SublayerWeights):
    """What decides how long the state remembers is in fp32, whatever the precision."""

    inputs: Linear  # queries, keys, values, and the gates of the results
    convolution: Tensor  # (channels, taps)
    scorer: (
        Tensor  # (2 * heads, hidden size) Write strengths and time steps, with the norm's gains.
    )
    decay_rates: Tensor  # (heads,)
    step_biases: Tensor
    head_norm: Tensor
    output: Linear


@dataclass
class DenseWeights(SublayerWeights):
    mlp: Mlp


@dataclass
class ExpertsWeights(SublayerWeights):
    # (experts, hidden size), and a last row if there is a shared MLP. It has the gains of its norm.
    # It is in fp32 whatever the precision, since rounding would decide near-ties the other way.
    router: Tensor
    expert: Callable[[int], Mlp]  # Each is read on demand. The shared ones come last.
    routed_norm: Tensor | None
    beside: DenseWeights | None


@dataclass
class LayerEmbeddingWeights(SublayerWeights):
    layer: int
    projection: Tensor  # of the token's first embedding
    projection_norm: Tensor
    gate: Linear
    output: Linear


class Weights:
    def __init__(self, checkpoint: Checkpoint, dtype: torch.dtype, device: torch.device) -> None:
        self.architecture = checkpoint.architecture
        self.dtype = dtype
        self.device = device
        self._fp8_block = checkpoint.fp8_block
        self._files: dict[str, tuple[Path, str]] = {}  # Each tensor's file, and its name there.
        for path in checkpoint.weight_files:
            try:
                with safe_open(path, "pt") as file:
                    self._files |= {self._rename(name): (path, name) for name in list(file.keys())}
            except (SafetensorError, OSError) as error:
                raise StartError(f"{path} is damaged; fetch it again. ({error})") from None
        # A fine-tune may store a head of its own, and leave the config as it was.
        self.head_is_embedding = self.architecture.tied_head and "lm_head.weight" not in self._files

    def embedding(self) -> Tensor:
        shape = self.architecture
        return self._read("model.embed_tokens.weight", shape.vocab_size, shape.hidden_size)

    def head(self) -> Tensor:
        if self.head_is_embedding:
            return self.embedding()
        shape = self.architecture
        return self._read("lm_head.weight", shape.vocab_size, shape.hidden_size)

    def final_norm(self) -> Tensor:
        shape = self.architecture
        return self._norm("model.norm", shape.hidden_size, shape.logit_scale)

    def layer_embeddings(self, embedding: LayerEmbedding) -> Tensor:
        """(vocabulary, layers, size), as a view of the file. It may be half of the model."""
        shape, name = self.architecture, "model.embed_tokens_per_layer.weight"
        table = self._map(name, shape.vocab_size, len(shape.layers) * embedding.size)
        return table.view(shape.vocab_size, -1, embedding.size)

    def sublayers(self, activity: str) -> Iterator[SublayerWeights]:
        """`activity` says what they are read for, to those who wait for the start."""
        shape = self.architecture
        for index, sublayer in shape.sublayers:
            if sublayer is shape.layers[index].mixer:
                progress.info("load: %s layer %d of %d", activity, index + 1, len(shape.layers))
            at = f"model.layers.{index}."
            match sublayer:
                case Attention():
                    yield self._attention(sublayer, at)
                case DeltaNet():
                    yield self._delta_net(sublayer, at)
                case Dense():
                    yield self._dense(sublayer, at)
                case Experts():
                    yield self._experts(sublayer, at)
                case LayerEmbedding():
                    yield self._layer_embedding(sublayer, at, index)

    def has_bias(self, index: int, modules: tuple[str, ...]) -> bool:
        return any(f"model.layers.{index}.{module}.bias" in self._files for module in modules)

    def _attention(self, attention: Attention, at: str) -> AttentionWeights:
        size, hidden = attention.head_size, self.architecture.hidden_size
        queries, keys = attention.heads * size, attention.kv_heads * size
        outputs = [queries * (1 + attention.gated), *([keys, keys] if attention.state else [])]
        qkv, gate = self._linear(at, attention.qkv[: len(outputs)], hidden, outputs), None
        if attention.gated:
            qkv, gate = _split_off_gates(attention, qkv)
        norms = None
        if names := attention.head_norms:
            query = self._norm(at + names[0], size)
            key = self._norm(at + names[1], size) if attention.state else torch.ones_like(query)
            norms = query, key
        _fold_into_heads(attention, qkv, norms)
        output = self._output(attention, at, queries)
        return AttentionWeights(*self._ends(attention, at), qkv, norms, gate, output)

    def _delta_net(self, net: DeltaNet, at: str) -> DeltaNetWeights:
        own, hidden = f"{at}{net.module}.", self.architecture.hidden_size
        channels, values = sum(net.channels), net.heads * net.head_size
        scorer = [self._exact(f"{own}in_proj_{name}.weight", net.heads, hidden) for name in "ba"]
        return DeltaNetWeights(
            *self._ends(net, at),
            self._linear(own, ("in_proj_qkv", "in_proj_z"), hidden, [channels, values]),
            self._exact(own + "conv1d.weight", channels, 1, net.taps)[:, 0],
            torch.cat(scorer) * self._gains(at + net.norm, hidden),
            self._exact(own + "A_log", net.heads).exp(),
            self._exact(own + "dt_bias", net.heads),
            self._exact(own + "norm.weight", net.head_size),  # This norm has no offset.
            self._output(net, at, values),
        )

    def _dense(self, dense: Dense, at: str) -> DenseWeights:
        return DenseWeights(*self._ends(dense, at), self._mlp(dense, at))

    def _mlp(self, dense: Dense, at: str) -> Mlp:
        gate_up = self._linear(at, dense.gate_up, self.architecture.hidden_size, [dense.size] * 2)
        return Mlp(gate_up, self._output(dense, at, dense.size))

    def _experts(self, experts: Experts, at: str) -> ExpertsWeights:
        hidden, factors = self.architecture.hidden_size, None
        router = self._exact(f"{at}{experts.router}.weight", experts.count, hidden)
        if experts.shared:
            router = torch.cat(
                [router, self._exact(f"{at}{experts.shared_gate}.weight", 1, hidden)]
            )
        if names := experts.router_scales:
            router *= self._exact(at + names[0], hidden) * hidden**-0.5
            factors = self._exact(at + names[1], experts.count)
        else:
            router *= self._gains(at + experts.norm, hidden)
        return ExpertsWeights(
            *self._ends(experts, at),
            router,
            partial(self._expert, experts, at, factors),
            self._norm(at + experts.routed_norm, hidden) if experts.routed_norm else None,
            self._dense(experts.beside, at) if experts.beside else None,
        )

    def _expert(self, experts: Experts, at: str, factors: Tensor | None, index: int) -> Mlp:
        hidden, size, own = self.architecture.hidden_size, experts.size, experts.output
        if experts.shared and index >= experts.count:
            return _part_of(self._mlp(experts.shared, at), index - experts.count, size)
        if f"{at}{own}.gate_up_proj" in self._files:
            gate_up, down = (
                self._map(f"{at}{own}.{name}", experts.count, *shape, part=index)
                for name, shape in (
                    ("gate_up_proj", (2 * size, hidden)),
                    ("down_proj", (hidden, size)),
                )
            )
            mlp = Mlp(
                *(Linear(t.to(self.device, self.dtype, copy=True), None) for t in (gate_up, down))
            )
        else:
            own = f"{at}{own}.{index}."
            mlp = Mlp(
                self._linear(own, ("gate_proj", "up_proj"), hidden, [size, size]),
                self._linear(own, ("down_proj",), size, [hidden]),
            )
        if factors is not None:
            mlp.output.weight.mul_(factors[index])
        self._scale_update(experts, mlp.output)
        return mlp

    def _layer_embedding(
        self, embedding: LayerEmbedding, at: str, layer: int
    ) -> LayerEmbeddingWeights:
        shape, size = self.architecture, embedding.size
        hidden, name = shape.hidden_size, "model.per_layer_model_projection.weight"
        projection = self._map(name, len(shape.layers) * size, hidden).split(size)[layer]
        return LayerEmbeddingWeights(
            *self._ends(embedding, at),
            layer,
            projection.to(self.device, self.dtype) * hidden**-0.5,
            self._norm("model.per_layer_projection_norm", size, 0.5**0.5),
            self._linear(at, (embedding.gate,), hidden, [size]),
            self._output(embedding, at, size),
        )

    def _ends(
        self, sublayer: Sublayer, at: str
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """The fields of `SublayerWeights`."""
        hidden, scale = self.architecture.hidden_size, self.architecture.residual_scale
        return (
            self._norm(at + sublayer.norm, hidden) if sublayer.norm else None,
            self._norm(at + sublayer.output_norm, hidden, scale) if sublayer.output_norm else None,
            self._read(at + sublayer.stream_scale, 1) if sublayer.stream_scale else None,
        )

    def _output(self, sublayer: Sublayer, at: str, inputs: int) -> Linear:
        output = self._linear(at, (sublayer.output,), inputs, [self.architecture.hidden_size])
        self._scale_update(sublayer, output)
        return output

    def _scale_update(self, sublayer: Sublayer, output: Linear) -> None:
        """A norm on the update would undo this, and so takes the scale itself."""
        if self.architecture.residual_scale != 1 and not sublayer.output_norm:
            for tensor in _tensors(output):
                tensor.mul_(self.architecture.residual_scale)

    def _norm(self, module: str, size: int, scale: float = 1.0) -> Tensor:
        return (self._gains(module, size) * scale).to(self.dtype)

    def _gains(self, module: str, size: int) -> Tensor:
        return self._exact(f"{module}.weight", size) + self.architecture.norm_offset

    def _linear(self, at: str, modules: tuple[str, ...], inputs: int, outputs: list[int]) -> Linear:
        """Projections stacked into one. There is a module for each, or one that fuses them all."""
        sizes = outputs if len(modules) > 1 else [sum(outputs)]
        parts = [(at + module, size) for module, size in zip(modules, sizes, strict=True)]
        weight = torch.cat([self._map(f"{p}.weight", size, inputs) for p, size in parts])
        biases = [self._read(f"{p}.bias", n) for p, n in parts if f"{p}.bias" in self._files]
        return Linear(weight.to(self.device, self.dtype), torch.cat(biases) if biases else None)

    def _read(self, name: str, *shape: int) -> Tensor:
        return self._map(name, *shape).to(self.device, self.dtype, copy=True)

    def _exact(self, name: str, *shape: int) -> Tensor:
        return self._map(name, *shape).to(self.device, torch.float32, copy=True)

    def _map(self, name: str, *shape: int, part: int | slice = slice(None)) -> Tensor:
        """A view of the file, unless it is in FP8. `part` is an index into its first axis."""
        tensor = self._stored(name, shape)
        if tensor.itemsize > 1:
            return tensor[part]
        *stack, rows, columns = shape
        height, width = self._fp8_block or (rows, columns)
        grid = (*stack, -(-rows // height), -(-columns // width))
        scales = self._stored(f"{name}_scale_inv", grid)[part]
        if not (tensor.is_floating_point() and scales.is_floating_point()):
            raise StartError(f"{name} or its scales are integers, which FP8 does not allow.")
        scales = scales.float().repeat_interleave(height, -2)[..., :rows, :]
        return tensor[part].float().mul_(scales.repeat_interleave(width, -1)[..., :columns])

    def _stored(self, name: str, shape: tuple[int, ...]) -> Tensor:
        """The file is opened anew, so that what was read does not stay mapped."""
        if name not in self._files:
            raise StartError(f"The model's weights lack {name}.")
        path, name = self._files[name]
        with safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        if tensor.shape != shape and not tensor.numel() == prod(shape) == 1:
            found = tuple(tensor.shape)
            raise StartError(f"{name} has the shape {found}, but config.json implies {shape}.")
        return tensor.view(shape)

    def _rename(self, name: str) -> str:
        for pattern, replacement in self.architecture.renames:
            name = re.sub(pattern, replacement, name)
        return name


def _split_off_gates(attention: Attention, qkv: Linear) -> tuple[Linear, Linear]:
    """Each head's query is followed by its gate."""

    def split(tensor: Tensor) -> tuple[Tensor, Tensor]:
        end = 2 * attention.heads * attention.head_size
        queries, gates = tensor[:end].unflatten(0, (-1, 2, attention.head_size)).unbind(1)
        return torch.cat([queries.flatten(0, 1), tensor[end:]]), gates.flatten(0, 1).clone()

    weights, biases = split(qkv.weight), (None, None) if qkv.bias is None else split(qkv.bias)
    return Linear(weights[0], biases[0]), Linear(weights[1], biases[1])


def _part_of(mlp: Mlp, index: int, size: int) -> Mlp:
    """An MLP is the sum of parts that each have some of its channels. Zeros fill the last."""
    gate_up = mlp.gate_up.weight.unflatten(0, (2, -1)).split(size, dim=1)[index]
    down, missing = mlp.output.weight.split(size, dim=1)[index], size - gate_up.shape[1]
    gate_up, down = pad(gate_up, (0, 0, 0, missing)).flatten(0, 1), pad(down, (0, missing))
    return Mlp(Linear(gate_up, None), Linear(down.contiguous(), None))


def _fold_into_heads(
    attention: Attention, qkv: Linear, norms: tuple[Tensor, Tensor] | None
) -> None:
    """Scale and reorder the channels of queries and keys, in place."""
    heads = [tensor.unflatten(0, (-1, attention.head_size)) for tensor in _tensors(qkv)]
    first_value = attention.heads + attention.kv_heads
    projected = [(part[: attention.heads], part[attention.heads : first_value]) for part in heads]
    normed = [(norms[0][None], norms[1][None])] if norms else []
    _, rope_scale, unrotated = attention.rope or Rope(())
    rotated = attention.head_size - unrotated
    if attention.query_scale != 1 or rope_scale != 1:
        for queries, keys in normed or projected:  # A norm would undo a scale that came before it.
            queries[:, :rotated].mul_(attention.query_scale * rope_scale)
            queries[:, rotated:].mul_(attention.query_scale)
            keys[:, :rotated].mul_(rope_scale)
    if unrotated:
        # Every backend pairs a channel with the one half a head later, and the last pairs have the
        # frequency 0. So half of the unrotated channels move to the end of each half of a head.
        channels = torch.arange(attention.head_size, device=qkv.weight.device)
        parts = channels.split([rotated, unrotated])
        order = torch.cat([part.view(2, -1) for part in parts], dim=1).flatten()
        for tensor in chain(*projected, *normed):
            tensor.copy_(tensor[:, order])


def _tensors(linear: Linear) -> list[Tensor]:
    return [tensor for tensor in linear if tensor is not None]
