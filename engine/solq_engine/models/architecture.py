"""What a backend must know about a model, whatever its family.

A field that has a default is a setting, and its default is what Llama does. Each backend lists the
settings that it implements, and declines a model that changes any other. So a new setting is safe
to add: no backend can run a model while ignoring it.
"""

from collections.abc import Collection
from dataclasses import MISSING, dataclass, fields

from solq_engine.errors import Unavailable


@dataclass(frozen=True)
class LayerSettings:
    window: int = 0  # How many tokens a query sees, itself included. With 0 it sees them all.
    rope: bool = True  # Whether queries and keys are rotated by their position.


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

    @property
    def layers(self) -> int:
        return len(self.layer_settings)

    @property
    def windows(self) -> tuple[int, ...]:
        return tuple(layer.window for layer in self.layer_settings)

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
