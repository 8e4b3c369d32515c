"""All of the CUDA path but the device itself."""

import inspect
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.nn.attention import varlen
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import gpu_check
from solq_engine import startup
from solq_engine.backends import select
from solq_engine.backends.base import Chunk
from solq_engine.backends.cuda import flash
from solq_engine.backends.cuda.graphs import bucket_sizes
from solq_engine.backends.self_check import mean_kl
from solq_engine.backends.torch.attention import ReferenceAttention
from solq_engine.backends.torch.inputs import make_step_inputs
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.protocol import EngineConfig
from tests.engine.backends import flash_stand_in
from tests.engine.driving import all_logits, new_engine, random_tokens

CPU = torch.device("cpu")
LIMITS = startup.EngineSizes(context=600, max_batch=8, step_tokens=64, cache_mb=16)
ATTENTIONS = [
    flash.FlashAttnPackage(flash_stand_in.flash_attn_varlen_func),
    flash.TorchPaged(flash_stand_in.varlen_attn),
    flash.TorchGathered(flash_stand_in.varlen_attn_2_11),
]


@pytest.mark.parametrize("window", [0, 1, 100])
@pytest.mark.parametrize("attention", ATTENTIONS, ids=lambda attention: attention.name)
def test_a_mixed_batch_attends_as_the_reference_does(attention, window):
    torch.manual_seed(0)
    size = attention.page_size
    tables = torch.randperm(3 * 512 // size).view(3, -1).tolist()
    spans = zip([(0, 5), (299, 1), (250, 20)], tables, strict=True)
    batch = make_step_inputs(
        [Chunk([0] * n, start, table, 1) for (start, n), table in spans], size, CPU
    )
    queries = torch.randn(26, 4, 64).half()
    keys, values = torch.randn(2, 3 * 512 // size, size, 2, 64).half()
    expected = ReferenceAttention(size).plan(batch)(queries, keys, values, window)
    actual = attention.plan(batch)(queries, keys, values, window)
    torch.testing.assert_close(actual, expected, atol=3e-3, rtol=0)


def test_torchs_own_function_takes_the_arguments_that_it_is_given():
    def bind_only(*args, **keywords):
        return inspect.signature(varlen.varlen_attn).bind(*args, **keywords).arguments

    attention = type(flash.from_torch())(bind_only)
    batch = make_step_inputs([Chunk([0, 0], 3, [0], 1)], attention.page_size, CPU)
    cache = torch.zeros(1, attention.page_size, 2, 64)
    arguments = attention.plan(batch)(torch.zeros(2, 4, 64), cache, cache, 0)
    assert (arguments["max_q"], arguments["max_k"], arguments["window_size"]) == (2, 5, (-1, 0))


@pytest.fixture
def pretend(monkeypatch, folders):
    """Chooses among the GPU's paths, with stand-ins. `replays` counts the uses of graphs."""
    replays = []

    def capture(steps):
        return [lambda step=step: replays.append(step()) for step in steps]

    def choose(
        package=None, own=flash_stand_in.varlen_attn, capability=(9, 0), capture=capture, **settings
    ):
        module = package and SimpleNamespace(flash_attn_varlen_func=package)
        monkeypatch.setitem(sys.modules, "flash_attn", module)
        monkeypatch.setattr(varlen, "varlen_attn", own)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(select, "cuda_capture", capture)
        config = replace(EngineConfig(folders("mistral")), **settings)
        checkpoint = Checkpoint(config.model)
        options = select.cuda_paths(config, checkpoint, CPU, LIMITS.max_batch, LIMITS.context)
        backend, _, skipped_paths = startup.choose(options, checkpoint, LIMITS)
        return backend, " | ".join(skipped_paths)

    choose.replays = replays
    return choose


def not_causal(*args, **keywords):
    return flash_stand_in.flash_attn_varlen_func(
        *args, **keywords | {"causal": False, "window_size": (-1, -1)}
    )


def ignoring(argument, replacement):
    def kernel(*args, **keywords):
        wrong = {argument: replacement(keywords[argument])}
        return flash_stand_in.flash_attn_varlen_func(*args, **keywords | wrong)

    return kernel


def only_the_first_sequence(*args, **keywords):
    outputs = flash_stand_in.flash_attn_varlen_func(*args, **keywords)
    outputs[args[3][1] :] = 0
    return outputs


def refusing(*_, **__):
    raise ValueError("bad argument")


def crashing(*_, **__):
    raise RuntimeError("no kernel image\nmore lines")


@pytest.mark.parametrize(
    ("setup", "attention", "precision", "reason"),
    [
        ({"package": flash_stand_in.flash_attn_varlen_func}, "flash-attn+graphs", "bf16", ""),
        ({}, "torch-flash+graphs", "bf16", "cannot be imported"),
        ({"package": not_causal}, "torch-flash+graphs", "bf16", "warm-up check"),
        *(
            ({"package": wrong}, "torch-flash+graphs", "bf16", "warm-up check")
            for wrong in (
                ignoring("block_table", torch.zeros_like),
                ignoring("window_size", lambda _: (63, 0)),
                only_the_first_sequence,
            )
        ),
        ({"package": refusing}, "torch-flash+graphs", "bf16", "bad argument"),
        ({"package": crashing}, "torch-flash+graphs", "bf16", "no kernel image"),
        (
            {"capture": lambda steps: [lambda: None] * len(steps)},
            "torch-flash",
            "bf16",
            "warm-up check",
        ),
        ({"capture": crashing}, "torch-flash", "bf16", "no kernel image"),
        ({"own": flash_stand_in.varlen_attn_2_11}, "torch-flash-gathered", "bf16", "torch 2.12"),
        ({"capability": (7, 5)}, "torch", "fp16", "compute capability"),
        ({"precision": "fp32"}, "torch", "fp32", "bf16 or fp16"),
        ({"kernels": "torch"}, "torch", "bf16", ""),
    ],
)
def test_the_fastest_path_that_works_is_chosen(pretend, setup, attention, precision, reason):
    backend, skipped_paths = pretend(**setup)
    assert (backend.attention, backend.precision) == (attention, precision)
    assert reason in skipped_paths if reason else not skipped_paths


def test_decoding_in_padded_buckets_gives_the_right_logits(pretend, folders):
    prompts = [random_tokens(length, length) for length in (3, 9, 20, 21, 60, 300)]
    expected = all_logits(new_engine(folders("mistral"), precision="fp32").backend, prompts)
    backend, _ = pretend(precision="fp16")
    actual = all_logits(backend, prompts, sizes=(1,) * 15 + (100,))
    assert len(pretend.replays) > 20
    assert mean_kl(expected, actual) < 1e-4
    startup.run_largest_step(backend, LIMITS)


def test_a_captured_step_never_asks_the_device_for_a_value(pretend):
    """That would make the host wait, which a graph cannot record."""

    class Operations(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            used.add(function.overloadpacket.__name__)
            return function(*args, **kwargs or {})

    used, (backend, _) = set(), pretend()
    backend.attention_kernel = flash.TorchPaged(lambda queries, *_, **__: queries)
    batch = make_step_inputs([Chunk([5], 0, [0], 1)], backend.page_size, CPU)
    with Operations():
        backend.run(batch)
    assert "index_copy_" in used
    assert not used & {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "lift_fresh"}


def test_buckets_cover_every_batch_size():
    assert bucket_sizes(1) == [1]
    assert bucket_sizes(40) == [1, 2, 4, 8, 16, 32, 40]
    assert bucket_sizes(10_000)[-1] == 256


def test_the_gpu_benchmark_runs_dry(capsys):
    options = "--device cpu --shapes tiny --workloads single --rounds 1"
    assert gpu_check.main(options.split()) == 0
    assert '"share_of_bandwidth_limit"' in capsys.readouterr().out
