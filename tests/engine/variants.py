"""Tiny checkpoints that between them use every feature of the model families."""

from solq_engine.backends.cpu.backend import instruction_sets
from solq_engine.errors import Unavailable

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# transformers' own padding token for SmolLM3 lies outside a tiny vocabulary.
SMOLLM3 = {"tie_word_embeddings": True, "pad_token_id": 0}
VARIANTS = {
    "llama": ("llama", {}),
    "llama3": (
        "llama",
        {
            "rope_scaling": LLAMA3_ROPE,
            "tie_word_embeddings": True,
            "head_dim": 128,
            "num_key_value_heads": 4,
        },
    ),
    "llama-biased": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "mistral": ("mistral", {}),
    "ministral": ("mistral", {"layer_types": ["full_attention", "sliding_attention"]}),
    "qwen2": (
        "qwen2",
        {
            "hidden_size": 448,
            "num_attention_heads": 7,
            "num_key_value_heads": 1,
            "use_sliding_window": True,
            "sliding_window": 150,
            "max_window_layers": 1,
        },
    ),
    "qwen3": ("qwen3", {"head_dim": 128}),
    "smollm3": ("smollm3", SMOLLM3 | {"head_dim": 128, "no_rope_layers": [0, 1]}),
    "smollm3-sliding": (
        "smollm3",
        SMOLLM3
        | {
            "no_rope_layer_interval": 2,
            "use_sliding_window": True,
            "sliding_window": 48,
        },
    ),
}


def built_instruction_sets():
    """With no kernels there is still one name, so that their tests skip or fail in plain sight."""
    try:
        return [row.name for row in instruction_sets()]
    except Unavailable:
        return ["unbuilt"]
