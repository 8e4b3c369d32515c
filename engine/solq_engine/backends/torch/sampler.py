"""Sampling in torch, on the logits' device. The native and Triton samplers follow it.

Order: grammar, penalties, temperature, min-p, top-k, top-p. Tokens tied with the last one kept are
kept too. The draw walks the kept tokens in vocabulary order, so it needs no sorting.
"""

from itertools import islice

import numpy as np
import torch
from torch import Tensor

from solq_engine.backends.base import NO_TOKEN, Draw
from solq_engine.backends.torch.inputs import upload
from solq_engine.protocol import Sampling

GREEDY_BELOW = 1e-5  # a temperature this low is greedy; dividing by it could overflow
FIRST_CANDIDATES = 256


def choose_tokens(logits: Tensor, draws: list[Draw]) -> Tensor:
    constrain(logits, draws)
    best, tokens = logits.max(dim=-1)
    rows = [row for row, draw in enumerate(draws) if draw.sampling.temperature >= GREEDY_BELOW]
    if rows:
        index = upload(rows, torch.int64, logits.device)
        tokens[index] = _draw((logits - best[:, None])[index], [draws[row] for row in rows])
    return tokens.masked_fill(~best.isfinite(), NO_TOKEN)


def constrain(logits: Tensor, draws: list[Draw]) -> None:
    """Apply penalties and grammar masks in place."""
    for row, draw in enumerate(draws):
        if draw.output_counts is not None:
            _penalize(logits[row], draw)
        if draw.allowed is not None:
            packed = np.frombuffer(draw.allowed, np.uint8)
            banned = np.unpackbits(~packed, count=logits.shape[1], bitorder="little")
            logits[row].masked_fill_(upload(banned, torch.bool, logits.device), -torch.inf)


def top_logprobs(rows: list[tuple[Tensor, int, int]]) -> list[list[tuple[int, float]]]:
    """Each row has log probabilities, the chosen token, and a number of alternatives.

    Return for each the chosen token and then the likeliest ones, with their log probabilities. They
    are fetched together, so that a step waits for the device once more, and not once for each row.
    """
    found = []
    for logprobs, token, count in rows:
        values, tokens = logprobs.topk(min(count, len(logprobs)))
        found += [logprobs[token : token + 1], values, tokens.float()]
    numbers = iter(torch.cat(found).tolist() if found else ())
    reports = []
    for logprobs, token, count in rows:
        chosen, *likeliest = islice(numbers, 1 + min(count, len(logprobs)))
        alternatives = map(int, islice(numbers, len(likeliest)))
        reports.append([(token, chosen), *zip(alternatives, likeliest, strict=True)])
    return reports


def _penalize(logits: Tensor, draw: Draw) -> None:
    sampling, device = draw.sampling, logits.device
    counts: dict[int, int] = draw.output_counts or {}
    if sampling.repetition_penalty != 1:
        seen = upload(list(draw.prompt_tokens.union(counts)), torch.int64, device)
        values, penalty = logits[seen], sampling.repetition_penalty
        # An extreme penalty must not turn a finite logit into an infinite one.
        penalized = torch.where(values > 0, values / penalty, values * penalty).clamp(-1e30, 1e30)
        logits[seen] = torch.where(values == 0, values, penalized)
    if counts and (sampling.presence_penalty or sampling.frequency_penalty):
        cost = [sampling.presence_penalty + sampling.frequency_penalty * n for n in counts.values()]
        logits[upload(list(counts), torch.int64, device)] -= upload(cost, torch.float32, device)


def _draw(below_best: Tensor, draws: list[Draw]) -> Tensor:
    settings = [(d.sampling.temperature, d.sampling.min_p, d.uniform) for d in draws]
    temperature, min_p, uniform = upload(settings, torch.float32, below_best.device).T[..., None]
    weights = (below_best / temperature).exp().nan_to_num(0.0)
    weights = weights * (weights >= min_p)
    if any(draw.sampling.top_k or draw.sampling.top_p < 1 for draw in draws):
        weights = weights * (weights >= _lightest_kept(weights, [d.sampling for d in draws]))
    running = weights.cumsum(dim=-1, dtype=torch.float64)
    reached: Tensor = (running > uniform * running[:, -1:]) & (weights > 0)
    return reached.byte().argmax(dim=-1)


def _lightest_kept(weights: Tensor, samplings: list[Sampling]) -> Tensor:
    vocab_size, device = weights.shape[1], weights.device
    limits = [s.top_k if s.top_k < vocab_size else 0 for s in samplings]
    top_k = upload(limits, torch.int64, device)[:, None]
    top_p = upload([s.top_p for s in samplings], torch.float32, device)[:, None]
    # A CPU looks at a few candidates, and widens if need be. A GPU would wait to learn that,
    # so it takes them all. Only a GPU that cannot run the Triton sampler comes here.
    width = max(FIRST_CANDIDATES, *limits) if device.type == "cpu" else vocab_size
    while True:
        top = weights.topk(min(width, vocab_size)).values
        floor = top.gather(1, (top_k - 1).clamp(min=0)) * (top_k > 0)
        wanted = top_p * (weights * (weights >= floor)).sum(dim=-1, keepdim=True)
        running = top.cumsum(dim=-1)
        if width >= vocab_size or bool(((running[:, -1:] >= wanted) | (top_p >= 1)).all()):
            last = (running < wanted).sum(dim=-1, keepdim=True).clamp(max=top.shape[1] - 1)
            return torch.maximum(floor, top.gather(1, last) * (top_p < 1))
        width *= 8
