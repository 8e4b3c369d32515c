"""Speculation's gain on decoding one summary at a time, each to its natural end.

python -m benchmarks.engine_speculation --model MODEL --articles A.jsonl --count 10
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

from benchmarks.engine_speed import encode
from solq_cli.commands.bench.synthetic_prompts import made_up_articles
from solq_cli.commands.bench.workloads import read_texts
from solq_engine.engine import Engine
from solq_engine.protocol import Add, EngineConfig, Sampling

INSTRUCTION = "Summarize the text above in a few sentences."


def decode(engine, prompt, sampling, speculate):
    """The output after its first token, and the seconds and steps that it took."""
    engine.speculate = speculate
    engine.add(Add("summary", prompt, sampling))
    while not engine.take_progress().outputs:
        engine.step()
    began = time.perf_counter()
    while engine.busy:
        engine.step()
    seconds, progress = time.perf_counter() - began, engine.take_progress()
    return progress.outputs, seconds, progress.steps


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--articles", type=Path)
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--temperature", type=float, default=0.0)
    arguments = parser.parse_args()
    path, count = arguments.articles, arguments.count
    articles = read_texts(path, count) if path else made_up_articles(count)

    engine = Engine(EngineConfig(arguments.model, "cpu", "int8"))
    sampling = Sampling(256, arguments.temperature, top_p=0.9)
    gains, tokens, steps = [], 0, 0
    for n, prompt in enumerate(encode(engine, [f"{text}\n\n{INSTRUCTION}" for text in articles])):
        runs = {on: decode(engine, prompt, sampling, on) for on in (n % 2 == 0, n % 2 == 1)}
        plain, speculated = runs[False], runs[True]
        if [o.token_ids for o in plain[0]] != [o.token_ids for o in speculated[0]]:
            sys.exit("Speculation changed the output.")
        # An answer that runs into the limit is often a loop, which would flatter speculation.
        if plain[0] and plain[0][0].finish_reason == "stop":
            gains.append(plain[1] / speculated[1])
            tokens, steps = tokens + plain[2], steps + speculated[2]
    if not gains:
        sys.exit("No summary ended by itself.")
    result = {
        "summaries": len(gains),
        "median_gain": round(statistics.median(gains), 2),
        "range": [round(min(gains), 2), round(max(gains), 2)],
        "tokens_per_step": round(tokens / steps, 2),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
