"""The messages between a worker and its engine process. Imports no torch.

The worker runs `python -m solq_engine FD`, where FD is one end of a `multiprocessing.Pipe`. It
sends an `EngineConfig` and gets any number of `Loading`, and then `Ready` or `StartFailed`.
From then on it sends lists of `Command`, and gets `Progress`. The engine exits as soon as the pipe
closes, even mid-step. It also exits after `Faulted`, which may come at any time.
"""

from dataclasses import dataclass, field
from typing import Literal

from solq_engine.errors import StartError

NATIVE_PRECISIONS = ("int8", "int4")
LOADING_LOG = "solq_engine.loading.progress"  # What a start logs here is sent as `Loading`.

Task = Literal["generate", "score", "embed"]  # what a request may ask of a model
NEGLIGIBLE = 0.05  # Unless it is exact, scoring follows no branch that is less likely than this.


@dataclass(frozen=True)
class EngineConfig:
    """`None` lets the engine choose."""

    model: str
    device: str = "auto"
    precision: Literal["auto", "int8", "int4", "bf16", "fp16", "fp32"] = "auto"
    kernels: str = "auto"  # auto, torch, or the name of an instruction set
    speculation: Literal["auto", "off"] = "auto"
    threads: int | None = None
    max_batch: int | None = None
    max_context: int | None = None
    kv_cache_mb: int | None = None
    weight_cache_mb: int = 0
    faulted_paths: tuple[tuple[str, str], ...] = ()  # in earlier engines, each with its cause

    def check_sizes(self) -> None:
        for name in ("threads", "max_batch", "max_context", "kv_cache_mb"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise StartError(f"The setting {name} must be at least 1, not {value}.")

    @property
    def allows_native_kernels(self) -> bool:
        return self.precision in ("auto", *NATIVE_PRECISIONS) and self.kernels != "torch"

    @property
    def requires_native_kernels(self) -> bool:
        return self.precision in NATIVE_PRECISIONS or self.kernels not in ("auto", "torch")

    @property
    def native_precision(self) -> str:
        """int4 changes a model's answers noticeably, so it has to be asked for."""
        return "int4" if self.precision == "int4" else "int8"


# Whether the output starts with reasoning: never, if the model so chooses, or from its first token.
Thinking = Literal["none", "optional", "open"]
# What opens reasoning, a label that may follow that, and what closes it.
ThoughtTags = tuple[str, str, str]
THINK: ThoughtTags = ("<think>", "", "</think>")


@dataclass(frozen=True)
class Layout:
    """How to tell reasoning and tool calls from the answer. A grammar must shape the calls."""

    thinking: Thinking = "none"
    must_call: bool = False  # There is no answer, only calls.
    triggers: tuple[str, ...] = ()  # Each of these ends the answer and starts the calls.
    calls_come_first: bool = False  # A trigger counts only at the start.
    call_head: str = ""  # what precedes a call's arguments, with NAME for the tool's name
    markers: tuple[str, ...] = ()  # special tokens that are spelled in the above
    thought_tags: ThoughtTags = THINK
    notation: Literal["json", "tags", "marks"] = "json"  # of arguments; see decoding/arguments.py
    # The tool and the name of each argument that is a string without quotes, and if it may be null.
    bare_strings: tuple[tuple[str, str, bool], ...] = ()


@dataclass(frozen=True)
class Sampling:
    max_tokens: int = 256
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0  # 0 is no limit
    min_p: float = 0.0
    seed: int = 0  # any signed 64-bit integer
    stop: tuple[str, ...] = ()
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    ignore_eos: bool = False
    grammar: str | None = None  # in llguidance's format; it binds what follows the reasoning
    logprobs: int | None = None  # how many alternatives to report beside each chosen token
    stop_token_ids: tuple[int, ...] = ()
    min_tokens: int = 0
    layout: Layout = Layout()


@dataclass(frozen=True)
class Add:
    """Start a request, or continue it after `output_ids`, whose text is not sent again."""

    id: str
    prompt_ids: list[int]
    sampling: Sampling
    priority: int = 1  # 0 is high, 1 normal, 2 low
    output_ids: list[int] = field(default_factory=list)
    cache_salt: str = ""  # prefixes are shared only between requests with the same salt
    # How many of the prompt's first tokens are expected to begin later prompts. A model with a
    # recurrent state keeps it at that token.
    shared_tokens: int = 0


@dataclass(frozen=True)
class Question:
    prompt_ids: list[int]  # They follow the request's own.
    choices: list[list[int]]  # what may come next; none may be the start of another


@dataclass(frozen=True)
class Score:
    """Start a request for the probabilities of each question's choices, which sum to 1.

    If it is `exact`, they are in proportion to the model's probabilities of all their tokens.
    Otherwise each token competes only with those of other choices, as in constrained decoding, and
    the choices of a `NEGLIGIBLE` branch share it evenly, unless greedy decoding would take it.
    """

    id: str
    prompt_ids: list[int]
    questions: list[Question]
    exact: bool = True
    priority: int = 1
    cache_salt: str = ""
    shared_tokens: int = 0


@dataclass(frozen=True)
class Embed:
    """Start a request for a vector of each text. None is ever cut."""

    id: str
    inputs: list[list[int]]  # each with its prompt and its special tokens
    priority: int = 1
    cache_salt: str = ""


@dataclass(frozen=True)
class Abort:
    """Drop a request. An unknown id is ignored."""

    id: str


@dataclass(frozen=True)
class Pace:
    """How long `Progress` may be held back from now on. First tokens and endings never are."""

    seconds: float


@dataclass(frozen=True)
class EmbeddingInfo:
    """What a model's sentence-transformers files say. Its tokenizer does any lower-casing."""

    dimensions: int
    normalized: bool  # whether its vectors have the length 1
    pooling: str
    prompts: dict[str, str]  # by name, such as `query`; one goes before a text
    default_prompt: str  # the text, which may be empty


@dataclass(frozen=True)
class Ready:
    fingerprint: str  # of all that decides the output: weights, tokenizer, template, precision
    context_length: int  # a request of this length always fits in the KV cache
    vocab_size: int
    parameters: int  # that a token uses, which say more of its speed and skill than all of them
    tokenizer_json: str
    chat_template: str | None
    special_tokens: dict[str, str]  # the template's variables, such as `bos_token`
    device: str
    precision: str
    attention: str
    threads: int
    max_batch: int
    step_tokens: int  # the token budget of one step
    kv_tokens: int
    skipped_paths: list[str]  # why each faster path stepped aside
    related_fingerprints: list[str] = field(default_factory=list)  # the same, in other arithmetic
    sampling_defaults: dict[str, float] = field(default_factory=dict)  # the model's own
    tasks: tuple[Task, ...] = ("generate",)
    embedding: EmbeddingInfo | None = None  # if it embeds


@dataclass(frozen=True)
class Loading:
    step: str  # completes "waiting for the model to", as in "download: 2.1GB of 6.2GB"
    path: str | None = None  # the fast path of a GPU that runs from now until the next message


@dataclass(frozen=True)
class Faulted:
    """The next engine is to have this among its `faulted_paths`."""

    path: str
    cause: str


@dataclass(frozen=True)
class StartFailed:
    message: str  # names the cause and the remedy


@dataclass(frozen=True)
class TokenLogprob:
    token: bytes
    logprob: float
    top: list[tuple[bytes, float]]


@dataclass(frozen=True)
class CallPiece:
    index: int
    name: str | None  # only in a call's first piece
    arguments: str


@dataclass(frozen=True)
class Scores:
    probabilities: list[list[float]]  # by question and choice


@dataclass
class Output:
    """A request's new tokens, and the text that they released.

    Only a last output may have no tokens. An end token is in `token_ids`, not `text`.
    """

    id: str
    token_ids: list[int]
    text: str
    logprobs: list[TokenLogprob] | None = None  # one per token, when asked for
    cached_tokens: int = 0  # prompt tokens that came from the prefix cache
    finish_reason: Literal["stop", "length"] | None = None
    error: tuple[str, str] | None = None  # code and message; ends the request
    reasoning: str = ""
    reasoning_tokens: int = 0  # They come first in `token_ids`.
    calls: list[CallPiece] = field(default_factory=list)
    result: Scores | None = None  # of a task that makes no text, in its only output
    vectors: bytes | None = None  # likewise: a row of little-endian float32 for each text


@dataclass(frozen=True)
class Progress:
    """What happened since the last message. Sent, even if empty, for as long as steps run."""

    outputs: list[Output]
    kv_tokens_used: int
    # The rest count from the last message.
    steps: int = 0
    step_seconds: float = 0.0
    computed_tokens: int = 0
    drafted_tokens: int = 0
    accepted_draft_tokens: int = 0
    preemptions: int = 0


Request = Add | Score | Embed  # one for each task
Command = Request | Abort | Pace
