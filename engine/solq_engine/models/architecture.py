"""What a backend must know about a model, whatever its family.

A field that has a default is a setting, and its default is what Llama does. Each backend lists the
settings that it implements, and declines a model that changes any other. So a new setting is safe
to add: no backend can run a model while ignoring it.
"""

from collections.abc import Collection
from dataclasses import MISSING, dataclass, fields
from typing import NamedTuple

from solq_engine.errors import StartError, Unavailable


class Unsupported(StartError):
    """The model is sound, but of a kind that only another server can run."""


class Rope(NamedTuple):
    frequencies: tuple[float, ...]  # There is one for each pair of a head's channels.
    scale: float = 1.0  # It multiplies the rotated channels of queries and of keys.


@dataclass(frozen=True)
class LayerSettings:
    window: int = 0  # How many tokens a query sees, itself included. With 0 it sees them all.
    rope: bool = True  # Whether queries and keys are rotated by their position.
    own_rope: Rope | None = None  # The layer uses this in place of the model's.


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
    tied_head: bool
    layer_settings: tuple[LayerSettings, ...]
    rope_scale: float = 1.0
    unrotated: int = 0  # RoPE skips this many channels at a head's end. Their frequencies are 0.
    embedding_scale: float = 1.0
    query_scale: float = 1.0  # It multiplies the scores, besides the usual 1 / sqrt(head size).
    residual_scale: float = 1.0  # It multiplies what attention and the MLP add to the residual.
    logit_scale: float = 1.0
    norm_offset: float = 0.0  # It is added to the stored weights of every norm.
    output_norms: bool = False  # Whether the outputs of attention and of the MLP are normalized.
    gelu: bool = False  # Whether the MLP's activation is GELU, in its tanh form, and not SiLU.

    @property
    def layers(self) -> int:
        return len(self.layer_settings)

    @property
    def windows(self) -> tuple[int, ...]:
        return tuple(layer.window for layer in self.layer_settings)

    @property
    def layer_ropes(self) -> tuple[Rope | None, ...]:
        shared = Rope(self.rope_frequencies, self.rope_scale)
        return tuple(
            (layer.own_rope or shared) if layer.rope else None for layer in self.layer_settings
        )

    @property
    def parameters(self) -> int:
        attention = 2 * (self.heads + self.kv_heads) * self.head_size
        embeddings = self.vocab_size * (1 if self.tied_head else 2)
        return self.hidden_size * (self.layers * (attention + 3 * self.mlp_size) + embeddings)

    @property
    def kv_values_per_token(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size

    def changed_settings(self) -> dict[str, object]:
        """The settings that are not at their default, with a list for each per-layer one."""
        changed = {name: getattr(self, name) for name in _changed_fields(self)}
        for name in {name for layer in self.layer_settings for name in _changed_fields(layer)}:
            changed[name] = [getattr(layer, name) for layer in self.layer_settings]
        return changed

    def require_only(self, accepted: Collection[str]) -> None:
        """Raise `Unavailable` if the model changes a setting that is not among `accepted`."""
        if declined := sorted(self.changed_settings().keys() - accepted):
            names = " or ".join(map(repr, declined))
            raise Unavailable(f"this backend does not implement the model's setting {names}")


def _changed_fields(settings: Architecture | LayerSettings) -> list[str]:
    return [
        field.name
        for field in fields(settings)
        if field.default is not MISSING and getattr(settings, field.name) != field.default
    ]
