"""FlashAttention-2 on a GPU: one call for each layer serves a step's prefills and decodes."""

import inspect
from collections.abc import Callable

import torch
from torch import Tensor

from solq_engine.backends.torch.attention import Attend, Attention
from solq_engine.backends.torch.inputs import StepInputs
from solq_engine.errors import Unavailable

PAGE_SIZE = 256  # the kernels take only multiples of this
Kernel = Callable[..., Tensor]


def from_flash_attn() -> Attention:
    try:
        from flash_attn import flash_attn_varlen_func
    except ImportError as error:
        raise Unavailable(f"it cannot be imported ({error})") from None
    return FlashAttnPackage(flash_attn_varlen_func)


def from_torch() -> Attention:
    from torch.nn.attention.varlen import varlen_attn

    kernel: Kernel = varlen_attn  # type: ignore[assignment]
    paged = "block_table" in inspect.signature(kernel).parameters
    return TorchPaged(kernel) if paged else TorchGathered(kernel)


class FlashAttnPackage:
    name = "flash-attn"
    page_size = PAGE_SIZE
    capturable = True

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def plan(self, inputs: StepInputs) -> Attend:
        return lambda queries, keys, values, window: self._kernel(
            queries,
            keys,
            values,
            *_lengths(inputs),
            causal=True,
            window_size=(window - 1, 0) if window else (-1, -1),
            block_table=inputs.block_table,
        )


class TorchPaged:
    name = "torch-flash"
    page_size = PAGE_SIZE
    capturable = True

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def plan(self, inputs: StepInputs) -> Attend:
        return lambda queries, keys, values, window: self._kernel(
            queries,
            keys,
            values,
            *_lengths(inputs),
            window_size=_torch_window(inputs, window),
            enable_gqa=True,
            seqused_k=inputs.key_lengths,
            block_table=inputs.block_table,
        )


class TorchGathered:
    """torch 2.11 takes no block table, so each layer first copies its keys and values together."""

    name = "torch-flash-gathered"
    page_size = 16
    capturable = False

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def plan(self, inputs: StepInputs) -> Attend:
        # Given the total, torch need not wait for the device to learn it.
        total = sum(chunk.start + len(chunk.tokens) for chunk in inputs.chunks)
        owners = torch.repeat_interleave(inputs.key_lengths.long(), output_size=total)
        positions = torch.arange(total, device=owners.device) - inputs.key_starts[owners]
        pages = inputs.block_table[owners, positions // self.page_size].long()
        slots = pages * self.page_size + positions % self.page_size
        return lambda queries, keys, values, window: self._kernel(
            queries,
            keys.flatten(0, 1).index_select(0, slots),
            values.flatten(0, 1).index_select(0, slots),
            *_lengths(inputs),
            window_size=_torch_window(inputs, window),
        )


def _torch_window(inputs: StepInputs, window: int) -> tuple[int, int]:
    """(-1, 0) is how torch spells causal.

    A lone query sees every key anyway, and only with no mask does FlashAttention let the heads of a
    group share one read of their keys.
    """
    return (-1, -1) if inputs.max_query_length == 1 and not window else (window - 1, 0)


def _lengths(inputs: StepInputs) -> tuple[Tensor, Tensor, int, int]:
    return inputs.query_starts, inputs.key_starts, inputs.max_query_length, inputs.max_key_length
