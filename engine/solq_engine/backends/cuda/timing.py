"""Times an attention kernel at warm-up, so that the faster of two can be used."""

from functools import partial
from itertools import count, islice

import torch

from solq_engine.backends.base import Chunk
from solq_engine.backends.cuda import gpu
from solq_engine.backends.torch.attention import Attention
from solq_engine.backends.torch.inputs import make_step_inputs
from solq_engine.models.architecture import Architecture

# Each step has this many chunks, queries a chunk and keys a chunk: one long decode, a batch of
# decodes, and a prefill.
STEPS = [(1, 1, 4096), (32, 1, 1024), (1, 512, 1024)]
ROUNDS = 5


def attention_seconds(
    attention: Attention,
    shape: Architecture,
    dtype: torch.dtype,
    device: torch.device,
    context: int,
) -> float:
    """All layers' attention in those steps, in graphs for the whole context, as the engine has."""

    def run(chunks: int, queries: int, keys: int) -> float:
        keys, queries = min(keys, context), min(queries, context)
        pages, free = -(-keys // attention.page_size), count()
        batch = [
            Chunk([0] * queries, keys - queries, list(islice(free, pages)), 1)
            for _ in range(chunks)
        ]
        inputs = make_step_inputs(batch, attention, device, context if queries == 1 else None)
        noise = partial(torch.randn, dtype=dtype, device=device)
        rows = noise(chunks * queries, shape.heads, shape.head_size)
        cache = noise(2, chunks * pages, attention.page_size, shape.kv_heads, shape.head_size)

        def step() -> None:
            attend = attention.plan(inputs)
            for window in shape.windows:
                attend(rows, cache[0], cache[1], window)

        [replay] = gpu.capture([step])
        return min(gpu.seconds(replay) for _ in range(ROUNDS))

    return sum(run(*step) for step in STEPS)
