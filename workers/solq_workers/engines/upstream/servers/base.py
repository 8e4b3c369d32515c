"""What solq asks of a kind of server."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from solq.jobs.request import JobRequest
from solq.json_text import Json
from solq.prompting.builder import Thinking
from solq.prompting.chat import Chat, arguments_text
from solq_workers.engines.upstream.connection import Connection
from solq_workers.engines.upstream.errors import RefusedError

# Names of `solq.prompting.upstream.FEATURES` that need the server's tokenizer.
NEED_TOKENS = frozenset({"token_prompt", "return_token_ids", "truncate"})
# These need a server that shows a chat as the model reads it.
NEED_RENDERING = frozenset({"continue_final_message", "add_generation_prompt"})
VLLM_SAMPLING = frozenset({"stop_token_ids", "min_tokens"})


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

    text: str = ""  # as the server wrote it, with any reasoning
    tokens: int = 0
    token_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    """One request for tokens."""

    request: JobRequest
    max_tokens: int | None  # of this call, so less those that are saved
    seed: int  # fits in 31 bits, which every server takes
    schema: Json | None
    chat: Chat = field(default_factory=lambda: Chat([]))
    thinking: Thinking = "none"
    min_tokens: int = 0  # of this call

    @property
    def answer_is_a_call(self) -> bool:
        """Whether `schema` stands in for the server's own tool calling."""
        return self.request.must_call and not self.chat.tools

    @property
    def stop(self) -> tuple[str, ...]:
        """For a server that gives its counts only if it ends the answer. solq matches these anyway.

        With a schema, solq has to know whether the answer ended by itself. A server would
        also stop in the reasoning or in a call.
        """
        is_all_answer = not (self.request.reasoning or self.thinking == "open" or self.chat.tools)
        is_free = self.schema is None and is_all_answer and not self.min_tokens
        return self.request.stop_strings if is_free else ()

    @property
    def ignores_eos(self) -> bool:
        """A finished grammar allows nothing but an end token."""
        return self.request.ignore_eos and self.schema is None and not self.chat.tools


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
    # From a chat route that tells these from the answer:
    reasoning: str = ""
    calls: Sequence[Json] = ()  # with `index`, `name` and `arguments`, each a piece of the whole


class Server(ABC):
    kind: ClassVar[str]
    lacks: ClassVar[frozenset[str]] = frozenset()  # names of `solq.prompting.upstream.FEATURES`
    may_ignore_penalties: ClassVar[bool] = False
    has_tool_choice: ClassVar[bool] = True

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
    async def render(self, request: JobRequest, chat: Chat) -> Rendered:
        """The request's raw prompt if it has one, and otherwise this chat."""

    async def end_of(self, prompt: Rendered) -> str:
        """Enough of its text to show whether it opens the reasoning."""
        return prompt.text or ""

    @abstractmethod
    def continue_from(self, call: Call, prompt: Rendered, saved: Saved) -> AsyncGenerator[Piece]:
        """Generates what follows `saved`, which is empty at a job's first attempt."""


def as_json(chat: Chat) -> Json:
    """The fields of OpenAI's chat route, where a call's arguments are text."""

    def call_as_json(call: Json) -> Json:
        function = call["function"]
        return call | {"function": function | {"arguments": arguments_text(function["arguments"])}}

    messages = [
        turn | {"tool_calls": [call_as_json(call) for call in turn["tool_calls"]]}
        if "tool_calls" in turn
        else turn
        for turn in chat.messages
    ]
    return without_nulls({"messages": messages, "tools": chat.tools})


def without_final(request: JobRequest, chat: Chat) -> tuple[Chat, str]:
    """The chat up to a message that is to be continued, and that message's text."""
    if not request.continue_final_message:
        return chat, ""
    *earlier, final = chat.messages
    if final["role"] != "assistant" or not earlier:
        cause = "on this upstream, `continue_final_message` continues only the assistant's answer"
        raise RefusedError(cause, code="unsupported_feature")
    return Chat(earlier, chat.tools), final["content"]


def thinking_switch(request: JobRequest) -> Json:
    """As in the built-in engine, a model that could think first does so only when it is asked."""
    return {"chat_template_kwargs": {"enable_thinking": request.reasoning}}


def fields_of(request: JobRequest, *names: str) -> Json:
    return {name: getattr(request, name) for name in names}


def without_nulls(body: Json) -> Json:
    return {name: value for name, value in body.items() if value is not None}
