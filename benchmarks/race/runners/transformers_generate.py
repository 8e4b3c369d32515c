"""transformers' `generate` on left-padded batches."""

import time

import torch
from transformers import AutoModelForCausalLM
from transformers.generation.streamers import BaseStreamer

from benchmarks.race.runners.pipe import Generate, Timing, serve, timing


class StepClock(BaseStreamer):
    """Notes when the prompt, and then each step's tokens, come by."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, value: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def load(model: str, threads: int, dtype: str, batch_size: int) -> Generate:
    torch.set_num_threads(threads)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=getattr(torch, dtype))
    network.generation_config.eos_token_id = None

    def generate_batch(prompts: list[list[int]], max_tokens: int, start: float) -> list[Timing]:
        width = max(map(len, prompts))
        ids = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in prompts])
        mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts])
        clock = StepClock()
        with torch.inference_mode():
            output = network.generate(
                ids, attention_mask=mask, max_new_tokens=max_tokens, do_sample=False, streamer=clock
            )
        first, last = clock.times[1] - start, clock.times[-1] - start
        return [timing(prompt, output.shape[1] - width, first, last) for prompt in prompts]

    def generate(prompts: list[list[int]], max_tokens: int) -> list[Timing]:
        start = time.perf_counter()
        # Neighbours in length waste the least on padding.
        ordered = sorted(prompts, key=len)
        batches = [ordered[at : at + batch_size] for at in range(0, len(ordered), batch_size)]
        return [each for batch in batches for each in generate_batch(batch, max_tokens, start)]

    return generate


if __name__ == "__main__":
    serve(load)
