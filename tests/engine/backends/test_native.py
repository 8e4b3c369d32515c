import gc
import hashlib
import os
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from solq_engine.backends.base import Chunk, logits_of
from solq_engine.backends.cpu.backend import ARITHMETIC_VERSION, NativeBackend, weight_bytes
from solq_engine.backends.self_check import mean_kl
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.loading.weights import Weights
from solq_engine.models.registry import read_architecture
from testkit.tiny_model import make_tiny_model
from tests.engine.driving import all_logits, alone, new_engine, random_tokens, request
from tests.engine.variants import BEYOND_LLAMA, VARIANTS, WITH_EXPERTS

PROMPTS = [random_tokens(length, length) for length in (1, 16, 129, 600)]
# With a head of its own and with a tied one, and between them with every type of sublayer.
INT4_VARIANTS = ["llama", "gemma3", "qwen3.5-experts", "gemma4-with-images"]


def edited_copy(folder, target, edit):
    shutil.copytree(folder, target, dirs_exist_ok=True)
    tensors = load_file(target / "model.safetensors")
    edit(tensors)
    save_file(tensors, target / "model.safetensors")
    return target


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_position_is_close_to_the_torch_twin(folders, variant, instruction_set):
    expected = all_logits(new_engine(folders(variant), precision="fp32").backend, PROMPTS)
    actual = all_logits(new_engine(folders(variant), kernels=instruction_set).backend, PROMPTS)
    assert mean_kl(expected, actual) < 0.005
    errors = (actual - expected).norm(dim=1) / expected.norm(dim=1)
    # Where two experts nearly tie, the rounding of earlier layers may choose the other one.
    assert errors.quantile(0.95 if variant in WITH_EXPERTS else 1) < 0.1


@pytest.mark.parametrize("variant", INT4_VARIANTS)
def test_int4_is_close_to_the_torch_twin(folders, native_engine, variant):
    expected = all_logits(new_engine(folders(variant), precision="fp32").backend, PROMPTS[:3])
    narrow, wide = native_engine(variant, precision="int4"), native_engine(variant)
    assert narrow.ready.precision == "int4"
    assert narrow.ready.fingerprint != wide.ready.fingerprint
    assert mean_kl(expected, all_logits(narrow.backend, PROMPTS[:3])) < 0.08


def test_a_wide_model_is_rounded_within_bounds_and_stays_close(tmp_path, instruction_sets):
    """AVX2 adds its products in 16 bits, so a bound that failed would part it from the others."""
    folder = make_tiny_model(tmp_path, hidden_size=2048, head_dim=64, num_hidden_layers=1)
    expected = all_logits(new_engine(folder, precision="fp32").backend, PROMPTS[:3])
    first, *others = (
        all_logits(new_engine(folder, kernels=name).backend, PROMPTS[:3])
        for name in instruction_sets
    )
    assert mean_kl(expected, first) < 0.01
    assert all(torch.equal(first, each) for each in others)


def test_int4_holds_a_3b_model_in_a_tenth_more_than_q4_k_m(instruction_sets):
    smollm3 = read_architecture(
        {
            "model_type": "smollm3",
            "vocab_size": 128_256,
            "hidden_size": 2048,
            "intermediate_size": 11_008,
            "num_attention_heads": 16,
            "num_hidden_layers": 36,
            "max_position_embeddings": 4096,
        }
    )
    assert 3.07e9 < weight_bytes(smollm3, "int8") < 3.1e9
    assert weight_bytes(smollm3, "int4") <= 2.11e9


@pytest.mark.parametrize(
    ("variant", "precision"),
    [*((name, "int8") for name in VARIANTS), *((name, "int4") for name in INT4_VARIANTS)],
)
def test_logits_have_the_same_bits_in_any_batch_chunks_threads_and_instruction_set(
    folders, variant, precision, instruction_sets, instruction_set
):
    whole = new_engine(folders(variant), precision=precision, kernels=instruction_sets[0])
    expected = torch.cat([all_logits(whole.backend, [prompt]) for prompt in PROMPTS])
    for threads, sizes in [(1, (1, 1, 2, 3, 5)), (2, (1, 16, 47, 128)), (5, (7, 300))]:
        engine = new_engine(
            folders(variant), precision=precision, kernels=instruction_set, threads=threads
        )
        assert torch.equal(all_logits(engine.backend, PROMPTS, sizes, seed=threads), expected)
        assert engine.ready.fingerprint == whole.ready.fingerprint


@pytest.mark.parametrize("variant", ["llama", "mistral", *BEYOND_LLAMA])
def test_asking_for_fewer_rows_of_logits_changes_none(native_engine, variant):
    backend, prompt, pages = native_engine(variant).backend, PROMPTS[2], list(range(9))
    expected = logits_of(backend, [Chunk(prompt, 0, pages, len(prompt))]).clone()
    assert len(logits_of(backend, [Chunk(prompt[:50], 0, pages, 0)])) == 0
    chunks = [Chunk([4] * 7, 0, [20], 0, state=1), Chunk(prompt[50:], 50, pages, 3)]
    assert torch.equal(logits_of(backend, chunks), expected[-3:])


@pytest.mark.parametrize("variant", BEYOND_LLAMA)
def test_reusing_preempting_resuming_and_drafting_change_no_bit(native_engine, variant):
    generator, plain = random.Random(0), native_engine(variant, speculation="off")
    engine, adds, expected = native_engine(variant, max_batch=3, kv_cache_mb=1), [], {}
    engine.backend.speculative_rows = 8  # A slower instruction set would leave no row for a draft.
    for n in range(30):
        shared = random_tokens(generator.choice([7, 48, 70]), n % 2)
        prompt = shared + random_tokens(4, n) * generator.randrange(4)
        add = request(n, prompt, 24, 2 - n % 3, logprobs=1, temperature=1.1, top_k=3)
        whole, saved = alone(plain, replace(add, cache_salt=add.id)), generator.choice([0, 9])
        expected[add.id] = whole.logprobs[saved:]
        announced = generator.choice([0, len(shared)])
        adds.append(replace(add, output_ids=whole.token_ids[:saved], shared_tokens=announced))
    for add in adds:
        engine.add(add)
        for _ in range(generator.randrange(9)):
            engine.step()
    while engine.busy:
        engine.step()
    progress = engine.take_progress()
    assert {output.id: output.logprobs for output in progress.outputs} == expected
    assert progress.preemptions and progress.drafted_tokens
    assert any(output.cached_tokens for output in progress.outputs)


def test_the_head_takes_any_rows_of_hidden_states_and_refuses_another_width(native_engine):
    backend = native_engine().backend
    hidden = backend.forward([Chunk(PROMPTS[1], 0, [0], 16)])
    expected = backend.logits(hidden).clone()
    assert torch.equal(backend.logits(hidden[3::4]), expected[3::4])
    assert torch.equal(backend.logits(hidden.repeat(500, 1))[-16:], expected)
    with pytest.raises(ValueError, match="wrong shape"):
        backend.logits(hidden[:, :64])


def test_a_change_to_the_arithmetic_raises_its_version(native_engine):
    """Or workers of two releases would continue each other's output with different text."""
    digest = hashlib.sha256()
    for variant, precision in [("llama", "int8"), ("qwen3", "int8"), ("llama", "int4")]:
        engine = native_engine(variant, precision=precision)
        digest.update(all_logits(engine.backend, PROMPTS).numpy().tobytes())
        sampled = alone(engine, request("a", PROMPTS[1], 200, temperature=0.9, top_p=0.9))
        digest.update(repr(sampled.token_ids).encode())
    assert (ARITHMETIC_VERSION, digest.hexdigest()[:16]) == (2, "47bf5a32c767eadd")


def test_large_key_biases_keep_their_precision(folders, tmp_path, instruction_set):
    """Qwen2's reach the hundreds, in the channels that RoPE turns most slowly."""

    def enlarge(tensors):
        for layer in range(2):
            tensors[f"model.layers.{layer}.self_attn.k_proj.bias"][[31, 63]] = 300

    folder = edited_copy(folders("qwen2"), tmp_path, enlarge)
    expected = all_logits(new_engine(folder, precision="fp32").backend, PROMPTS[:3])
    actual = all_logits(new_engine(folder, kernels=instruction_set).backend, PROMPTS[:3])
    assert mean_kl(expected, actual) < 0.01


def test_the_scores_of_the_widest_heads_do_not_overflow(folders, tmp_path, instruction_set):
    """One channel in each block of 64 is rotated into 64 equal ones, all at the limit."""

    def sharpen(tensors):
        for name in tensors:
            if "q_norm" in name or "k_norm" in name:
                tensors[name][:] = -1
                tensors[name][63::64] = 2
            elif "q_proj" in name or "k_proj" in name:
                tensors[name][63::64] = tensors[name][63]

    folder = edited_copy(folders("gemma3"), tmp_path, sharpen)
    expected = all_logits(new_engine(folder, precision="fp32").backend, PROMPTS[1:2])
    actual = all_logits(new_engine(folder, kernels=instruction_set).backend, PROMPTS[1:2])
    assert mean_kl(expected, actual) < 0.004


def test_a_request_that_makes_nan_fails_alone_and_poisons_no_page(
    folders, tmp_path, instruction_set
):
    def poison(tensors):
        tensors["model.embed_tokens.weight"][0] = np.nan

    engine = new_engine(edited_copy(folders("llama"), tmp_path, poison), kernels=instruction_set)
    good = request("good", PROMPTS[1], 40)
    expected = alone(engine, good).token_ids
    outputs = engine.generate([*(request(n, [0] * 15, salt=str(n)) for n in range(8)), good])
    assert {outputs[str(n)].error[0] for n in range(8)} == {"numerical_error"}
    assert outputs["good"].token_ids == expected


@pytest.mark.parametrize(
    "chunk",
    [
        Chunk([420], 0, [0], 1),
        Chunk([-1], 0, [0], 1),
        Chunk([1], 16, [0], 1),
        Chunk([1], -1, [0], 1),
        Chunk([1], 0, [10**6], 1),
        Chunk([1], 0, [0], 2),
    ],
)
def test_a_bad_chunk_is_refused_before_it_touches_memory(native_engine, chunk):
    with pytest.raises(ValueError, match=r"chunk|token|page"):
        native_engine().backend.forward([chunk])


def test_the_library_itself_refuses_an_unknown_instruction_set(folders, instruction_sets):
    from solq_engine.backends.cpu import _native

    with pytest.raises(ValueError, match="'sse2' is unknown"):
        _native.Decoder("sse2", Checkpoint(folders("llama")).architecture)


def test_enormous_attention_scores_do_not_overflow_the_weights(folders, tmp_path, instruction_set):
    """A lone token attends only to itself, whatever its score."""

    def enlarge(tensors):
        for name in tensors:
            tensors[name] *= 300 if "q_proj" in name or "k_proj" in name else 1

    lone = [[token] for token in range(200)]
    expected = all_logits(new_engine(folders("llama"), precision="fp32").backend, lone)
    weights = Weights(
        Checkpoint(str(edited_copy(folders("llama"), tmp_path, enlarge))),
        torch.float32,
        torch.device("cpu"),
    )
    backend = NativeBackend(weights, instruction_set, threads=1)
    backend.allocate_cache(200)
    assert mean_kl(expected, all_logits(backend, lone)) < 0.01


@pytest.mark.skipif(
    not hasattr(os, "sched_getaffinity"), reason="threads trade cores only on Linux"
)
def test_more_threads_than_cores_change_no_token_and_leave_none_pinned(native_engine):
    adds = [request(n, PROMPTS[2][n:], 60) for n in range(8)]
    expected, allowed = native_engine().generate(adds), os.sched_getaffinity(0)
    engine = native_engine(threads=min(32, 3 * len(allowed)))
    assert engine.generate(adds) == expected
    del engine
    gc.collect()  # joins its threads
    assert os.sched_getaffinity(0) == allowed
