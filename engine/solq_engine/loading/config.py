"""A model's dimensions, read from its config.json. Imports no torch."""

import math
from dataclasses import dataclass
from typing import Any

from solq_engine.errors import StartError

ARCHITECTURES = {"llama": "Llama", "mistral": "Mistral", "qwen2": "Qwen2", "qwen3": "Qwen3"}


@dataclass(frozen=True)
class Architecture:
    vocab_size: int
    hidden_size: int
    mlp_size: int
    heads: int
    kv_heads: int
    head_size: int
    context_length: int
    norm_epsilon: float
    rope_frequencies: tuple[float, ...]
    windows: tuple[int, ...]  # per layer, how many tokens a query sees; 0 is all
    tied_head: bool

    @property
    def layers(self) -> int:
        return len(self.windows)

    @property
    def parameters(self) -> int:
        attention = 2 * (self.heads + self.kv_heads) * self.head_size
        embeddings = self.vocab_size * (1 if self.tied_head else 2)
        return self.hidden_size * (self.layers * (attention + 3 * self.mlp_size) + embeddings)

    @property
    def kv_values_per_token(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size


def read_architecture(config: dict[str, Any]) -> Architecture:
    kind = config.get("model_type")
    if kind not in ARCHITECTURES:
        supported = ", ".join(ARCHITECTURES.values())
        raise StartError(f"The architecture {kind!r} is not supported. Use one of: {supported}.")
    if config.get("quantization_config"):
        raise StartError("Quantized checkpoints are not supported. Use the original weights.")
    if config.get("hidden_act", "silu") != "silu":
        raise StartError(f"The activation {config['hidden_act']!r} is not supported, only silu.")
    try:
        heads = config["num_attention_heads"]
        default_head_size = 128 if kind == "qwen3" else config["hidden_size"] // heads
        head_size = config.get("head_dim") or default_head_size
        return Architecture(
            vocab_size=config["vocab_size"],
            hidden_size=config["hidden_size"],
            mlp_size=config["intermediate_size"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_size=head_size,
            context_length=config["max_position_embeddings"],
            norm_epsilon=config.get("rms_norm_eps", 1e-6),
            rope_frequencies=_rope_frequencies(config, head_size),
            windows=_windows(config),
            tied_head=config.get("tie_word_embeddings", False),
        )
    except KeyError as missing:
        raise StartError(f"The model's config.json lacks the field {missing}.") from None


def _windows(config: dict[str, Any]) -> tuple[int, ...]:
    layers: int = config["num_hidden_layers"]
    window: int = config.get("sliding_window", 4096) or 0
    is_mistral = config["model_type"] == "mistral"
    if config["model_type"] == "llama" or not (is_mistral or config.get("use_sliding_window")):
        return (0,) * layers
    if kinds := config.get("layer_types"):
        return tuple(window if kind == "sliding_attention" else 0 for kind in kinds)
    full_layers = 0 if is_mistral else config.get("max_window_layers", 28)
    return tuple(window if layer >= full_layers else 0 for layer in range(layers))


def _rope_frequencies(config: dict[str, Any], head_size: int) -> tuple[float, ...]:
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
