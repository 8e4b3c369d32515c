"""What the bodies of OpenAI's three generating routes have in common."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from solq.api_errors import APIError
from solq.jobs.lifecycle import Priority
from solq.jobs.request import JobRequest, ModelName, Seed, WebhookUrl, validated

_JOB_FIELDS = set(JobRequest.model_fields) - {"text", "messages", "prompt", "logprobs"}
_PRIORITY_OF_TIER = {"flex": "low", "priority": "high"}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_TEXT_PARTS = ("text", "input_text", "output_text")

TOOLS = "Tool calling"
_OTHER_CONSTRAINT = "A constraint other than `response_format`"
# These fields are refused unless empty, since ignoring one would change the answer's meaning.
_LACKING = {
    "tools": TOOLS,
    "functions": TOOLS,
    "tool_calls": TOOLS,
    "function_call": TOOLS,
    "tool_choice": TOOLS,
    "audio": "Audio",
    "logit_bias": "Logit bias",
    "moderation": "Moderation",
    "suffix": "Insertion before a suffix",
    "conversation": "A stored conversation",
    "guided_choice": _OTHER_CONSTRAINT,
    "guided_grammar": _OTHER_CONSTRAINT,
    "guided_json": _OTHER_CONSTRAINT,
    "guided_regex": _OTHER_CONSTRAINT,
    "structured_outputs": _OTHER_CONSTRAINT,
}
_MAY_DECLINE = ("tool_choice", "function_call")


def unsupported(feature: str, param: str) -> APIError:
    message = f"{feature} is not supported by solq. Leave out `{param}`."
    return APIError(400, "unsupported_feature", message, param)


def _missing(param: str) -> APIError:
    return APIError(400, "invalid_request", f"`{param}` is missing or null.", param)


class Lenient(BaseModel):
    """Ignores unknown fields, takes null as left out, and reads pandas' 20.0 as 20."""

    model_config = ConfigDict(extra="ignore", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            name: int(value) if isinstance(value, float) and value.is_integer() else value
            for name, value in given.items()
            if value is not None
        }


class Part(Lenient):
    type: str = Field(examples=["text"])
    text: str | None = None

    def as_text(self, param: str) -> str:
        if self.type not in _TEXT_PARTS:
            raise unsupported(f"Content of type {self.type[:60]!r}", param)
        if self.text is None:
            raise _missing(f"{param}.text")
        return self.text


class Turn(Lenient):
    type: str = "message"
    role: str = Field(default="", description="`system`, `developer`, `user` or `assistant`.")
    content: str | list[Part] | None = None
    tool_calls: Any = None
    function_call: Any = None

    def as_message(self, param: str) -> dict[str, str]:
        if self.type != "message":
            raise unsupported(f"An item of type {self.type[:60]!r}", param)
        if self.role in ("tool", "function") or self.tool_calls or self.function_call:
            raise unsupported(TOOLS, param)
        if self.role not in _ROLES:
            message = f"`{param}.role` must be one of: {', '.join(_ROLES)}."
            raise APIError(400, "invalid_request", message, f"{param}.role")
        if self.content is None and self.role != "assistant":
            raise _missing(f"{param}.content")
        if not isinstance(self.content, list):
            return {"role": _ROLES[self.role], "content": self.content or ""}
        texts = (part.as_text(f"{param}.content.{at}") for at, part in enumerate(self.content))
        return {"role": _ROLES[self.role], "content": "\n".join(texts)}


class Options(Lenient):
    """The shared fields. `JobRequest` checks ranges. From `top_k` on, they are solq's own."""

    also_lacking: ClassVar[dict[str, str]] = {}

    model: ModelName | None = None
    stream: bool = False
    temperature: float | None = None
    top_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: Seed | None = None
    stop: str | list[str] | None = None
    metadata: dict[str, str] | None = None
    service_tier: str | None = Field(default=None, description="`flex` is low, `priority` high.")
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    ignore_eos: bool | None = None
    priority: Priority | None = None
    timeout: float | None = None
    cache: bool | None = None
    truncate: Literal["error", "oldest_turns"] | None = None
    webhook_url: WebhookUrl | None = None
    fallback_model: ModelName | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_is_lacking(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name, feature in (_LACKING | cls.also_lacking).items():
            if given.get(name) and not (name in _MAY_DECLINE and given[name] in ("none", "auto")):
                raise unsupported(feature, name)
        if given.get("web_search_options") is not None:  # An empty object turns it on.
            raise unsupported("Web search", "web_search_options")
        return given

    def _job(self, **own: Any) -> JobRequest:
        fields = self.model_dump(include=_JOB_FIELDS, exclude_none=True)
        if tier := _PRIORITY_OF_TIER.get(self.service_tier or ""):
            fields.setdefault("priority", tier)
        if self.top_p == 0:  # OpenAI's way to ask for the likeliest token only.
            fields |= {"top_p": 1, "top_k": 1}
        if self.stop == "":
            del fields["stop"]
        return validated(JobRequest, fields | own)
