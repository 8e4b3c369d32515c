"""How far int8 is from fp32: mean KL of the next-token distribution, at every position of articles.

python -m benchmarks.engine_quality --model MODEL --articles A.jsonl --count 40
"""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from solq_cli.commands.bench.synthetic_prompts import made_up_articles
from solq_cli.commands.bench.workloads import read_texts
from solq_engine.backends.self_check import mean_kl, stepwise_logits
from solq_engine.engine import Engine
from solq_engine.protocol import EngineConfig

MAX_TOKENS = 2048


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--articles", type=Path)
    parser.add_argument("--count", type=int, default=8)
    arguments = parser.parse_args()
    path, count = arguments.articles, arguments.count
    articles = read_texts(path, count) if path else made_up_articles(count)

    engine = Engine(EngineConfig(arguments.model, "cpu", "int8"))
    torch.set_num_threads(engine.ready.threads)
    oracle = AutoModelForCausalLM.from_pretrained(engine.checkpoint.folder, dtype=torch.float32)
    total, divergences, agreed = 0, [], 0
    for article in articles:
        tokens = engine.checkpoint.vocabulary.encode(article)[:MAX_TOKENS]
        expected = oracle(torch.tensor([tokens])).logits[0]
        actual = stepwise_logits(engine.backend, tokens)
        divergences.append((mean_kl(expected, actual), len(tokens)))
        agreed += int((expected.argmax(dim=1) == actual.argmax(dim=1)).sum())
        total += len(tokens)
    result = {
        "articles": len(articles),
        "tokens": total,
        "mean_kl": round(sum(kl * length for kl, length in divergences) / total, 5),
        "worst_article": round(max(divergences)[0], 5),
        "same_top_token": round(agreed / total, 4),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
