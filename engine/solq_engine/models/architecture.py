"""What a backend must know about a model, whatever its family.

A layer is a mixer, through which a token sees those before it, and then a feed-forward part. Each
of these sublayers has a type, and a backend lists the types that it runs. A sublayer that computes
something new is a new type, so that no backend can run it as if it were an old one.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import prod
from typing import ClassVar, NamedTuple

from solq_engine.errors import StartError, Unavailable
from solq_engine.protocol import Task


class Unsupported(StartError):
    """The model is sound, but of a kind that only another server can run."""


class Rope(NamedTuple):
    frequencies: tuple[float, ...]  # There is one for each pair of a head's channels.
    scale: float = 1.0  # It multiplies the rotated channels of queries and of keys.
    unrotated: int = 0  # RoPE skips this many channels at a head's end. Their frequencies are 0.


class KVPages(NamedTuple):
    """A mixer's state: a key and a value for each token, in pages that sequences may share."""

    kv_heads: int
    head_size: int

    @property
    def values_per_token(self) -> int:
        return 2 * self.kv_heads * self.head_size


class RecurrentState(NamedTuple):
    """A mixer's state: a fixed number of floats for each sequence, whatever its length."""

    matrices: tuple[int, int, int]  # heads, key channels, value channels
    history: tuple[int, int]  # the convolution's last inputs: tokens, channels

    @property
    def values(self) -> int:
        return prod(self.matrices) + prod(self.history)


@dataclass(frozen=True, kw_only=True)
class Sublayer:
    """Normalizes the residual stream, computes an update from that, and adds it to the stream.

    Its strings name its modules within a layer of the checkpoint. The defaults are Llama's.
    """

    # The fields that `fingerprint_parts` lists, wherever they differ from their defaults.
    fingerprinted: ClassVar[tuple[str, ...]] = ()

    norm: str | None  # Without one, it reads the stream as it is.
    output: str  # the last projection
    output_norm: str | None = None  # It normalizes the update.
    stream_scale: str | None = None  # a stored number, which then multiplies the stream

    def parameters(self, hidden_size: int) -> int:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Attention(Sublayer):
    """Causal attention, in which groups of query heads share a KV head."""

    fingerprinted = ("query_growth", "gated", "value_norm", "source")

    heads: int
    kv_heads: int
    head_size: int
    rope: Rope | None
    window: int = 0  # How many tokens a query sees, itself included. With 0 it sees them all.
    query_scale: float = 1.0  # It multiplies the scores, besides the usual 1 / sqrt(head size).
    # A factor and a period. The scores grow by that factor times log(1 + position // period).
    query_growth: tuple[float, int] | None = None
    gated: bool = False  # Each head's query is stored with a gate, which scales the head's result.
    value_norm: bool = False  # Whether each value is normalized, without gains.
    source: int | None = None  # the layer whose keys and values it reads, if it has none of its own
    norm: str = "input_layernorm"
    qkv: tuple[str, ...] = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")  # or fused
    head_norms: tuple[str, str] | None = None  # of each query and each key
    output: str = "self_attn.o_proj"

    @property
    def state(self) -> KVPages | None:
        return KVPages(self.kv_heads, self.head_size) if self.source is None else None

    def parameters(self, hidden_size: int) -> int:
        heads = (2 + self.gated) * self.heads + (2 * self.kv_heads if self.state else 0)
        return heads * self.head_size * hidden_size


@dataclass(frozen=True, kw_only=True)
class DeltaNet(Sublayer):
    """Gated DeltaNet: a short convolution, and then for each head a matrix from keys to values."""

    fingerprinted = ("key_heads", "key_size")

    heads: int  # of values. A group of them shares each key head.
    key_heads: int
    head_size: int
    key_size: int
    taps: int  # of the convolution
    norm: str = "input_layernorm"
    module: str = "linear_attn"
    output: str = "linear_attn.out_proj"

    @property
    def channels(self) -> list[int]:
        """Of the queries, the keys and the values."""
        return [self.key_heads * self.key_size] * 2 + [self.heads * self.head_size]

    @property
    def state(self) -> RecurrentState:
        matrices = self.heads, self.key_size, self.head_size
        return RecurrentState(matrices, (self.taps - 1, sum(self.channels)))

    def parameters(self, hidden_size: int) -> int:
        return (sum(self.channels) + 2 * self.heads * (self.head_size + 1)) * hidden_size


@dataclass(frozen=True, kw_only=True)
class Dense(Sublayer):
    """A gated MLP."""

    size: int
    gelu: bool = False  # Whether the activation is GELU, in its tanh form, and not SiLU.
    norm: str = "post_attention_layernorm"
    gate_up: tuple[str, ...] = ("mlp.gate_proj", "mlp.up_proj")  # or fused
    output: str = "mlp.down_proj"

    def parameters(self, hidden_size: int) -> int:
        return 3 * self.size * hidden_size


@dataclass(frozen=True, kw_only=True)
class Experts(Sublayer):
    """Many gated MLPs, of which a router chooses a few for each token, and weighs them."""

    fingerprinted = ("active", "normalized", "gelu")

    count: int
    active: int
    size: int
    normalized: bool = True  # Whether the weights of the chosen sum to 1, or those of all.
    gelu: bool = False
    shared: Dense | None = None  # Every token uses it, weighed by the sigmoid of `shared_gate`.
    # It reads the stream through its own norm. Its update is added to that of the experts, once
    # `routed_norm` has normalized theirs.
    beside: Dense | None = None
    norm: str = "post_attention_layernorm"
    router: str = "mlp.gate"
    # Gains that the router has in place of the norm's, and a factor for each expert's result.
    router_scales: tuple[str, str] | None = None
    output: str = "mlp.experts"  # It holds all their projections, stacked or one expert at a time.
    shared_gate: str = "mlp.shared_expert_gate"
    routed_norm: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.active <= self.count or self.size < 1:
            raise ValueError(f"a token cannot use {self.active} of {self.count} experts")

    @property
    def shared_count(self) -> int:
        """The shared MLP is cut into experts of the same size as the others."""
        return -(-self.shared.size // self.size) if self.shared else 0

    def parameters(self, hidden_size: int) -> int:
        others = sum(mlp.parameters(hidden_size) for mlp in (self.shared, self.beside) if mlp)
        return self.count * (3 * self.size + 1) * hidden_size + others

    def idle_parameters(self, hidden_size: int) -> int:
        """Those that a token does not use."""
        return (self.count - self.active) * 3 * self.size * hidden_size


@dataclass(frozen=True, kw_only=True)
class LayerEmbedding(Sublayer):
    """Adds an embedding of the token that is the layer's own, through a gate on the stream."""

    size: int
    norm: None = None
    gate: str = "per_layer_input_gate"
    output: str = "per_layer_projection"
    output_norm: str = "post_per_layer_input_norm"

    @property
    def table_scale(self) -> float:
        """A stored embedding is scaled, and averaged with a projection of the token's first."""
        return float((self.size / 2) ** 0.5)

    def parameters(self, hidden_size: int) -> int:
        return 3 * self.size * hidden_size


class Layer(NamedTuple):
    mixer: Attention | DeltaNet
    feed_forward: Dense | Experts


@dataclass(frozen=True)
class Architecture:
    """A decoder: an embedding, its layers, and a head that turns hidden states into logits."""

    tasks: ClassVar[tuple[Task, ...]] = ("generate", "score")

    vocab_size: int
    hidden_size: int
    context_length: int
    norm_epsilon: float
    tied_head: bool
    rope: Rope  # The config's. A layer may have another, or none.
    layers: Sequence[Layer]
    embedding_scale: float = 1.0
    residual_scale: float = 1.0  # It multiplies each sublayer's update.
    logit_scale: float = 1.0
    logit_cap: float = 0.0  # Unless it is 0, logits become cap * tanh(logit / cap).
    layer_embedding: LayerEmbedding | None = None  # It ends every layer.
    norm_offset: float = 0.0  # It is added to the stored weights of every norm.
    overflows_fp16: bool = False  # Its activations are too large for that.
    # Patterns and their replacements, which move stored names under `model.` and `lm_head.`
    renames: tuple[tuple[str, str], ...] = ()

    @property
    def attentions(self) -> list[Attention]:
        return [mixer for mixer, _ in self.layers if isinstance(mixer, Attention)]

    @property
    def sublayers(self) -> list[tuple[int, Sublayer]]:
        """In the order in which they run, each with the index of its layer."""
        last = [self.layer_embedding] if self.layer_embedding else []
        return [(at, part) for at, layer in enumerate(self.layers) for part in (*layer, *last)]

    @property
    def parameters(self) -> int:
        width = self.hidden_size * (1 if self.tied_head else 2)
        width += len(self.layers) * self.layer_embedding.size if self.layer_embedding else 0
        inner = sum(sublayer.parameters(self.hidden_size) for _, sublayer in self.sublayers)
        return self.vocab_size * width + inner

    @property
    def active_parameters(self) -> int:
        """Less the experts that a token does not use."""
        experts = (part for _, part in self.sublayers if isinstance(part, Experts))
        return self.parameters - sum(part.idle_parameters(self.hidden_size) for part in experts)

    @property
    def kv_values_per_token(self) -> int:
        return sum(mixer.state.values_per_token for mixer in self.attentions if mixer.state)

    @property
    def recurrent_values(self) -> int:
        """The floats of one sequence's recurrent state, in all layers."""
        return sum(mixer.state.values for mixer, _ in self.layers if isinstance(mixer, DeltaNet))

    @cached_property
    def second_row_cost(self) -> float:
        """How much more of the weights a step reads for a second row, which takes other experts."""
        hidden, read, more = self.hidden_size, self.vocab_size * self.hidden_size, 0.0
        for _, part in self.sublayers:
            read += part.parameters(hidden)
            if isinstance(part, Experts):
                unused = part.idle_parameters(hidden)
                read, more = read - unused, more + unused * part.active / part.count
        return more / read

    def with_attention(self, change: Callable[[Attention], Attention]) -> "Architecture":
        layers = [
            Layer(change(mixer) if isinstance(mixer, Attention) else mixer, feed_forward)
            for mixer, feed_forward in self.layers
        ]
        return replace(self, layers=layers)

    @property
    def first_layer(self) -> tuple[Attention, Dense]:
        """Of a Llama, which other families start from."""
        attention, dense = self.layers[0]
        assert isinstance(attention, Attention) and isinstance(dense, Dense)
        return attention, dense

    def require_types(self, types: Collection[type[Sublayer]]) -> None:
        """Raise `Unavailable` unless each sublayer has exactly one of these types."""
        used = {type(sublayer) for _, sublayer in self.sublayers}
        if declined := sorted(each.__name__ for each in used if each not in types):
            raise Unavailable(f"this backend does not run layers of type {' or '.join(declined)}")

    def fingerprint_parts(self) -> tuple[list[object], list[str], dict[str, object]]:
        """All that decides the output and that the weights do not settle, as jobs have it stored.

        The last part holds only what differs from Llama. So a new entry there leaves the
        fingerprints of all earlier models as they were.
        """
        mixers, dense = self.attentions, self.layers[0].feed_forward
        first, unusual = mixers[0], [_unusual(sublayer) for _, sublayer in self.sublayers]
        ropes = [mixer.rope for mixer in mixers]
        own_ropes = [None if rope is None or rope is self.rope else rope[:2] for rope in ropes]
        values_and_llamas = {
            "rope": ([rope is not None for rope in ropes], [True] * len(ropes)),
            "own_rope": (own_ropes, [None] * len(ropes)),
            "rope_scale": (self.rope.scale, 1),
            "unrotated": (self.rope.unrotated, 0),
            "embedding_scale": (self.embedding_scale, 1),
            "query_scale": (first.query_scale, 1),
            "residual_scale": (self.residual_scale, 1),
            "logit_scale": (self.logit_scale, 1),
            "norm_offset": (self.norm_offset, 0),
            "output_norms": (first.output_norm is not None, False),
            "gelu": (dense.gelu, False),
            "logit_cap": (self.logit_cap, 0),
            "sublayers": (unusual, [{}] * len(unusual)),
        }
        return (
            [first.heads, first.head_size, self.norm_epsilon, [mixer.window for mixer in mixers]],
            [f"{frequency:.6e}" for frequency in self.rope.frequencies],
            {name: value for name, (value, llamas) in values_and_llamas.items() if value != llamas},
        )


def _unusual(sublayer: Sublayer) -> dict[str, object]:
    return {
        field.name: value
        for field in fields(sublayer)
        if field.name in sublayer.fingerprinted
        and (value := getattr(sublayer, field.name)) != field.default
    }
