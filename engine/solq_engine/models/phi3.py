"""Phi-3 and Phi-4 are Llamas whose RoPE may be LongRoPE, and may cover only part of a head.

They store their projections fused, which the loader finds among the weights.
"""

from solq_engine.models.architecture import Architecture, LayerSettings
from solq_engine.models.config import Config, read_decoder
from solq_engine.models.rope import rope_parameters

# These are the values that transformers assumes, where they differ from a Llama's.
DEFAULTS = {"original_max_position_embeddings": 4096, "rms_norm_eps": 1e-5}


def read(config: Config) -> Architecture:
    config = DEFAULTS | config
    rope = rope_parameters(config)
    if rope["rope_type"] in ("su", "yarn"):  # The first checkpoints gave LongRoPE these names.
        config["rope_scaling"] = rope | {"rope_type": "longrope"}
    rotated = rope.get("partial_rotary_factor") or config.get("partial_rotary_factor") or 1.0
    layer = LayerSettings(window=config.get("sliding_window") or 0)
    return read_decoder(config, [layer] * config["num_hidden_layers"], rotated)
