"""A model that the engine cannot run is refused with the commands that serve it anyway."""

import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest

from solq_engine.errors import StartError
from solq_engine.loading.checkpoint import Checkpoint, locate

LLAMA_CPP = "`solq serve --upstream http://127.0.0.1:8080`. See docs/upstreams.md."
VLLM = "`solq serve --upstream http://127.0.0.1:8000`. See docs/upstreams.md."


def refusal(model, read=Checkpoint):
    with pytest.raises(StartError) as raised:
        read(str(model))
    return raised.value


@pytest.mark.parametrize("name", ["my model.gguf", "Q4 K.GGUF", "sha256 0a1b"])
def test_a_gguf_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"GGUF\3\0\0\0")
    error = refusal(tmp_path / name)
    assert "GGUF" in error.cause
    assert f"`llama-server --model '{tmp_path / name}'` and then {LLAMA_CPP}" in error.remedy


def test_a_folder_is_gguf_only_without_safetensors(folders, tmp_path):
    shutil.copytree(folders("llama"), tmp_path, dirs_exist_ok=True)
    for name in ("mmproj.gguf", "q4.gguf"):
        (tmp_path / name).write_bytes(b"GGUF")
    assert len(Checkpoint(str(tmp_path)).architecture.layers) == 2
    (tmp_path / "model.safetensors").unlink()
    assert f"--model {tmp_path / 'q4.gguf'}` and then {LLAMA_CPP}" in refusal(tmp_path).remedy


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A repository's `config`, if it has one, and its `files`, if the hub can list them."""
    repository = SimpleNamespace(config=None, files=None)

    def download(*_):
        if repository.config is None:
            error = OSError("Entry Not Found")
            error.response = SimpleNamespace(status_code=404)
            raise error
        (tmp_path / "config.json").write_text(json.dumps(repository.config))
        return tmp_path / "config.json"

    def list_files(_):
        if repository.files is None:
            raise OSError("offline")
        return repository.files

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_files)
    return repository


@pytest.mark.parametrize(
    ("name", "config", "files"),
    [
        ("owner/model-GGUF", None, None),
        ("owner/model-GGUF:Q4_K_M", None, None),
        ("hf.co/owner/model-GGUF:Q8_0", None, None),
        ("owner/model-GGUF", {"model_type": "llama"}, ["config.json", "q4.gguf"]),
        ("owner/model", None, ["README.md", "q4/part-1.gguf"]),
    ],
)
def test_a_gguf_repository(hub, name, config, files):
    hub.config, hub.files = config, files
    assert f"`llama-server --model FILE` and then {LLAMA_CPP}" in refusal(name, locate).remedy


def test_a_repository_with_safetensors_too_is_not_refused(hub, folders):
    hub.config = json.loads((Checkpoint(folders("llama")).folder / "config.json").read_text())
    hub.files = ["model.safetensors", "q4.gguf"]
    assert len(locate("owner/model-GGUF")[1].layers) == 2
    hub.files = ["config.json", "q4.gguf"]
    assert LLAMA_CPP in refusal("owner/model").remedy


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "mixtral", "num_local_experts": 8}, "mixture of experts"),
        ({"model_type": "qwen3_next", "num_experts": 128}, "mixture of experts"),
        ({"model_type": "deepseek_v3", "n_routed_experts": 256}, "mixture of experts"),
        ({"model_type": "llama4", "text_config": {"num_local_experts": 16}}, "mixture of experts"),
        ({"model_type": "granitemoehybrid", "num_local_experts": 64}, "mixture of experts"),
        ({"model_type": "qwen2", "quantization_config": {"quant_method": "awq"}}, "Quantized"),
        ({"model_type": "gemma3", "quantization": {"bits": 4}}, "Quantized"),
        ({"model_type": "mistral3", "text_config": {"quantization_config": "fp8"}}, "Quantized"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, "bidirectional"),
        ({"model_type": "gemma3_text", "final_logit_softcapping": 30.0}, "softcapping"),
        (
            {"model_type": "granitemoehybrid", "num_hidden_layers": 1, "layer_types": ["mamba"]},
            "Mamba",
        ),
        ({"model_type": "gpt2"}, "'gpt2' is not supported"),
    ],
)
def test_a_model_for_vllm_is_refused_from_its_config_alone(hub, tmp_path, config, cause):
    hub.config = config
    for model, read in [("owner/model", locate), (tmp_path, Checkpoint)]:
        error = refusal(model, read)
        assert cause in error.cause
        assert f"`vllm serve {model}` and then {VLLM}" in error.remedy
