"""FlashAttention over the paged KV cache, in one launch for any mix of prefills and decodes.

A program takes one tile (see `tiles.py`) and one KV head. Its rows are the tile's queries times the
query heads that share that KV head, so the keys and values are read once for all of them.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from solq_engine.backends.cuda.tiles import FIELDS, MAX_PARTS

PAGE_SIZE = 64  # A block of keys never crosses a page, so it needs one look-up in the block table.
NO_WINDOW = 2**30


class Blocks(NamedTuple):
    rows: int
    keys: int
    warps: int
    stages: int


def choose_blocks(head_size: int, group: int, decoding: bool) -> Blocks:
    """Sizes that fit in registers, and in the 99 KB of shared memory of the smallest cards.

    The look-up of the page takes half of the stages. So it takes five to fetch one block of keys
    while computing on another, and with three a program fetches and computes in turn.
    """
    rows = max(16 if decoding else 64, triton.next_power_of_2(group))
    if head_size <= 128:
        return Blocks(rows, keys=64, warps=4, stages=5)
    if rows == 16:
        return Blocks(rows, keys=32, warps=4, stages=5)
    return Blocks(rows, keys=32, warps=8, stages=3)


class Workspace(NamedTuple):
    """Where the parts of a split decode meet. The layers of a step take turns with it."""

    outputs: Tensor  # (tiles, heads, head size)
    log_sums: Tensor  # (tiles, heads)
    arrivals: Tensor  # (tiles, KV heads), which every launch leaves at zero

    @classmethod
    def allocate(cls, tiles: Tensor, heads: int, kv_heads: int, head_size: int) -> "Workspace":
        return cls(
            tiles.new_empty((len(tiles), heads, head_size), dtype=torch.float32),
            tiles.new_empty((len(tiles), heads), dtype=torch.float32),
            tiles.new_zeros((len(tiles), kv_heads)),
        )


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    window: int,
    *,
    tiles: Tensor,
    pages: Tensor,
    workspace: Workspace,
    blocks: Blocks,
) -> Tensor:
    _, heads, head_size = queries.shape
    kv_heads = keys.shape[2]
    queries = queries.contiguous()
    outputs = torch.empty_like(queries)
    paged_attention[(len(tiles) * kv_heads,)](
        queries,
        keys,
        values,
        outputs,
        tiles,
        pages,
        *workspace,
        math.log2(math.e) / math.sqrt(head_size),
        min(window or NO_WINDOW, NO_WINDOW),
        kv_heads,
        heads // kv_heads,
        HEAD=head_size,
        WIDTH=max(16, triton.next_power_of_2(head_size)),
        ROWS=blocks.rows,
        KEYS=blocks.keys,
        PAGE=PAGE_SIZE,
        FIELDS=FIELDS,
        MAX_PARTS=MAX_PARTS,
        num_warps=blocks.warps,
        num_stages=blocks.stages,
    )
    return outputs


@triton.jit(do_not_specialize=["tiles", "pages", "window", "kv_heads", "group"])
def paged_attention(
    queries,  # (rows, heads, HEAD)
    keys,  # (pages, PAGE, KV heads, HEAD)
    values,
    outputs,
    tiles,  # (tiles, FIELDS)
    pages,  # The chunks' block tables, end to end.
    part_outputs,
    part_log_sums,
    arrivals,
    scale,  # Scores are in units of log 2, because exp2 is the hardware's exponential.
    window,
    kv_heads,
    group,
    HEAD: tl.constexpr,
    WIDTH: tl.constexpr,  # HEAD, rounded up to a power of two.
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
    PAGE: tl.constexpr,
    FIELDS: tl.constexpr,
    MAX_PARTS: tl.constexpr,
):
    tile = tl.program_id(0) // kv_heads
    kv_head = tl.program_id(0) % kv_heads
    fields = tiles + tile * FIELDS
    count = tl.load(fields)
    first_row = tl.load(fields + 1)
    first_position = tl.load(fields + 2)
    table = pages + tl.load(fields + 3)
    part = tl.load(fields + 4)
    parts = tl.load(fields + 5)
    if count == 0:
        return

    heads = kv_heads * group
    query = tl.arange(0, ROWS) // group
    head = kv_head * group + tl.arange(0, ROWS) % group
    position = first_position + query
    column = tl.arange(0, WIDTH)
    in_head = (column < HEAD)[None, :]
    live = (query < count)[:, None] & in_head
    at = ((query * heads + head) * HEAD)[:, None] + column[None, :]
    tile_start = first_row.to(tl.int64) * heads * HEAD
    q = tl.load(queries + tile_start + at, mask=live, other=0.0)

    # This part's share of the blocks that the tile can see. It may be empty.
    length = first_position + count
    first_block = tl.maximum(first_position - window + 1, 0) // KEYS
    end_block = (length + KEYS - 1) // KEYS
    share = (end_block - first_block + parts - 1) // parts
    first_block += part * share
    end_block = tl.minimum(first_block + share, end_block)

    # The peak starts finite, so that a row which sees no key of a block subtracts no infinities.
    peak = tl.full((ROWS,), -1e30, tl.float32)
    total = tl.full((ROWS,), 0.0, tl.float32)
    output = tl.full((ROWS, WIDTH), 0.0, tl.float32)
    in_block = (tl.arange(0, KEYS) * kv_heads * HEAD)[:, None] + column[None, :]
    for block in range(first_block, end_block):
        key_position = block * KEYS + tl.arange(0, KEYS)
        # A layer's cache may hold more than 2**31 values.
        page = tl.load(table + block * KEYS // PAGE).to(tl.int64)
        start = ((page * PAGE + block * KEYS % PAGE) * kv_heads + kv_head) * HEAD
        # An unwritten slot may hold NaN, which a weight of zero would not remove.
        written = (key_position < length)[:, None] & in_head
        k = tl.load(keys + start + in_block, mask=written, other=0.0)
        v = tl.load(values + start + in_block, mask=written, other=0.0)

        behind = position[:, None] - key_position[None, :]
        visible = (behind >= 0) & (behind < window)
        scores = tl.where(visible, tl.dot(q, tl.trans(k)) * scale, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        output = tl.dot(weights.to(v.dtype), v, output * decay[:, None])
        peak = new_peak

    # The peak's own weight is 1, so only a row that saw no key has a smaller total.
    total = tl.maximum(total, 1.0)
    output *= (1.0 / total)[:, None]
    if parts == 1:
        tl.store(outputs + tile_start + at, output.to(outputs.dtype.element_ty), mask=live)
    else:
        slot = tile * heads + head
        tl.store(part_outputs + slot[:, None] * HEAD + column[None, :], output, mask=live)
        tl.store(part_log_sums + slot, peak + tl.log2(total), mask=query == 0)
        # The part that finishes last merges them all, which saves a launch. The barrier puts every
        # thread's stores before the atomic, and the atomic publishes them to the whole device.
        tl.debug_barrier()
        arrived = arrivals + (tile - part) * kv_heads + kv_head
        if tl.atomic_add(arrived, 1, sem="acq_rel", scope="gpu") == parts - 1:
            tl.store(arrived, 0)
            for member in range(kv_head * group, (kv_head + 1) * group):
                _merge(
                    outputs + tile_start + member * HEAD,
                    part_outputs,
                    part_log_sums,
                    (tile - part + tl.arange(0, MAX_PARTS)) * heads + member,
                    tl.arange(0, MAX_PARTS) < parts,
                    HEAD,
                    WIDTH,
                )


@triton.jit
def _merge(
    output, part_outputs, part_log_sums, slots, used, HEAD: tl.constexpr, WIDTH: tl.constexpr
):
    """Average one head's parts, each weighted by its share of the softmax."""
    column = tl.arange(0, WIDTH)
    # These loads skip the L1 cache, which does not see what other multiprocessors wrote.
    log_sums = tl.load(part_log_sums + slots, mask=used, other=-1e30, cache_modifier=".cg")
    parts = tl.load(
        part_outputs + slots[:, None] * HEAD + column[None, :],
        mask=used[:, None] & (column < HEAD)[None, :],
        other=0.0,
        cache_modifier=".cg",
    )
    weights = tl.exp2(log_sums - tl.max(log_sums, 0))
    merged = tl.sum(parts * weights[:, None], 0) / tl.sum(weights, 0)
    tl.store(output + column, merged.to(output.dtype.element_ty), mask=column < HEAD)
