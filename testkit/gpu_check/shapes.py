"""The dimensions of real models, and backends in those shapes that hold no memory."""

from dataclasses import replace
from types import SimpleNamespace

import torch

from solq_engine.backends.torch.model import Model
from solq_engine.loading.weights import Weights
from solq_engine.models.architecture import Layer
from solq_engine.models.registry import read_architecture

FIELDS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "tie_word_embeddings",
)
SHAPES = {
    "tiny": (512, 128, 256, 2, 2, 1, 64, True),
    "360m": (49152, 960, 2560, 32, 15, 5, 64, True),  # SmolLM2
    "1b": (128256, 2048, 8192, 16, 32, 8, 64, True),  # Llama 3.2
    "4b-96": (32064, 3072, 8192, 32, 32, 32, 96, False),  # Phi-3
    "4b-256": (262208, 2560, 10240, 34, 8, 4, 256, True),  # Gemma 3
    "7b": (152064, 3584, 18944, 28, 28, 4, 128, False),  # Qwen2.5
    "8b": (128256, 4096, 14336, 32, 32, 8, 128, False),  # Llama 3.1
    "32b": (151936, 5120, 25600, 64, 64, 8, 128, False),  # Qwen3
}
CONTEXT = 131072


def dimensions(shape):
    """The fields of a config.json."""
    return dict(zip(FIELDS, SHAPES[shape], strict=True), max_position_embeddings=CONTEXT)


def architecture(shape):
    """The first layer alone has norms for its queries and keys, so both kinds are launched."""
    llama = read_architecture({"model_type": "llama", **dimensions(shape)})
    (mixer, dense), *others = llama.layers
    return replace(llama, layers=(Layer(replace(mixer, head_norms=("q", "k")), dense), *others))


class HollowWeights(Weights):
    """Weights on torch's `meta` device, where tensors have shapes and no values."""

    def __init__(self, shape, dtype):
        checkpoint = SimpleNamespace(architecture=shape, weight_files=[], fp8_block=None)
        super().__init__(checkpoint, dtype, torch.device("meta"))

    def _map(self, name, *size):
        return torch.empty(size, dtype=self.dtype, device=self.device)


def hollow_model(shape, dtype, int8=False):
    return Model(HollowWeights(shape, dtype), int8=int8)
