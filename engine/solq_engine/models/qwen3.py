"""Qwen3 is a Qwen2 whose head size does not follow from its hidden size.

Its queries and keys have norms, which the loader finds among the weights.
"""

from solq_engine.models import qwen2
from solq_engine.models.architecture import Architecture
from solq_engine.models.config import Config


def read(config: Config) -> Architecture:
    return qwen2.read(config | {"head_dim": config.get("head_dim") or 128})
