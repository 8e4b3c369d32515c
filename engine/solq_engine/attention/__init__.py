"""Attention over a paged KV cache, for the torch model."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from solq_engine.batch import Batch

# (queries, keys, values, window) -> outputs. Queries and outputs are (rows, heads, head size); keys
# and values are a layer's whole cache, (pages, page size, KV heads, head size); window 0 is none.
Attend = Callable[[Tensor, Tensor, Tensor, int], Tensor]


class Attention(Protocol):
    name: str
    page_size: int
    capturable: bool  # reads the batch only through its tensors, as a CUDA graph requires

    def plan(self, batch: Batch) -> Attend:
        """Do once what all the layers of a step share."""
