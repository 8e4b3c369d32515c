"""Attention by the flash-attn package, which is optional."""

import importlib.util

import torch

from solq_engine.backends.torch.attention import Attend
from solq_engine.backends.torch.inputs import NO_TILES, Integers, Layout, StepInputs
from solq_engine.errors import Unavailable


def is_installed() -> bool:
    return importlib.util.find_spec("flash_attn") is not None


class FlashAttn:
    name = "flash-attn"
    page_size = 256  # Its kernels take only multiples of this.

    def __init__(self) -> None:
        try:
            from flash_attn import flash_attn_varlen_func
        except ImportError as error:
            raise Unavailable(f"flash-attn cannot be imported ({error})") from None
        self._kernel = flash_attn_varlen_func

    def tile(self, layout: Layout) -> Integers:
        return NO_TILES

    def plan(self, inputs: StepInputs) -> Attend:
        # It takes a rectangular block table, and reads each row only as far as the row's keys go.
        width = -(-inputs.max_key_length // self.page_size)
        entries = inputs.page_starts[:-1, None] + torch.arange(width, device=inputs.pages.device)
        block_table = inputs.pages[entries.clamp(max=len(inputs.pages) - 1)]
        return lambda queries, keys, values, window: self._kernel(
            queries,
            keys,
            values,
            inputs.query_starts,
            inputs.key_starts,
            inputs.max_query_length,
            inputs.max_key_length,
            causal=True,
            window_size=(window - 1, 0) if window else (-1, -1),
            block_table=block_table,
        )
