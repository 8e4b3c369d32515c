"""The MLP's activation, fused with its product."""

import triton
import triton.language as tl
from torch import Tensor

BLOCK = 1024


def gate(gate_up: Tensor) -> Tensor:
    rows, size = len(gate_up), gate_up.shape[1] // 2
    outputs = gate_up.new_empty(rows, size)
    silu_product[(rows, triton.cdiv(size, BLOCK))](gate_up, outputs, size, BLOCK=BLOCK)
    return outputs


@triton.jit
def silu_product(gate_up, outputs, size, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = column < size
    gates = tl.load(gate_up + 2 * row * size + column, mask=inside, other=0.0).to(tl.float32)
    ups = tl.load(gate_up + (2 * row + 1) * size + column, mask=inside, other=0.0).to(tl.float32)
    products = gates / (1.0 + tl.exp(-gates)) * ups
    tl.store(outputs + row * size + column, products.to(outputs.dtype.element_ty), mask=inside)
