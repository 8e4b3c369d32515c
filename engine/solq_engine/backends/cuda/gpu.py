"""All that the fast paths ask of the GPU itself. A check without one replaces these functions."""

import gc
import time
from collections.abc import Callable
from functools import cache

import torch

Replay = Callable[[], object]


def capability(device: torch.device) -> tuple[int, int]:
    return torch.cuda.get_device_capability(device)


def multiprocessors(device: torch.device) -> int:
    count: int = torch.cuda.get_device_properties(device).multi_processor_count
    return count


def capture(steps: list[Replay]) -> list[Replay]:
    """Record each step as a CUDA graph. Its replay does the same work on the same memory."""
    gc.collect()  # Freeing an old graph in the middle of a capture would spoil the capture.
    torch.cuda.synchronize()
    pool = torch.cuda.graph_pool_handle()  # Graphs never run at once, so they share their memory.
    stream = _capture_stream(torch.cuda.current_device())
    replays: list[Replay] = []
    # This outer block restores the current stream after a failed capture, which torch does not.
    with torch.cuda.stream(stream):
        for step in steps:
            step()  # Triton compiles and cuBLAS allocates on first use, and a graph allows neither.
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, stream=stream):
                step()
            replays.append(graph.replay)
    return replays


def seconds(action: Replay) -> float:
    """How long the action takes, with all that it starts on the GPU."""
    torch.cuda.synchronize()
    began = time.perf_counter()
    action()
    torch.cuda.synchronize()
    return time.perf_counter() - began


@cache
def _capture_stream(device_index: int) -> torch.cuda.Stream:
    """Always the same one, because cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device_index)
