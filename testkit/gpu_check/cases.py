"""Seeded cases on which every Triton kernel must agree with its torch twin."""

import math
import random

import torch

from solq_engine.backends.base import NO_TOKEN, Chunk, Draw, Penalties
from solq_engine.backends.cuda.fused import OPERATIONS, TritonAttention
from solq_engine.backends.torch import comparison
from solq_engine.backends.torch.comparison import Heads, Noise
from solq_engine.backends.torch.inputs import make_step_inputs
from solq_engine.protocol import Sampling

# A few times the rounding of each type. One wrong key among 300 costs about 0.05.
LIMITS = {torch.float16: 0.002, torch.bfloat16: 0.012}
HEAD_SIZES = (64, 96, 128, 256)
GROUPS = range(1, 9)
# Each is at or beside the edge of a block of 32 keys, a page of 64, or a part of 256.
EDGES = (1, 2, 31, 32, 33, 63, 64, 65, 127, 128, 129)
LONG_EDGES = (257, 320, 513)
MULTIPROCESSORS = 1  # More would only add empty tiles to these small cases.


def check_kernels(report, device):
    for check in (
        check_attention,
        check_long_decodes,
        check_large_cache,
        check_layers,
        check_products,
        check_sampler,
    ):
        with report.section(check.__name__):
            check(report, device)


def attention_cases(head_size):
    """For each group a mixed step and a decode step, of which one has a window."""
    generator = random.Random(head_size)
    for group in GROUPS:
        shape = Heads(group * (2 if group < 4 else 1), 2 if group < 4 else 1, head_size)
        windows = generator.sample([0, generator.choice([*EDGES, 300])], 2)
        # The prefill is one query longer than a tile, and the long decode is split over its keys.
        prefill = (generator.choice([0, *EDGES]), 64 // group + 1)
        short, long = (generator.choice(edges) - 1 for edges in (EDGES, LONG_EDGES))
        yield shape, generator.sample([prefill, (long, 1), (0, 2)], 3), windows[0]
        yield shape, [(short, 1), (long, 1)], windows[1]


def check_attention(report, device, head_sizes=HEAD_SIZES):
    for head_size in head_sizes:
        errors = {dtype: [] for dtype in LIMITS}
        for seed, (shape, spans, window) in enumerate(attention_cases(head_size)):
            dtype = list(LIMITS)[(seed // 2 + head_size // 64) % 2]
            attention, noise = TritonAttention(*shape, MULTIPROCESSORS), Noise(dtype, device, seed)
            error = comparison.attention_error(attention, shape, spans, window, noise, math.nan)
            if not error <= LIMITS[dtype]:
                report.check(False, f"attention, {shape}, {spans}, window {window}: {error:.2g}")
            errors[dtype].append(error)
        for dtype, found in errors.items():
            name = f"attention, head size {head_size}, {_name(dtype)}, {len(found)} cases"
            report.at_most(name, _worst(found), LIMITS[dtype])


def check_long_decodes(report, device):
    """A decode is split into the most parts. A GPU repeats it, to show any race between them."""
    shape, spans, repeats = Heads(2, 1, 64), [(8200, 1)], 1
    if device.type == "cuda":
        shape, spans, repeats = Heads(32, 8, 128), [(8200, 1), (40, 1), (3000, 1)], 30
    attention = TritonAttention(*shape, multiprocessors=132)
    errors = [
        comparison.attention_error(attention, shape, spans, 0, Noise(torch.float16, device, seed))
        for seed in range(repeats)
    ]
    report.at_most("attention, long decodes", _worst(errors), LIMITS[torch.float16])


@torch.inference_mode()
def check_large_cache(report, device):
    """Writes and reads a page that lies over 2**31 values into the cache."""
    shape, noise = Heads(2, 2, 64), Noise(torch.float16, device, 0)
    attention = TritonAttention(*shape, MULTIPROCESSORS)
    page_shape = (attention.page_size, shape.kv_heads, shape.size)
    page = 2**31 // math.prod(page_shape)
    # The values start one page after the keys, to halve the memory. A CPU commits only two pages.
    memory = torch.empty(page + 2, *page_shape, dtype=noise.dtype, device=device)
    cache = memory.as_strided((2, page + 1, *page_shape), (memory.stride(0), *memory.stride()))
    inputs = make_step_inputs([Chunk([0], 0, [page], 1)], attention, device)
    qkv = noise(1, shape.heads + 2 * shape.kv_heads, shape.size)
    queries = OPERATIONS.rotate_and_store(qkv, None, None, cache, inputs.slot_mapping.long())
    outputs = attention.plan(inputs)(queries, cache[0], cache[1], 0)
    values = qkv[:, -shape.kv_heads :]  # With one key, attention returns its value.
    right = torch.equal(outputs, values) and torch.equal(cache[1, page, :1], values)
    report.check(right, "a page beyond 2**31 values is written and read")


def check_layers(report, device):
    shapes = [Heads(15, 5, 64), Heads(4, 4, 96), Heads(32, 8, 128), Heads(8, 1, 256)]
    for dtype, limit in LIMITS.items():
        noise = Noise(dtype, device, 0)
        errors = {
            "add and norm": [comparison.norm_error(OPERATIONS, n, noise) for n in (960, 4096)],
            "RoPE and cache write": [comparison.rope_error(OPERATIONS, s, noise) for s in shapes],
            "activation": [comparison.gate_error(OPERATIONS, n, noise) for n in (1024, 2560)],
        }
        for name, found in errors.items():
            report.at_most(f"{name}, {_name(dtype)}", _worst(found), limit)


def check_products(report, device):
    """Each size of block, at and beside its edges. The most rows make more than one group."""
    cases = [
        (1, 33, 272),
        (16, 64, 512),
        (17, 70, 100),
        (64, 64, 128),
        (65, 130, 96),
        (1100, 129, 80),
    ]
    if device.type == "cuda":
        cases += [(count, 4096, 14336) for count in (1, 48, 256)]
    for dtype, limit in LIMITS.items():
        noise = Noise(dtype, device, 0)
        errors = [comparison.product_error(OPERATIONS, n, size, noise) for n, *size in cases]
        report.at_most(f"int8 product, {_name(dtype)}, {len(cases)} cases", _worst(errors), limit)


def random_draw(generator, vocab_size):
    choose = generator.choice
    sampling = Sampling(
        temperature=choose([0, 0.05, 0.7, 1, 1, 50]),
        top_p=choose([0, 0.3, 0.9, 0.9, 1]),
        top_k=choose([0, 0, 0, 1, 5, 300, 10**12]),
        min_p=choose([0, 0, 0, 0.01, 0.5, 1]),
        repetition_penalty=choose([1, 1, 0.5, 1.3]),
        presence_penalty=choose([0, 0, -1, 2]),
        frequency_penalty=choose([0, 0, 0.4]),
    )
    tokens = range(vocab_size)
    prompt = generator.sample(tokens, vocab_size // 4)
    allowed = sum(1 << token for token in generator.sample(tokens, choose([1, 3, 200])))
    return Draw(
        sampling,
        generator.getrandbits(24) / 2**24,
        choose([None, Penalties(sampling, prompt, generator.choices(tokens, k=200))]),
        choose([None, None, allowed.to_bytes(4 * -(-vocab_size // 32), "little")]),
    )


def check_sampler(report, device):
    generator = random.Random(0)
    # Logits rounded to bf16 have many ties. The larger vocabulary ends inside its third block.
    for vocab_size, dtype in ((420, torch.float32), (9001, torch.bfloat16)):
        draws = [random_draw(generator, vocab_size) for _ in range(24)]
        shared = next(draw.allowed for draw in draws if draw.allowed)
        draws[-3:] = [draw._replace(allowed=shared) for draw in draws[-3:]]
        logits = 3 * Noise(dtype, device, 0)(len(draws), vocab_size).float()
        wrong = [draw.sampling for draw in comparison.wrong_draws(OPERATIONS, logits, draws)]
        text = f"sampler, {len(draws)} draws from {vocab_size} tokens: {wrong or 'none'} wrong"
        report.check(not wrong, text)

    tied, size = Sampling(temperature=1, top_k=1, top_p=0.1), 4200
    draws = [Draw(tied, u) for u in (0, 0.5, 1 - 2**-24)] + [Draw(Sampling(), 0.9)]
    draws += [Draw(Sampling(temperature=1e-30), 0.9), Draw(tied, 0.5, allowed=bytes(528))]
    draws += [Draw(tied, 0.5), Draw(Sampling(), 0.5)]
    logits = torch.full((len(draws), size), -200.0, device=device)
    logits[:, [7, 4103, size - 1]] = 1
    logits[-2, 100], logits[-1, 100] = math.nan, math.inf
    expected = [7, 4103, size - 1, 7, 7, NO_TOKEN, NO_TOKEN, NO_TOKEN]
    tokens = OPERATIONS.choose_tokens(logits, draws).tolist()
    report.check(tokens == expected, f"sampler, with ties and with nothing to choose: {tokens}")


def _worst(errors):
    return float(torch.tensor(errors).max())  # Unlike Python's max, this keeps a NaN.


def _name(dtype):
    return str(dtype).removeprefix("torch.")
