"""Checkpoints in FP8, as Qwen and Mistral publish them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers.integrations.finegrained_fp8 import Fp8Dequantize

from solq_engine.errors import StartError
from tests.engine.driving import all_logits, new_engine, random_tokens


def quantized(weight, block):
    """The weight in FP8, its scales, and what they stand for."""
    height, width = block or weight.shape[-2:]
    bands = [band.split(width, -1) for band in weight.float().split(height, -2)]
    scales = [[piece.abs().amax((-2, -1), True) / 448 for piece in band] for band in bands]

    def joined(pieces):
        return torch.cat([torch.cat(band, -1) for band in pieces], -2)

    pairs = [[*zip(*row, strict=True)] for row in zip(bands, scales, strict=True)]
    spread = joined([[scale.expand_as(piece) for piece, scale in band] for band in pairs])
    narrow = (weight / spread).to(torch.float8_e4m3fn)
    return narrow, joined(scales), narrow.float() * spread


def in_fp8(folder, target, block, spoil=lambda tensors: tensors):
    """A copy in FP8, and one that has the same values in fp32."""
    narrow, wide = (shutil.copytree(folder, target / name) for name in ("narrow", "wide"))
    tensors = load_file(Path(folder, "model.safetensors"))
    stored = dict(tensors)
    for name, weight in tensors.items():
        if name.endswith(("_proj.weight", "_proj", "in_proj_qkv.weight")) and weight.ndim > 1:
            stored[name], scales, tensors[name] = quantized(weight, block)
            stored[f"{name}_scale_inv"] = scales if block else scales.squeeze((-2, -1))
    save_file(spoil(stored), narrow / "model.safetensors")
    save_file(tensors, wide / "model.safetensors")
    config = json.loads((narrow / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": block}
    (narrow / "config.json").write_text(json.dumps(config))
    return narrow, wide


def test_these_tests_scale_weights_as_transformers_does():
    weight = torch.randn(64, 96, generator=torch.Generator().manual_seed(0))
    for block in (None, [16, 32]):
        narrow, scales, wide = quantized(weight, block)
        assert torch.equal(Fp8Dequantize(None)._dequantize_one(narrow, scales), wide)


@pytest.mark.parametrize("precision", ["auto", "fp32"])
@pytest.mark.parametrize(
    ("variant", "block"),
    [
        ("ministral3-with-images", None),
        ("qwen3.5-experts", [32, 32]),
        ("qwen3-experts", [48, 40]),  # The last blocks are not full.
        ("gemma4-experts", [32, 16]),  # Its experts are stacked in one tensor.
    ],
)
def test_it_runs_as_the_values_that_it_stands_for(folders, tmp_path, variant, block, precision):
    actual, expected = (
        all_logits(new_engine(folder, precision=precision).backend, [random_tokens(20, 0)])
        for folder in in_fp8(folders(variant), tmp_path, block)
    )
    assert torch.equal(actual, expected)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scales: None, "lack .*weight_scale_inv"),
        (lambda scales: scales[1:], "weight_scale_inv has the shape"),
        (lambda scales: scales.to(torch.uint8), "are integers"),
    ],
)
def test_weights_are_never_used_without_their_scales(folders, tmp_path, spoil, cause):
    def spoiled(tensors):
        changed = {name: spoil(t) if "scale_inv" in name else t for name, t in tensors.items()}
        return {name: tensor for name, tensor in changed.items() if tensor is not None}

    folder, _ = in_fp8(folders("llama"), tmp_path, [32, 32], spoiled)
    with pytest.raises(StartError, match=cause):
        new_engine(folder)
