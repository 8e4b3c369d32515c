"""OpenVINO GenAI's continuous batching."""

import itertools
import time
from typing import Any

import numpy as np
import openvino
import openvino_genai

from benchmarks.race.runners.pipe import Generate, Timing, serve, timing


def load(
    model: str, threads: int, scheduler: dict[str, Any], properties: dict[str, Any]
) -> Generate:
    scheduler_config = openvino_genai.SchedulerConfig()
    scheduler_config.enable_prefix_caching = False
    for name, value in scheduler.items():
        setattr(scheduler_config, name, value)
    pipeline = openvino_genai.ContinuousBatchingPipeline(
        model, scheduler_config, "CPU", {"INFERENCE_NUM_THREADS": threads, **properties}
    )
    request_ids = itertools.count()

    def generate(prompts: list[list[int]], max_tokens: int) -> list[Timing]:
        config = openvino_genai.GenerationConfig(max_new_tokens=max_tokens, ignore_eos=True)
        start = time.perf_counter()
        handles = [
            pipeline.add_request(
                next(request_ids), openvino.Tensor(np.array([prompt], dtype=np.int64)), config
            )
            for prompt in prompts
        ]
        token_times: list[list[float]] = [[] for _ in prompts]
        while pipeline.has_non_finished_requests():
            pipeline.step()
            now = time.perf_counter() - start
            for handle, times in zip(handles, token_times, strict=True):
                while handle.can_read():
                    for output in handle.read().values():
                        times += [now] * len(output.generated_ids)
        return [
            timing(prompt, len(times), times[0], times[-1])
            for prompt, times in zip(prompts, token_times, strict=True)
        ]

    return generate


if __name__ == "__main__":
    serve(load)
