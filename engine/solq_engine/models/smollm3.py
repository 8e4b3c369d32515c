"""SmolLM3 is a Llama in which some layers, by default every fourth, have no RoPE."""

from solq_engine.models.architecture import Architecture, LayerSettings
from solq_engine.models.config import Config, per_layer, read_decoder, read_windows

# These are the values that transformers assumes, where they differ from a Llama's.
DEFAULTS = {
    "no_rope_layer_interval": 4,
    "num_key_value_heads": 4,
    "rope_theta": 2_000_000.0,
    "sliding_window": None,
    "tie_word_embeddings": True,
}


def read(config: Config) -> Architecture:
    config = DEFAULTS | config
    numbers = range(1, config["num_hidden_layers"] + 1)
    # Despite its name, `no_rope_layers` holds 1 for a layer that has RoPE.
    ropes = per_layer(config, "no_rope_layers") or [
        number % config["no_rope_layer_interval"] != 0 for number in numbers
    ]
    slides = bool(config.get("use_sliding_window"))
    windows = read_windows(config, sliding=[slides and not rope for rope in ropes])
    layers = [
        LayerSettings(window, bool(rope)) for window, rope in zip(windows, ropes, strict=True)
    ]
    return read_decoder(config, layers)
