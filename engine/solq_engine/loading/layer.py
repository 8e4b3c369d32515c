"""The tensors of one layer, in the form that every backend takes."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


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
    output_norm: Tensor | None  # It normalizes the result of `output`.
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear
    down_norm: Tensor | None  # It normalizes the result of `down`.
