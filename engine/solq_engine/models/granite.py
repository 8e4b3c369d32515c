"""Granite is a Llama that scales its embeddings, its scores, its blocks' outputs and its logits.

Granite 4 has the type of a hybrid, even where it has neither experts nor Mamba layers.
"""

from dataclasses import replace

from solq_engine.models.architecture import Architecture, LayerSettings, Unsupported
from solq_engine.models.config import Config, per_layer, read_decoder


def read(config: Config) -> Architecture:
    layer = LayerSettings()
    if config["model_type"] == "granitemoehybrid":
        kinds = per_layer(config, "layer_types") or per_layer(config, "layers_block_type")
        if not kinds or set(kinds) - {"attention", "full_attention"}:
            raise Unsupported("Granite with Mamba layers is not supported.")
        config = config | {"intermediate_size": config["shared_intermediate_size"]}
        layer = LayerSettings(rope=config.get("position_embedding_type") == "rope")
    decoder = read_decoder(config, [layer] * config["num_hidden_layers"])
    return replace(
        decoder,
        embedding_scale=float(config.get("embedding_multiplier", 1)),
        query_scale=config.get("attention_multiplier", 1) * decoder.head_size**0.5,
        residual_scale=float(config.get("residual_multiplier", 1)),
        logit_scale=1 / config.get("logits_scaling", 1),
    )
