"""Replays decode steps as CUDA graphs, since launching their kernels one by one takes longer."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from solq_engine.backends.base import Chunk
from solq_engine.backends.torch.attention import Attention
from solq_engine.backends.torch.backend import TorchBackend
from solq_engine.backends.torch.inputs import StepInputs, make_step_inputs
from solq_engine.backends.torch.model import Model

Replay = Callable[[], object]
# Records what each step does, and returns functions that do the same to the same memory.
Capture = Callable[[list[Replay]], list[Replay]]
LARGEST_BUCKET = 256


def bucket_sizes(max_batch: int) -> list[int]:
    largest = min(max_batch, LARGEST_BUCKET)
    return sorted(
        {size for size in (1, 2, 4, 8, *range(16, largest, 16), largest) if size <= largest}
    )


def cuda_capture(steps: list[Replay]) -> list[Replay]:
    pool = torch.cuda.graph_pool_handle()  # graphs never run at once, so they share their memory
    replays: list[Replay] = []
    for step in steps:
        step()  # libraries set themselves up on first use, which a graph cannot record
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            step()
        replays.append(graph.replay)
    return replays


class GraphBackend(TorchBackend):
    def __init__(
        self, model: Model, attention: Attention, max_batch: int, context: int, capture: Capture
    ) -> None:
        super().__init__(model, attention)
        self.attention = f"{attention.name}+graphs"
        self._sizes = bucket_sizes(max_batch)
        self._context = context
        self._capture = capture
        self._graphs: dict[int, tuple[StepInputs, Replay]] = {}
        self._filler = Chunk([0], 0, [0], 1)
        size = (self._sizes[-1], model.architecture.vocab_size)
        self._logits = torch.zeros(size, device=model.device)

    def allocate_cache(self, pages: int) -> None:
        """A graph holds the cache's address, so all are captured anew."""
        self._graphs = {}
        # The rows that fill a bucket write to a page of their own.
        super().allocate_cache(pages + 1)
        self._filler = Chunk([0], 0, [pages], 1)
        # Largest first, so that the others fit in its memory.
        batches = [self._fill([], size) for size in reversed(self._sizes)]
        replays = self._capture([partial(self._step, inputs) for inputs in batches])
        self._graphs = {
            len(b.chunks): (b, replay) for b, replay in zip(batches, replays, strict=True)
        }

    def forward(self, chunks: list[Chunk]) -> Tensor:
        decoding = all(len(chunk.tokens) == chunk.logit_rows == 1 for chunk in chunks)
        if not decoding or len(chunks) > self._sizes[-1]:
            return super().forward(chunks)
        size = self._sizes[bisect_left(self._sizes, len(chunks))]
        inputs, replay = self._graphs[size]
        inputs.buffer.copy_(self._fill(chunks, size).buffer)
        replay()
        return self._logits[: len(chunks)]

    def _step(self, inputs: StepInputs) -> None:
        self._logits[: len(inputs.chunks)].copy_(self.run(inputs))

    def _fill(self, chunks: list[Chunk], size: int) -> StepInputs:
        filled = chunks + [self._filler] * (size - len(chunks))
        return make_step_inputs(filled, self.page_size, self.model.device, self._context)
