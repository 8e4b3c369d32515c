"""Qwen2 is a Llama whose later layers may have a sliding window.

Its queries, keys and values have biases, which the loader finds among the weights.
"""

from solq_engine.models.architecture import Architecture, LayerSettings
from solq_engine.models.config import Config, read_decoder, read_windows


def read(config: Config) -> Architecture:
    count = config["num_hidden_layers"]
    windows = [0] * count
    if config.get("use_sliding_window"):
        first = config.get("max_window_layers", 28)
        windows = read_windows(config, sliding=(index >= first for index in range(count)))
    return read_decoder(config, [LayerSettings(window=window) for window in windows])
