"""solq's engine with no service around it: no HTTP, queue, database or pipe."""

import itertools
import time

from benchmarks.race.runners.pipe import Generate, Timing, serve, timing
from solq_engine.engine import Engine
from solq_engine.protocol import Add, EngineConfig, Sampling


def load(model: str, threads: int) -> Generate:
    engine = Engine(EngineConfig(model, threads=threads, speculation="off"))
    request_ids = map(str, itertools.count())

    def generate(prompts: list[list[int]], max_tokens: int) -> list[Timing]:
        requests = {next(request_ids): prompt for prompt in prompts}
        token_times: dict[str, list[float]] = {name: [] for name in requests}
        sampling = Sampling(max_tokens=max_tokens, ignore_eos=True)
        salt = next(request_ids)  # so that no prefix is reused from an earlier run
        start = time.perf_counter()
        for name, prompt in requests.items():
            engine.add(Add(name, prompt, sampling, cache_salt=salt))
        while engine.busy:
            engine.step()
            if engine.urgent:  # only first and last tokens need their time
                now = time.perf_counter() - start
                for output in engine.take_progress().outputs:
                    if output.error:
                        raise RuntimeError(output.error[1])
                    token_times[output.id] += [now] * len(output.token_ids)
        return [
            timing(requests[name], len(times), times[0], times[-1])
            for name, times in token_times.items()
        ]

    return generate


if __name__ == "__main__":
    serve(load)
