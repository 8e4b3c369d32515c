"""RMSNorm, fused with the residual add before it."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def add_and_norm(
    hidden: Tensor, update: Tensor | None, weight: Tensor, epsilon: float
) -> tuple[Tensor, Tensor]:
    rows, size = hidden.shape
    width = triton.next_power_of_2(size)
    summed = hidden if update is None else torch.empty_like(hidden)
    normed = torch.empty_like(hidden)
    add_norm[(rows,)](
        hidden,
        hidden if update is None else update,
        weight,
        summed,
        normed,
        int(update is not None),
        size,
        epsilon,
        WIDTH=width,
        num_warps=min(max(width // 512, 1), 16),
    )
    return summed, normed


@triton.jit(do_not_specialize=["adds"])
def add_norm(hidden, update, weight, summed, normed, adds, size, epsilon, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    inside = column < size
    at = tl.program_id(0).to(tl.int64) * size + column
    values = tl.load(hidden + at, mask=inside, other=0.0).to(tl.float32)
    values += tl.load(update + at, mask=inside & (adds != 0), other=0.0).to(tl.float32)
    gains = tl.load(weight + column, mask=inside, other=0.0).to(tl.float32)

    # The norm reads the sum as it is stored, as it does in torch.
    rounded = values.to(summed.dtype.element_ty)
    tl.store(summed + at, rounded, mask=inside & (adds != 0))
    values = rounded.to(tl.float32)
    values *= tl.rsqrt(tl.sum(values * values, 0) / size + epsilon) * gains
    tl.store(normed + at, values.to(normed.dtype.element_ty), mask=inside)
