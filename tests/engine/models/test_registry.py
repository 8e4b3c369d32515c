import inspect
import json
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from solq_engine.backends.torch import model as torch_model
from solq_engine.errors import StartError
from solq_engine.loading.checkpoint import Checkpoint
from solq_engine.models import llama, smollm3
from solq_engine.models.architecture import Architecture, LayerSettings
from solq_engine.models.registry import FAMILIES, read_architecture
from tests.engine.driving import new_engine
from tests.engine.variants import VARIANTS


@dataclass(frozen=True)
class CappedLayer(LayerSettings):
    score_cap: float = 0.0


@dataclass(frozen=True)
class CappedModel(Architecture):
    score_cap: float = 0.0


def cap_a_layer(plain, cap):
    return replace(plain, layer_settings=(CappedLayer(), CappedLayer(score_cap=cap)))


def cap_the_model(plain, cap):
    return CappedModel(**vars(plain), score_cap=cap)


@pytest.mark.parametrize("add_cap", [cap_a_layer, cap_the_model])
def test_a_new_setting_is_declined_until_a_backend_accepts_it(
    folders, instruction_sets, monkeypatch, add_cap
):
    folder = folders("llama")
    plain, before = Checkpoint(folder).architecture, new_engine(folder).ready.fingerprint
    monkeypatch.setattr(llama, "read", lambda _: add_cap(plain, 0.0))
    assert new_engine(folder).ready.fingerprint == before

    monkeypatch.setattr(llama, "read", lambda _: add_cap(plain, 30.0))
    with pytest.raises(StartError, match=r"plain torch.*'score_cap'"):
        new_engine(folder)
    monkeypatch.setattr(torch_model, "ACCEPTED_SETTINGS", {"score_cap"})
    engine = new_engine(folder)
    assert engine.ready.attention == "torch" and "'score_cap'" in engine.ready.skipped_paths[0]
    assert engine.checkpoint.fingerprint("int8 1") != before


def test_every_family_has_a_variant_that_is_compared_with_transformers():
    assert {family for family, _ in VARIANTS.values()} == set(FAMILIES)


def test_the_triton_path_accepts_every_family(folders):
    fused = pytest.importorskip("solq_engine.backends.cuda.fused", exc_type=ImportError)
    for variant in VARIANTS:
        changed = Checkpoint(folders(variant)).architecture.changed_settings()
        assert changed.keys() <= fused.ACCEPTED_SETTINGS


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model_type": ["llama"]}, "not supported"),
        ({"model_type": "config"}, "not supported"),
        ({"num_hidden_layers": "2"}, "invalid value"),
        ({"layer_types": ["full_attention"]}, "layer_types for all its 2 layers"),
        ({"layer_types": ["full_attention", "linear_attention"]}, "'linear_attention' is not"),
        ({"hidden_act": "gelu"}, "'gelu' is not supported"),
    ],
)
def test_a_wrong_config_is_named(folders, fields, message):
    config = json.loads(Path(folders("mistral"), "config.json").read_text())
    with pytest.raises(StartError, match=message):
        read_architecture(config | fields)


def test_the_manual_shows_a_family_as_it_is():
    manual = (Path(__file__).parents[3] / "docs/models.md").read_text(encoding="utf-8")
    assert inspect.getsource(smollm3) in manual
    listed = " ".join(line.split("|")[2] for line in manual.splitlines() if line.startswith("| "))
    assert all(f"`{model_type}`" in listed for model_type in FAMILIES)
