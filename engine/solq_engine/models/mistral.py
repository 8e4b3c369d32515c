"""Mistral is a Llama with a sliding window."""

from solq_engine.models.architecture import Architecture, LayerSettings
from solq_engine.models.config import Config, read_decoder, read_windows


def read(config: Config) -> Architecture:
    windows = read_windows(config, sliding=[True] * config["num_hidden_layers"])
    return read_decoder(config, [LayerSettings(window=window) for window in windows])
