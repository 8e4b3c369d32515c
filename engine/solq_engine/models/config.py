"""Reads the fields of config.json that the families have in common."""

from collections.abc import Iterable
from typing import Any

from solq_engine.errors import StartError
from solq_engine.models.architecture import Architecture, LayerSettings, Unsupported
from solq_engine.models.rope import read_context_length, read_rope, rope_parameters

Config = dict[str, Any]


def read_decoder(
    config: Config, layers: Iterable[LayerSettings], rotated_share: float = 1.0
) -> Architecture:
    """A Llama-style decoder with the dimensions in `config` and these layers."""
    activation = config.get("hidden_act", "silu")
    if activation not in ("silu", "gelu_pytorch_tanh"):
        raise Unsupported(
            f"The activation {activation!r} is not supported, only silu and gelu_pytorch_tanh."
        )
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    rotated = int(head_size * rotated_share)
    if not 0 < rotated <= head_size or rotated % 2 or head_size % 2:
        raise ValueError(f"RoPE cannot rotate {rotated} of a head's {head_size} channels")
    parameters = rope_parameters(config)
    rope = read_rope(config, parameters, rotated)
    return Architecture(
        vocab_size=config["vocab_size"],
        hidden_size=config["hidden_size"],
        mlp_size=config["intermediate_size"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=head_size,
        context_length=read_context_length(config, parameters),
        norm_epsilon=config.get("rms_norm_eps", 1e-6),
        rope_frequencies=rope.frequencies + (0.0,) * ((head_size - rotated) // 2),
        tied_head=config.get("tie_word_embeddings", False),
        layer_settings=tuple(layers),
        rope_scale=rope.scale,
        unrotated=head_size - rotated,
        gelu=activation != "silu",
    )


def per_layer(config: Config, name: str) -> list[Any] | None:
    """The field's value for each layer, or None if the config does not have the field."""
    values, count = config.get(name), config["num_hidden_layers"]
    if values is None or values == []:
        return None
    if not isinstance(values, list) or len(values) < count:
        raise StartError(f"The model's config.json must list {name} for all its {count} layers.")
    return values[:count]


def read_windows(config: Config, sliding: Iterable[bool]) -> list[int]:
    """Each layer's window. Unless `layer_types` says which layers have one, `sliding` does."""
    if kinds := per_layer(config, "layer_types"):
        if unknown := set(kinds) - {"full_attention", "sliding_attention"}:
            raise Unsupported(f"The layer type {unknown.pop()!r} is not supported.")
        sliding = [kind == "sliding_attention" for kind in kinds]
    window = config.get("sliding_window", 4096) or 0
    return [window if slides else 0 for slides in sliding]
