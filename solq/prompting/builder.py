"""Turns a request into the tokens that the model reads. Needs neither torch nor the weights."""

import json
import re
import secrets
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from solq.api_errors import APIError
from solq.jobs.request import JobRequest, Message

BUILTIN = "builtin"


@dataclass(frozen=True)
class ModelCard:
    """What a worker registers, so that any process can build and check that model's prompts."""

    name: str
    fingerprint: str
    context_length: int
    # An upstream's card has none of these four, since that server tokenizes the prompts.
    vocab_size: int = 0
    tokenizer_json: str = ""
    chat_template: str | None = None
    special_tokens: dict[str, str] = field(default_factory=dict)
    parameters: int | None = None  # None if the engine does not tell
    engine: str = BUILTIN  # or the kind of upstream
    unsupported: list[str] = field(default_factory=list)  # names of `upstream.FEATURES`
    context_is_assumed: bool = (
        False  # It then guides the splitting of documents and limits nothing.
    )


@dataclass(frozen=True)
class Prompt:
    token_ids: list[int]  # empty for an upstream
    size: int  # in tokens; estimated for an upstream
    max_tokens: int
    is_truncated: bool


class PromptBuilder:
    def __init__(self, card: ModelCard) -> None:
        self.card = card
        self._tokenizer = read_tokenizer(card.tokenizer_json)
        added = self._tokenizer.get_added_tokens_decoder().items()
        self._special_ids = {token.content: number for number, token in added if token.special}
        spellings = "|".join(map(re.escape, sorted(self._special_ids, key=len, reverse=True)))
        self._special = re.compile(f"({spellings or '(?!)'})")
        # SmolLM3's template, for one, turns thinking on if a message holds "/think" anywhere.
        switches = re.findall(r"""["'](/\w+)["'] in """, card.chat_template or "")
        self._control = re.compile("|".join([spellings or "(?!)", *switches]))
        self._longest_token = max(map(len, self._tokenizer.get_vocab()))

    @cached_property
    def plain_tokenizer(self) -> Tokenizer:
        """Reads a special token's spelling as ordinary text."""
        tokenizer = read_tokenizer(self.card.tokenizer_json)
        tokenizer.encode_special_tokens = True
        return tokenizer

    def build(
        self, request: JobRequest, submitted_at: float, begun_with: list[int] | None = None
    ) -> Prompt:
        """Raises `APIError`.

        A retry must get the same tokens. Templates may print the date, so it passes the same time.
        Truncation depends on the context's length, so it passes the tokens that it has kept.
        """
        context = self.card.context_length
        is_truncated = False
        if begun_with:
            token_ids = begun_with
        elif request.prompt is not None:
            token_ids = self._encode_raw(request.prompt)
        else:
            chat = request.chat
            if request.truncate == "oldest_turns":
                chat = self._drop_oldest(chat, context - (request.max_tokens or 1), submitted_at)
                is_truncated = len(chat) < len(request.chat)
            token_ids = self._encode_chat(chat, submitted_at)
        if not token_ids:
            raise APIError(400, "invalid_request", "The prompt has no tokens.", request.input_field)
        max_tokens = answer_room(self.card, request, len(token_ids))
        return Prompt(token_ids, len(token_ids), max_tokens, is_truncated)

    def _encode_raw(self, prompt: str | list[int]) -> list[int]:
        if isinstance(prompt, str):
            first = self.card.special_tokens.get("bos_token")
            has_its_start = bool(first and prompt.startswith(first))
            return self._encode(self._tokenizer, prompt, add_special_tokens=not has_its_start)
        if max(prompt) >= self.card.vocab_size:
            message = f"Token id {max(prompt)} is outside 0 to {self.card.vocab_size - 1}."
            raise APIError(400, "invalid_token_id", message, "prompt")
        return prompt

    def _encode_chat(self, chat: list[Message], submitted_at: float) -> list[int]:
        if not any(self._control.search(message.content) for message in chat):
            return self._encode(self._tokenizer, self._render(chat, submitted_at))
        # Hide what the user spelled, so that only the template's own special tokens are found.
        nonce = secrets.token_hex(16)
        hidden: dict[str, str] = {}

        def hide(match: re.Match[str]) -> str:
            return hidden.setdefault(match[0], f"{nonce}{len(hidden):06}")

        masked = [
            Message(role=message.role, content=self._control.sub(hide, message.content))
            for message in chat
        ]
        spellings = list(hidden)
        token_ids = []
        for piece in self._special.split(self._render(masked, submitted_at)):
            if piece in self._special_ids:
                token_ids.append(self._special_ids[piece])
            else:
                text = re.sub(nonce + r"(\d{6})", lambda match: spellings[int(match[1])], piece)
                token_ids += self._encode(self.plain_tokenizer, text)
        return token_ids

    def _drop_oldest(self, chat: list[Message], room: int, submitted_at: float) -> list[Message]:
        """Keeps the system messages and the most turns that fit, the last one at least."""
        starts, from_turn = chats_by_length(chat)

        def fits(start: int) -> bool:
            try:
                return len(self._encode_chat(from_turn(start), submitted_at)) <= room
            except APIError as error:
                if error.code != "context_length_exceeded":
                    raise
                return False

        return from_turn(starts[bisect_left(starts, True, hi=len(starts) - 1, key=fits)])

    def _encode(
        self, tokenizer: Tokenizer, text: str, add_special_tokens: bool = False
    ) -> list[int]:
        fewest = len(text) // self._longest_token
        if fewest > self.card.context_length:  # Tokenizing megabytes would take seconds.
            raise too_long(self.card, f"at least {fewest} tokens", None)
        # The batch call is the one that lets other threads run.
        (encoding,) = tokenizer.encode_batch_fast([text], add_special_tokens=add_special_tokens)
        return list(encoding.ids)

    def _render(self, chat: list[Message], submitted_at: float) -> str:
        """Where the template drops a later system message, all of them are joined in the first."""
        text = self._fill_template(chat, submitted_at)
        systems = [message for message in chat if message.role == "system"]
        if all(message.content.strip() in text for message in systems if message is not chat[0]):
            return text
        first = Message(role="system", content="\n\n".join(each.content for each in systems))
        others = (message for message in chat if message.role != "system")
        return self._fill_template([first, *others], submitted_at)

    def _fill_template(self, chat: list[Message], submitted_at: float) -> str:
        try:
            return self._template.render(
                messages=[{"role": message.role, "content": message.content} for message in chat],
                add_generation_prompt=True,
                enable_thinking=False,
                tools=None,
                documents=None,
                strftime_now=datetime.fromtimestamp(submitted_at, UTC).strftime,
                **self.card.special_tokens,
            )
        except TemplateError as error:
            message = f"The chat template of {self.card.name} refuses these messages: {error}"
            raise APIError(400, "invalid_messages", message, "messages") from None

    @cached_property
    def _template(self) -> Template:
        if self.card.chat_template is None:
            message = f"{self.card.name} has no chat template. Send a raw `prompt` instead."
            raise APIError(400, "no_chat_template", message, "messages")
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals["raise_exception"] = _raise_template_error
        environment.filters["tojson"] = _to_json
        # These tags only mark the assistant's text for training.
        source = re.sub(
            r"({%-?\s*)(end)?generation(\s*-?%})", r"\1\2with\3", self.card.chat_template
        )
        return environment.from_string(source)


def answer_room(card: ModelCard, request: JobRequest, prompt_tokens: int) -> int:
    """The most tokens that the answer may have. Raises `APIError` if the request does not fit."""
    # Only a `max_tokens` that the user chose is a demand; the default gives way.
    demanded = request.max_tokens if "max_tokens" in request.model_fields_set else None
    if prompt_tokens + (demanded or 1) > card.context_length:
        answer = f" and `max_tokens` asks for {demanded} more" if demanded else ""
        least = "" if card.engine == BUILTIN else "at least "
        raise too_long(card, f"{least}{prompt_tokens} tokens{answer}", request.input_field)
    return min(request.max_tokens or card.context_length, card.context_length - prompt_tokens)


def too_long(card: ModelCard, size: str, param: str | None) -> APIError:
    message = (
        f"The prompt has {size}, but the context of {card.name} holds "
        f"{card.context_length} tokens, answer included. Shorten the prompt, lower "
        "`max_tokens`, or set `truncate` to `oldest_turns` for a chat."
    )
    return APIError(400, "context_length_exceeded", message, param)


def chats_by_length(chat: list[Message]) -> tuple[list[int], Callable[[int], list[Message]]]:
    """Where a shortened chat may start, longest first, and the chat for each such start."""

    def from_turn(start: int) -> list[Message]:
        return [message for message in chat[:start] if message.role == "system"] + chat[start:]

    return [0] + [at for at, message in enumerate(chat) if message.role == "user"], from_turn


def read_tokenizer(tokenizer_json: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(tokenizer_json)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _raise_template_error(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, **options: Any) -> str:
    """Unlike Jinja's own filter, this leaves HTML unescaped, as chat templates expect."""
    return json.dumps(value, **{"ensure_ascii": False, **options})
