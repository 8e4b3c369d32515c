"""Reads a checkpoint's tensors one layer at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from solq_engine.errors import StartError
from solq_engine.loading.checkpoint import Checkpoint


class Linear(NamedTuple):
    weight: Tensor  # (outputs, inputs)
    bias: Tensor | None


@dataclass(frozen=True)
class Layer:
    attention_norm: Tensor
    qkv: Linear
    query_norm: Tensor | None
    key_norm: Tensor | None
    output: Linear
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear


class Weights:
    def __init__(self, checkpoint: Checkpoint, dtype: torch.dtype, device: torch.device) -> None:
        self.architecture = checkpoint.architecture
        self.dtype = dtype
        self.device = device
        self._files: dict[str, Path] = {}
        for path in checkpoint.weight_files:
            try:
                with safe_open(path, "pt") as file:
                    self._files |= dict.fromkeys(file.keys(), path)
            except (SafetensorError, OSError) as error:
                raise StartError(f"{path} is damaged; fetch it again. ({error})") from None
        # A fine-tune may store a head of its own, and leave the config as it was.
        self.head_is_embedding = self.architecture.tied_head and "lm_head.weight" not in self._files

    def embedding(self, dtype: torch.dtype | None) -> Tensor:
        """With no `dtype`, it keeps the type that it is stored in."""
        shape = self.architecture
        stored = self._map("model.embed_tokens.weight", shape.vocab_size, shape.hidden_size)
        return stored.to(self.device, dtype, copy=True)

    def head(self) -> Tensor:
        shape = self.architecture
        name = "model.embed_tokens.weight" if self.head_is_embedding else "lm_head.weight"
        return self._read(name, shape.vocab_size, shape.hidden_size)

    def final_norm(self) -> Tensor:
        return self._read("model.norm.weight", self.architecture.hidden_size)

    def layer(self, index: int) -> Layer:
        shape, at = self.architecture, f"model.layers.{index}."
        hidden, mlp, head = shape.hidden_size, shape.mlp_size, shape.head_size
        queries, keys = shape.heads * head, shape.kv_heads * head
        normed = f"{at}self_attn.q_norm.weight" in self._files
        return Layer(
            attention_norm=self._read(f"{at}input_layernorm.weight", hidden),
            qkv=self._linear(f"{at}self_attn", hidden, q_proj=queries, k_proj=keys, v_proj=keys),
            query_norm=self._read(f"{at}self_attn.q_norm.weight", head) if normed else None,
            key_norm=self._read(f"{at}self_attn.k_norm.weight", head) if normed else None,
            output=self._linear(f"{at}self_attn", queries, o_proj=hidden),
            mlp_norm=self._read(f"{at}post_attention_layernorm.weight", hidden),
            gate_up=self._linear(f"{at}mlp", hidden, gate_proj=mlp, up_proj=mlp),
            down=self._linear(f"{at}mlp", mlp, down_proj=hidden),
        )

    def _linear(self, module: str, inputs: int, **outputs: int) -> Linear:
        """The named projections, stacked into one."""
        parts = {f"{module}.{name}": size for name, size in outputs.items()}
        weight = torch.cat([self._map(f"{p}.weight", size, inputs) for p, size in parts.items()])
        biases = [
            self._read(f"{p}.bias", n) for p, n in parts.items() if f"{p}.bias" in self._files
        ]
        return Linear(weight.to(self.device, self.dtype), torch.cat(biases) if biases else None)

    def _read(self, name: str, *shape: int) -> Tensor:
        return self._map(name, *shape).to(self.device, self.dtype, copy=True)

    def _map(self, name: str, *shape: int) -> Tensor:
        """A view of the file. It is opened anew, so that what was read does not stay mapped."""
        if name not in self._files:
            raise StartError(f"The model's weights lack {name}.")
        with safe_open(self._files[name], "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        if tensor.shape != shape:
            found = tuple(tensor.shape)
            raise StartError(f"{name} has the shape {found}, but config.json implies {shape}.")
        return tensor
