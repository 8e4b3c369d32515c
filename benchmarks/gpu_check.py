"""Checks the engine on a GPU, and races it against transformers and the bandwidth limit.

    PYTHONPATH=engine python -m benchmarks.gpu_check --shapes 1b 8b

The weights are seeded and random, so it needs no network, and nothing but torch and transformers.
8b needs 16 GB of disk and 24 GB of GPU memory. Exits with 1 if the logits disagree.
"""

import argparse
import gc
import json
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig

from solq_engine.backends import self_check
from solq_engine.engine import Engine
from solq_engine.protocol import Add, EngineConfig, Sampling

# Vocabulary, hidden size, MLP size, layers, heads, KV heads, tied head.
SHAPES = {
    "tiny": (512, 128, 256, 2, 2, 1, True),
    "1b": (128256, 2048, 8192, 16, 32, 8, True),
    "8b": (128256, 4096, 14336, 32, 32, 8, False),
}
# Requests, prompt tokens, output tokens.
WORKLOADS = {"single": (1, 40, 128), "chat": (64, 40, 128), "summarize": (16, 750, 64)}
CHECKED_TOKENS = 300  # more than a page
KL_LIMIT = 0.02  # two correct bf16 implementations round differently


def make_model(shape, folder, device):
    vocab, hidden, mlp, layers, heads, kv_heads, tied = SHAPES[shape]
    config = LlamaConfig(
        vocab_size=vocab,
        hidden_size=hidden,
        intermediate_size=mlp,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
        tie_word_embeddings=tied,
        max_position_embeddings=2048,
    )
    torch.manual_seed(0)
    with device:
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    model.save_pretrained(folder)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text("{}")
    return model


def median_seconds(action, device, rounds):
    seconds = []
    for _ in range(rounds + 1):
        began = time.perf_counter()
        action()
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])  # the first is a warm-up


def read_bandwidth(device):
    values = torch.ones(2**28 if device.type == "cuda" else 2**24, device=device)
    return values.nbytes / median_seconds(values.sum, device, 10)


def time_transformers(model, prompts, count, rounds):
    inputs = prompts.to(model.device)
    options = {"min_new_tokens": count, "max_new_tokens": count, "pad_token_id": 0}
    options |= {"attention_mask": torch.ones_like(inputs), "do_sample": False}
    return median_seconds(lambda: model.generate(inputs, **options), model.device, rounds)


def time_engine(engine, prompts, count, device, rounds):
    def run():
        sampling, salt = Sampling(count, ignore_eos=True), uuid.uuid4().hex
        adds = [
            Add(str(n), row, sampling, cache_salt=salt) for n, row in enumerate(prompts.tolist())
        ]
        if any(len(output.token_ids) != count for output in engine.generate(adds).values()):
            sys.exit("The engine did not produce every token.")

    return median_seconds(run, device, rounds)


@torch.inference_mode()
def examine(shape, folder, device, workloads, rounds):
    bandwidth, model = read_bandwidth(device), make_model(shape, folder, device)
    vocab = model.config.vocab_size
    checked = torch.randint(3, vocab, (1, CHECKED_TOKENS))
    expected = model(checked.to(device)).logits[0].float()
    prompts = {name: torch.randint(3, vocab, WORKLOADS[name][:2]) for name in workloads}
    theirs = {n: time_transformers(model, p, WORKLOADS[n][2], rounds) for n, p in prompts.items()}
    del model  # two copies of 8b may not fit
    gc.collect()
    torch.cuda.empty_cache()

    engine = Engine(EngineConfig(str(folder), str(device), "bf16", speculation="off"))
    actual = self_check.stepwise_logits(engine.backend, checked[0].tolist())
    divergence = self_check.mean_kl(expected, actual)
    ready, architecture = engine.ready, engine.checkpoint.architecture
    report(shape=shape, attention=ready.attention, skipped_paths=ready.skipped_paths, kl=divergence)

    embedding = 0 if architecture.tied_head else vocab * architecture.hidden_size
    for name, rows in prompts.items():
        requests, length, count = WORKLOADS[name]
        ours = time_engine(engine, rows, count, device, rounds)
        tokens = requests * (count + (length if name == "summarize" else 0))
        # Each step reads the weights once, and every request's keys and values.
        cached = requests * (length + count / 2) * architecture.kv_values_per_token
        least = count * 2 * (architecture.parameters - embedding + cached) / bandwidth
        report(
            workload=name,
            tokens_per_second=round(tokens / ours),
            transformers=round(tokens / theirs[name]),
            ratio=round(theirs[name] / ours, 2),
            bandwidth_gb_per_second=round(bandwidth / 1e9),
            share_of_bandwidth_limit=round(least / ours, 2),
        )
    return divergence <= KL_LIMIT


def report(**fields):
    print(json.dumps(fields), flush=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["1b", "8b"])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--device", type=torch.device, default="cuda", help="cpu for a dry run")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args(argv)
    device = arguments.device
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU. For a dry run: --device cpu --shapes tiny")
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    report(device=name, torch=torch.__version__)

    passed = True
    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory() as folder:
            passed &= examine(shape, Path(folder), device, arguments.workloads, arguments.rounds)
        gc.collect()
        torch.cuda.empty_cache()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
