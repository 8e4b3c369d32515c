"""A runner's side of the pipe: a JSON line in per workload, a JSON line of timings out.

Runners may live in the peers' environment, so they import nothing of solq's through this file.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

Timing = dict[str, float]
Generate = Callable[[list[list[int]], int], list[Timing]]


def timing(prompt: list[int], output_tokens: int, first_token: float, finished: float) -> Timing:
    return {
        "prompt_tokens": len(prompt),
        "output_tokens": output_tokens,
        "first_token": first_token,
        "finished": finished,
    }


def serve(load: Callable[..., Generate]) -> None:
    # Native libraries print to stdout; send that to the log, and keep the real one for answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    settings: dict[str, Any] = json.loads(sys.argv[1])
    generate = load(**settings)
    for line in sys.stdin:
        request = json.loads(line)
        timings = generate(request["prompts"], request["max_tokens"])
        print(json.dumps(timings), file=answers, flush=True)
