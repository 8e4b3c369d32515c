"""Reads RoPE's frequencies, with their scaling, from a config.json."""

import math
from typing import Any

from solq_engine.errors import StartError


def rope_frequencies(config: dict[str, Any], head_size: int) -> tuple[float, ...]:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    theta = rope.get("rope_theta") or config.get("rope_theta", 10000.0)
    kind = rope.get("rope_type") or rope.get("type") or "default"
    frequencies = [theta ** (-pair / head_size) for pair in range(0, head_size, 2)]
    if kind == "default":
        return tuple(frequencies)
    if kind == "linear":
        return tuple(frequency / rope["factor"] for frequency in frequencies)
    if kind == "llama3":
        return tuple(_llama3_frequency(frequency, rope) for frequency in frequencies)
    raise StartError(f"RoPE scaling {kind!r} is not supported, only linear and llama3.")


def _llama3_frequency(frequency: float, rope: dict[str, float]) -> float:
    """Slow the long waves by `factor`, keep the short ones, and blend those between."""
    turns = rope["original_max_position_embeddings"] * frequency / (2 * math.pi)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = min(1.0, max(0.0, (turns - low) / (high - low)))
    return frequency * (kept + (1 - kept) / rope["factor"])
