"""A step's chunks as tensors."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from solq_engine.backends.base import Chunk


@dataclass(frozen=True)
class StepInputs:
    """All tensors are int32 views of `buffer`, so a step costs one copy to the device."""

    chunks: list[Chunk]
    buffer: Tensor
    tokens: Tensor  # (rows,)
    positions: Tensor  # (rows,)
    slot_mapping: Tensor  # (rows,) where in the cache each row's key and value go
    logit_rows: Tensor
    query_starts: Tensor  # (chunks + 1,)
    key_starts: Tensor  # (chunks + 1,)
    key_lengths: Tensor  # (chunks,)
    block_table: Tensor  # (chunks, pages)
    max_query_length: int
    max_key_length: int


def make_step_inputs(
    chunks: list[Chunk], page_size: int, device: torch.device, max_key_length: int | None = None
) -> StepInputs:
    """A fixed `max_key_length` gives steps of the same size the same layout."""
    query_starts = [0, *accumulate(len(chunk.tokens) for chunk in chunks)]
    key_lengths = [chunk.start + len(chunk.tokens) for chunk in chunks]
    max_key_length = max_key_length or max(key_lengths)
    table = np.zeros((len(chunks), -(-max_key_length // page_size)), np.int32)
    tokens: list[int] = []
    positions: list[int] = []
    logit_rows: list[int] = []
    for index, chunk in enumerate(chunks):
        pages = chunk.block_table[: table.shape[1]]
        table[index, : len(pages)] = pages
        tokens += chunk.tokens
        positions += range(chunk.start, key_lengths[index])
        logit_rows += range(len(tokens) - chunk.logit_rows, len(tokens))
    owner = np.repeat(np.arange(len(chunks)), np.diff(query_starts))
    page, offset = np.divmod(positions, page_size)
    slots = table[owner, page] * page_size + offset

    key_starts = [0, *accumulate(key_lengths)]
    fields = [tokens, positions, slots, logit_rows, query_starts, key_starts, key_lengths]
    arrays = [np.asarray(field, np.int32) for field in fields] + [table.ravel()]
    buffer = upload(np.concatenate(arrays), torch.int32, device)
    views = buffer.split([len(array) for array in arrays])
    return StepInputs(
        chunks,
        buffer,
        tokens=views[0],
        positions=views[1],
        slot_mapping=views[2],
        logit_rows=views[3],
        query_starts=views[4],
        key_starts=views[5],
        key_lengths=views[6],
        block_table=views[7].view(table.shape),
        max_query_length=max(len(chunk.tokens) for chunk in chunks),
        max_key_length=max_key_length,
    )


def upload(values: object, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Through pinned memory, a copy to a GPU does not make the host wait."""
    host = torch.as_tensor(values, dtype=dtype)
    return host.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else host
