"""The body of a job. Every route that generates text translates onto it."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from solq.api_errors import APIError
from solq.jobs.lifecycle import Priority

MAX_METADATA_BYTES = 16_384
_CHARACTERS_PER_TOKEN = 4


def _is_small(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(metadata, ensure_ascii=False).encode()) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes of JSON")
    return metadata


Model = TypeVar("Model", bound=BaseModel)
Metadata = Annotated[dict[str, Any], AfterValidator(_is_small)]
Seed = Annotated[int, Field(ge=-(2**63), lt=2**63)]
TokenId = Annotated[int, Field(ge=0, lt=2**31)]
StopString = Annotated[str, Field(min_length=1, max_length=256)]
ModelName = Annotated[str, Field(min_length=1, max_length=500)]
WebhookUrl = Annotated[str, Field(max_length=2000, pattern=r"^https?://\S+$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Message(Strict):
    role: Literal["system", "user", "assistant"]
    content: str


class JsonSchema(Strict):
    name: str | None = None
    description: str | None = None
    strict: bool | None = None
    definition: dict[str, Any] = Field(alias="schema")


class ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise ValueError("give `json_schema` when, and only when, `type` is `json_schema`")
        return self


class JobRequest(Strict):
    """Give exactly one of `text`, `messages` and `prompt`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"text": "What is the capital of France?", "max_tokens": 64},
                {
                    "messages": [
                        {"role": "system", "content": "Answer in one sentence."},
                        {"role": "user", "content": "Why is the sky blue?"},
                    ],
                    "temperature": 0,
                    "priority": "high",
                },
            ]
        }
    )

    text: str | None = Field(default=None, description="One user message.")
    messages: list[Message] | None = Field(default=None, max_length=10_000, description="A chat.")
    prompt: str | list[TokenId] | None = Field(
        default=None, description="Raw text or token ids, with no chat template."
    )
    model: ModelName | None = None
    max_tokens: int | None = Field(
        default=256, ge=1, le=10_000_000, description="Null allows all that the context holds."
    )
    temperature: float = Field(default=0.7, ge=0, le=2, description="0 is greedy.")
    top_p: float = Field(default=0.9, gt=0, le=1)
    top_k: int = Field(default=0, ge=-1, lt=2**31, description="0 and -1 set no limit.")
    min_p: float = Field(default=0, ge=0, le=1)
    seed: Seed | None = None
    stop: StopString | Annotated[list[StopString], Field(max_length=16)] | None = None
    repetition_penalty: float = Field(default=1, ge=0.01, le=10)
    presence_penalty: float = Field(default=0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0, ge=-2, le=2)
    ignore_eos: bool = False
    response_format: ResponseFormat | None = None
    logprobs: int | None = Field(
        default=None, ge=0, le=20, description="Report each token, with this many alternatives."
    )
    priority: Priority = "normal"
    timeout: float | None = Field(
        default=None, gt=0, le=365 * 86_400, description="Seconds from submission."
    )
    cache: bool = Field(
        default=True, description="A greedy or seeded job may reuse an identical one's result."
    )
    truncate: Literal["error", "oldest_turns"] = "error"
    return_token_ids: bool = False
    metadata: Metadata | None = None
    webhook_url: WebhookUrl | None = None
    fallback_model: ModelName | None = Field(
        default=None, description="Takes over if `model` is down before the first token."
    )

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if sum(given is not None for given in (self.text, self.messages, self.prompt)) != 1:
            raise ValueError("give exactly one of `text`, `messages` and `prompt`")
        if not self.prompt and not any(message.content.strip() for message in self.chat):
            raise ValueError(f"`{self.input_field}` is empty; give the model something to read")
        return self

    @property
    def input_field(self) -> str:
        if self.prompt is not None:
            return "prompt"
        return "messages" if self.text is None else "text"

    @property
    def chat(self) -> list[Message]:
        if self.text is not None:
            return [Message(role="user", content=self.text)]
        return self.messages or []

    @property
    def stop_strings(self) -> tuple[str, ...]:
        return (self.stop,) if isinstance(self.stop, str) else tuple(self.stop or ())

    def estimate_prompt_tokens(self) -> int:
        """For scheduling a job that has not been tokenized yet."""
        if isinstance(self.prompt, list):
            return len(self.prompt)
        characters = len(self.prompt or "") + sum(len(message.content) for message in self.chat)
        return characters // _CHARACTERS_PER_TOKEN + 1

    def as_given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, by_alias=True)

    def result_identity(self) -> bytes | None:
        """All that decides the output, bar the weights. None if the output is left to chance."""
        if self.temperature > 0 and self.seed is None:
            return None
        fields = self.model_dump(
            exclude={"model", "priority", "timeout", "cache", "metadata", "webhook_url"}
            | {"fallback_model"}
        )
        return json.dumps(fields).encode()


def validated(model: type[Model], given: Any) -> Model:
    """Raises `APIError`."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def invalid_request(problems: Sequence[Any]) -> APIError:
    """Puts pydantic's list of errors into words, without repeating the user's text."""
    described: list[tuple[str, str]] = []
    for problem in problems[:3]:
        # Union members show up in the path as type names, which mean nothing to a user.
        steps = [str(step)[:60] for step in problem["loc"]]
        path = ".".join(
            step
            for step in steps
            if step not in ("str", "int", "constrained-str") and "[" not in step
        )
        unknown = problem["type"] == "extra_forbidden"
        reason = "unknown field; check its spelling" if unknown else problem["msg"]
        described.append((path, reason.removeprefix("Value error, ")))
    message = "; ".join(f"`{path}`: {reason}" if path else reason for path, reason in described)
    return APIError(400, "invalid_request", f"Invalid request: {message}.", described[0][0] or None)
