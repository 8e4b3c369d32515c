"""How far int8 or int4 is from fp32: mean KL of the next token, at every position of articles.

python -m benchmarks.engine_quality --model MODEL --articles A.jsonl --precision int8 int4

The reference is transformers. It is widened to fp32 a layer at a time and is dropped before the
engine starts, so a model needs little more memory than its files take.
"""

import argparse
import gc
import json
import math
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from solq_cli.commands.bench.synthetic_prompts import made_up_articles
from solq_cli.commands.bench.workloads import read_texts
from solq_engine import machine
from solq_engine.backends.self_check import mean_kl, stepwise_logits
from solq_engine.engine import Engine
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.protocol import NATIVE_PRECISIONS, EngineConfig

MAX_TOKENS = 2048


def widen_while_running(layer):
    stored = [(parameter, parameter.data) for parameter in layer.parameters()]

    def widen(*_):
        for parameter, values in stored:
            parameter.data = values.float()

    def restore(*_):
        for parameter, values in stored:
            parameter.data = values

    layer.register_forward_pre_hook(widen)
    layer.register_forward_hook(restore)


def reference(folder, texts):
    """Each text's last hidden states, and the head. Logits would take too much memory to keep."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="auto")
    decoder = model.get_decoder()
    for module in (decoder.embed_tokens, decoder.norm, model.lm_head):
        module.float()
    for layer in decoder.layers:
        widen_while_running(layer)
    outputs = (decoder(torch.tensor([tokens]), use_cache=False) for tokens in texts)
    return [output.last_hidden_state[0] for output in outputs], model.lm_head


def compare(model, precision, texts, hidden_states, head):
    engine = Engine(EngineConfig(model, "cpu", precision))
    torch.set_num_threads(engine.ready.threads)
    total, divergences, agreed = 0, [], 0
    for tokens, hidden in zip(texts, hidden_states, strict=True):
        expected = head(hidden) * engine.checkpoint.architecture.logit_scale
        actual = stepwise_logits(engine.backend, tokens)
        divergences.append((mean_kl(expected, actual), len(tokens)))
        agreed += int((expected.argmax(dim=1) == actual.argmax(dim=1)).sum())
        total += len(tokens)
    return {
        "path": engine.ready.attention,
        "precision": precision,
        "articles": len(texts),
        "tokens": total,
        "mean_kl": round(sum(kl * length for kl, length in divergences) / total, 5),
        "worst_article": round(max(divergences)[0], 5),
        "same_top_token": round(agreed / total, 4),
    }


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--articles", type=Path)
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--precision", nargs="+", choices=NATIVE_PRECISIONS, default=["int8"])
    parser.add_argument(
        "--max-kl", nargs="+", type=float, help="fail above this mean; one for each precision"
    )
    arguments = parser.parse_args()
    limits = arguments.max_kl or [math.inf] * len(arguments.precision)
    if len(limits) != len(arguments.precision):
        parser.error("--max-kl needs one limit for each precision")
    path, count = arguments.articles, arguments.count
    articles = read_texts(path, count) if path else made_up_articles(count)

    checkpoint = Checkpoint(arguments.model)
    texts = [checkpoint.vocabulary.encode(article)[:MAX_TOKENS] for article in articles]
    torch.set_num_threads(machine.usable_cores())
    hidden_states, head = reference(checkpoint.folder, texts)

    failures = []
    for precision, limit in zip(arguments.precision, limits, strict=True):
        gc.collect()
        result = compare(arguments.model, precision, texts, hidden_states, head)
        print(json.dumps(result), flush=True)
        if not result["mean_kl"] <= limit:
            failures.append(f"The mean KL of {precision} is above {limit}.")
    if failures:
        sys.exit(" ".join(failures))


if __name__ == "__main__":
    main()
