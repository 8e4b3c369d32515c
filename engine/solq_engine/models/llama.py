"""Llama, and the models that share its layers, such as SmolLM2."""

from solq_engine.models.architecture import Architecture, LayerSettings
from solq_engine.models.config import Config, read_decoder


def read(config: Config) -> Architecture:
    return read_decoder(config, [LayerSettings()] * config["num_hidden_layers"])
