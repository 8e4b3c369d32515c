"""Chooses every row's token in one launch. `torch/sampler.py` is its twin, and has the definition.

Top-k and top-p each keep the weights above a threshold. The kernel finds that threshold by
searching the range of the weights, which takes a few passes over the row and no sort.
"""

from array import array

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray
from torch import Tensor

from solq_engine.backends.base import NO_TOKEN, Draw
from solq_engine.backends.torch.inputs import upload
from solq_engine.backends.torch.sampler import GREEDY_BELOW

BLOCK = 4096
WARPS = 16
# A row's header holds six floats (temperature, min-p, top-k, top-p, the uniform number and the
# repetition penalty), and three integers: where its mask starts or 0, where its penalized tokens
# start, and how many those are. The cost of each penalized token follows the tokens.
FLOATS, HEADER = 6, 9


def choose_tokens(logits: Tensor, draws: list[Draw]) -> Tensor:
    rows, vocab_size = logits.shape
    tokens = logits.new_empty(rows, dtype=torch.int32)
    sample[(rows,)](
        logits,
        upload(_pack(draws, vocab_size), torch.int32, logits.device),
        tokens,
        vocab_size,
        HEADER=HEADER,
        NO_TOKEN=NO_TOKEN,
        BLOCK=BLOCK,
        BLOCKS=max(128, triton.next_power_of_2(triton.cdiv(vocab_size, BLOCK))),
        num_warps=WARPS,
    )
    return tokens


def _pack(draws: list[Draw], vocab_size: int) -> NDArray[np.int32]:
    """The headers, and then the masks and penalties, as one copy to the device."""
    headers = np.zeros((len(draws), HEADER), np.int32)
    headers[:, :FLOATS].view(np.float32)[:] = [
        (
            draw.sampling.temperature if draw.sampling.temperature >= GREEDY_BELOW else 0,
            draw.sampling.min_p,
            draw.sampling.top_k if draw.sampling.top_k < vocab_size else 0,
            draw.sampling.top_p,
            draw.uniform,
            min(max(draw.sampling.repetition_penalty, 1e-37), 1e37),
        )
        for draw in draws
    ]
    pieces: list[bytes | array[int] | array[float]] = []
    places, end, mask_bytes = [], headers.size, 4 * -(-vocab_size // 32)
    mask_starts = {id(None): 0}  # Rows may share a mask.
    for _, _, penalties, allowed in draws:
        count = 0
        if allowed is not None and id(allowed) not in mask_starts:
            pieces.append(allowed[:mask_bytes].ljust(mask_bytes, b"\0"))
            mask_starts[id(allowed)], end = end, end + mask_bytes // 4
        if penalties:
            pieces += penalties.tokens, penalties.costs
            count = len(penalties.tokens)
        places.append((mask_starts[id(allowed)], end, count))
        end += 2 * count
    headers[:, FLOATS:] = places
    return np.frombuffer(bytearray().join([headers.data, *pieces]), np.int32)


@triton.jit
def sample(
    logits,  # (rows, size), which the kernel overwrites.
    settings,
    tokens,
    size,
    HEADER: tl.constexpr,
    NO_TOKEN: tl.constexpr,
    BLOCK: tl.constexpr,
    BLOCKS: tl.constexpr,  # At least as many as a row has.
):
    row = logits + tl.program_id(0).to(tl.int64) * size
    header = settings + tl.program_id(0) * HEADER
    temperature = _load_float(header)
    min_p = _load_float(header + 1)
    top_k = _load_float(header + 2)
    top_p = _load_float(header + 3)
    uniform = _load_float(header + 4)
    mask_start = tl.load(header + 6)

    _penalize(row, settings + tl.load(header + 7), tl.load(header + 8), _load_float(header + 5))
    if mask_start != 0:
        _ban(row, settings + mask_start, size, BLOCK)
    best, token = _find_best(row, size, BLOCK)
    if tl.abs(best) == float("inf"):
        token = tl.full((), NO_TOKEN, tl.int32)
    elif temperature > 0:
        floor = _weigh(row, size, best, temperature, min_p, BLOCK)
        if top_k > 0:
            floor = _find_threshold(row, size, floor, top_k, True, BLOCK)
        if top_p < 1:
            wanted = top_p * tl.sum(_sum_blocks(row, size, floor, BLOCK, BLOCKS), 0)
            floor = _find_threshold(row, size, floor, wanted, False, BLOCK)
        sums = _sum_blocks(row, size, floor, BLOCK, BLOCKS)
        block, rest = _walk(sums, uniform * tl.sum(sums, 0), BLOCKS)
        token, _ = _walk(_load_kept(row, size, block * BLOCK, floor, BLOCK), rest, BLOCK)
        token += block * BLOCK
    tl.store(tokens + tl.program_id(0), token)


@triton.jit
def _load_float(pointer):
    return tl.load(pointer).to(tl.float32, bitcast=True)


@triton.jit
def _penalize(row, seen, count, penalty):
    # The block is as large as the largest program, so no two threads change the same logit.
    for start in range(0, count, 1024):
        entry = start + tl.arange(0, 1024)
        inside = entry < count
        at = row + tl.load(seen + entry, mask=inside, other=0)
        cost = tl.load(seen + count + entry, mask=inside, other=0).to(tl.float32, bitcast=True)
        values = tl.load(at, mask=inside, other=0.0)
        scaled = tl.where(values > 0, values / penalty, values * penalty)
        # An extreme penalty must not turn a finite logit into an infinite one. NaN stays NaN.
        scaled = tl.where(scaled > 1e30, 1e30, tl.where(scaled < -1e30, -1e30, scaled))
        tl.store(at, tl.where(penalty == 1, values, scaled) - cost, mask=inside)
    tl.debug_barrier()  # In the next pass, other threads read what these wrote.


@triton.jit
def _ban(row, words, size, BLOCK: tl.constexpr):
    for start in range(0, size, BLOCK):
        token = start + tl.arange(0, BLOCK)
        word = tl.load(words + (token >> 5), mask=token < size, other=-1)
        tl.store(row + token, float("-inf"), mask=((word >> (token & 31)) & 1) == 0)
    tl.debug_barrier()


@triton.jit
def _find_best(row, size, BLOCK: tl.constexpr):
    """The largest logit and its first token. NaN counts as infinity."""
    bests = tl.full((BLOCK,), float("-inf"), tl.float32)
    holders = tl.full((BLOCK,), 0, tl.int32)
    for start in tl.range(0, size, BLOCK, num_stages=3):
        token = start + tl.arange(0, BLOCK)
        values = tl.load(row + token, mask=token < size, other=float("-inf"))
        values = tl.where(values == values, values, float("inf"))
        holders = tl.where(values > bests, token, holders)
        bests = tl.maximum(bests, values)
    best = tl.max(bests, 0)
    return best, tl.min(tl.where(bests == best, holders, size), 0)


@triton.jit
def _weigh(row, size, best, temperature, min_p, BLOCK: tl.constexpr):
    """Replace the logits by weights, of which the largest is 1. Return the lightest one kept."""
    lightest = tl.full((BLOCK,), 1.0, tl.float32)
    for start in tl.range(0, size, BLOCK, num_stages=3):
        token = start + tl.arange(0, BLOCK)
        values = tl.load(row + token, mask=token < size, other=float("-inf"))
        weights = tl.exp((values - best) / temperature)
        tl.store(row + token, weights, mask=token < size)
        # Subnormal weights are dropped, so that the search need not rely on how they compare.
        kept = weights >= tl.maximum(min_p, 1e-37)
        lightest = tl.minimum(lightest, tl.where(kept, weights, 1.0))
    tl.debug_barrier()
    return tl.min(lightest, 0)


@triton.jit
def _find_threshold(row, size, low, wanted, COUNTS: tl.constexpr, BLOCK: tl.constexpr):
    """The largest weight from `low` up such that those as large have the `wanted` sum or count.

    Positive floats are ordered as their bits are. Each pass tries two pivots that cut the range of
    bits in three, and then narrows the range to weights that really occur. That ends the search
    within 20 passes, and much sooner for logits that were rounded to 16 bits.
    """
    high = tl.full((), 1.0, tl.float32)
    while low < high:
        low_bits = low.to(tl.int32, bitcast=True)
        span = high.to(tl.int32, bitcast=True) - low_bits
        lower = (low_bits + 1 + span // 3).to(tl.float32, bitcast=True)
        upper = (low_bits + span - span // 3).to(tl.float32, bitcast=True)
        lower_sum = tl.full((BLOCK,), 0.0, tl.float32)
        upper_sum = tl.full((BLOCK,), 0.0, tl.float32)
        under_lower = tl.full((BLOCK,), 0.0, tl.float32)
        under_upper = tl.full((BLOCK,), 0.0, tl.float32)
        from_lower = tl.full((BLOCK,), 1.0, tl.float32)
        from_upper = tl.full((BLOCK,), 1.0, tl.float32)
        for start in tl.range(0, size, BLOCK, num_stages=3):
            token = start + tl.arange(0, BLOCK)
            weights = tl.load(row + token, mask=token < size, other=0.0)
            amounts = tl.full((BLOCK,), 1.0, tl.float32) if COUNTS else weights
            lower_sum, under_lower, from_lower = _tally(
                weights, amounts, lower, lower_sum, under_lower, from_lower
            )
            upper_sum, under_upper, from_upper = _tally(
                weights, amounts, upper, upper_sum, under_upper, from_upper
            )
        if tl.sum(upper_sum, 0) >= wanted:
            low = tl.min(from_upper, 0)
        elif tl.sum(lower_sum, 0) >= wanted:
            low = tl.min(from_lower, 0)
            high = tl.max(under_upper, 0)
        else:
            high = tl.max(under_lower, 0)
    return low


@triton.jit
def _tally(weights, amounts, pivot, total, nearest_under, nearest_from):
    reaches = weights >= pivot
    return (
        tl.where(reaches, total + amounts, total),
        tl.where(reaches, nearest_under, tl.maximum(nearest_under, weights)),
        tl.where(reaches, tl.minimum(nearest_from, weights), nearest_from),
    )


@triton.jit
def _load_kept(row, size, start, floor, BLOCK: tl.constexpr):
    token = start + tl.arange(0, BLOCK)
    weights = tl.load(row + token, mask=token < size, other=0.0)
    return tl.where(weights >= floor, weights, 0.0)


@triton.jit
def _sum_blocks(row, size, floor, BLOCK: tl.constexpr, BLOCKS: tl.constexpr):
    sums = tl.full((BLOCKS,), 0.0, tl.float32)
    for start in tl.range(0, size, BLOCK, num_stages=3):
        total = tl.sum(_load_kept(row, size, start, floor, BLOCK), 0)
        sums = tl.where(tl.arange(0, BLOCKS) == start // BLOCK, total, sums)
    return sums


@triton.jit
def _walk(weights, target, COUNT: tl.constexpr):
    """The first index at which the running sum passes `target`, and what was left of it there."""
    index = tl.arange(0, COUNT)
    # Rounding may leave the whole sum short of the target. The last weight is then the one.
    last = tl.max(tl.where(weights > 0, index, 0), 0)
    chosen = tl.min(tl.where((tl.cumsum(weights, 0) > target) & (weights > 0), index, last), 0)
    return chosen, target - tl.sum(tl.where(index < chosen, weights, 0.0), 0)
