"""Tokens/s of the bare engine, with no service around it.

    python -m benchmarks.engine_speed --questions Q.jsonl --articles A.jsonl \
        --variants default sampled avx2 torch

Variants take turns within each round, so their ratios are measured side by side.
"""

import argparse
import json
import statistics
import time
import uuid
from contextlib import suppress
from pathlib import Path

import torch
from transformers import AutoTokenizer

from solq_cli.commands.bench.workloads import NAMES, load_workloads, warm_up_for
from solq_engine.backends.cpu.backend import instruction_sets
from solq_engine.engine import Engine
from solq_engine.errors import Unavailable
from solq_engine.protocol import NATIVE_PRECISIONS, Add, EngineConfig, Sampling

# Engine settings, then sampling fields.
VARIANTS = {
    "default": ({}, {}),
    "sampled": ({}, {"temperature": 0.7, "top_p": 0.9}),
    "speculation": ({"speculation": "auto"}, {}),
    "int4": ({"precision": "int4"}, {}),
    "torch": ({"kernels": "torch"}, {}),
}
with suppress(Unavailable):
    VARIANTS |= {row.name: ({"kernels": row.name}, {}) for row in instruction_sets()}


def encode(engine, texts):
    tokenizer = AutoTokenizer.from_pretrained(engine.checkpoint.folder)
    chats = [[{"role": "user", "content": text}] for text in texts]
    return tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]


def run(engine, prompts, max_tokens, **fields):
    """Seconds from the first submission to the last result, and the outputs."""
    salt = uuid.uuid4().hex  # no prefix from an earlier run
    adds = [
        Add(str(n), prompt, Sampling(max_tokens, seed=n, **fields), cache_salt=salt)
        for n, prompt in enumerate(prompts)
    ]
    began = time.perf_counter()
    outputs = engine.generate(adds)
    return time.perf_counter() - began, list(outputs.values())


def measure(engines, variants, workload, rounds):
    any_engine = engines[variants[0]]
    prompts = encode(any_engine, workload.texts)
    warm_up = encode(any_engine, warm_up_for(workload).texts)
    rates = {variant: [] for variant in variants}
    for _ in range(rounds):
        for variant in variants:
            engine, fields = engines[variant], VARIANTS[variant][1]
            # The setting is global, and each engine made its own choice.
            is_native = engine.ready.precision in NATIVE_PRECISIONS
            torch.set_num_threads(1 if is_native else engine.ready.threads)
            if not rates[variant]:
                run(engine, warm_up, 4, ignore_eos=True, **fields)
            seconds, outputs = run(engine, prompts, workload.max_tokens, ignore_eos=True, **fields)
            tokens = sum(len(output.token_ids) for output in outputs)
            tokens += sum(map(len, prompts)) if workload.counts_input else 0
            rates[variant].append(tokens / seconds)
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--articles", type=Path)
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["default"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    loaded, engines = {}, {}
    for variant in arguments.variants:
        settings = {"speculation": "off", "threads": arguments.threads, **VARIANTS[variant][0]}
        config = EngineConfig(arguments.model, **settings)
        if config not in loaded:
            began = time.perf_counter()
            loaded[config] = Engine(config)
            seconds = round(time.perf_counter() - began, 1)
            print(json.dumps({"variant": variant, "start_seconds": seconds}), flush=True)
        engines[variant] = loaded[config]

    workloads = load_workloads(arguments.questions, arguments.articles)
    for name in arguments.workloads:
        rates = measure(engines, arguments.variants, workloads[name], arguments.rounds)
        for variant, values in rates.items():
            ratios = [a / b for a, b in zip(values, rates[arguments.variants[0]], strict=True)]
            line = {
                "workload": name,
                "variant": variant,
                "tokens_per_second": round(statistics.median(values), 1),
                "range": [round(min(values)), round(max(values))],
                "ratio_to_first": round(statistics.median(ratios), 3),
            }
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
