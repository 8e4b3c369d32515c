"""What solq asks of a kind of server."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from solq.jobs.request import JobRequest, Message
from solq.json_text import Json
from solq_workers.engines.upstream.connection import Connection

# As in the built-in engine, a model that could think first is told not to.
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
# Names of `solq.prompting.upstream.FEATURES` that need the server's tokenizer.
NEED_TOKENS = frozenset({"token_prompt", "return_token_ids", "truncate"})


@dataclass(frozen=True)
class Listing:
    """The server's answer to OpenAI's route for listing models."""

    prefix: str  # of OpenAI's routes: `/v1`, unless the URL that was given stands for that
    models: dict[str, Json]


@dataclass(frozen=True)
class Facts:
    """What a server tells about its model. None is what it does not tell."""

    weights: Any  # differs when the weights do, as far as the server shows it
    slots: int
    context_length: int | None = None
    parameters: int | None = None
    version: str | None = None


@dataclass(frozen=True)
class Rendered:
    """A prompt with the chat template applied: as text, as tokens, or as both."""

    text: str | None = None
    token_ids: list[int] | None = None


@dataclass(frozen=True)
class Saved:
    """The output that a job has already."""

    text: str = ""
    tokens: int = 0
    token_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    """One request for tokens."""

    request: JobRequest
    max_tokens: int | None  # of this call, so less those that are saved
    seed: int  # fits in 31 bits, which every server takes
    schema: Json | None

    @property
    def stop(self) -> tuple[str, ...]:
        """For a server that gives its counts only if it ends the answer. solq matches these anyway.

        With a schema, solq has to know whether the answer ended by itself.
        """
        return self.request.stop_strings if self.schema is None else ()

    @property
    def ignores_eos(self) -> bool:
        """A finished grammar allows nothing but an end token."""
        return self.request.ignore_eos and self.schema is None


@dataclass(slots=True)
class Piece:
    """One event of a server's stream."""

    text: str = ""
    tokens: int = 0  # new in this piece, or the least that it can hold
    token_ids: Sequence[int] = ()
    logprobs: Sequence[Json] = ()
    finish_reason: str | None = None
    # The server's own counts, usually in its last piece:
    completion_tokens: int | None = None  # of the whole call
    prompt_tokens: int | None = None  # without the saved output
    cached_tokens: int | None = None


class Server(ABC):
    kind: ClassVar[str]
    lacks: ClassVar[frozenset[str]] = frozenset()  # names of `solq.prompting.upstream.FEATURES`
    may_ignore_penalties: ClassVar[bool] = False

    def __init__(
        self, connection: Connection, listing: Listing, model: str, max_context: int | None
    ) -> None:
        self._connection, self._listing, self._max_context = connection, listing, max_context
        self.model = model

    @classmethod
    async def recognizes(cls, connection: Connection, listing: Listing) -> bool:
        return any(entry.get("owned_by") == cls.kind for entry in listing.models.values())

    @classmethod
    def listed_name(cls, model: str) -> str:
        return model

    @abstractmethod
    async def describe(self) -> Facts: ...

    async def weights(self) -> Any:
        """`Facts.weights`, for asking again and again."""
        return (await self.describe()).weights

    @abstractmethod
    def generate(self, call: Call) -> AsyncGenerator[Piece]:
        """Sends the request in its own form, which cannot be continued."""


class ContinuingServer(Server):
    """One that shows a chat as the model reads it, so that saved output can be put after it."""

    @abstractmethod
    async def render(self, prompt: str | list[Message]) -> Rendered: ...

    @abstractmethod
    def continue_from(self, call: Call, prompt: Rendered, saved: Saved) -> AsyncGenerator[Piece]:
        """Generates what follows `saved`, which is empty at a job's first attempt."""


def as_json(chat: list[Message]) -> list[Json]:
    return [{"role": message.role, "content": message.content} for message in chat]


def fields_of(request: JobRequest, *names: str) -> Json:
    return {name: getattr(request, name) for name in names}


def without_nulls(body: Json) -> Json:
    return {name: value for name, value in body.items() if value is not None}
