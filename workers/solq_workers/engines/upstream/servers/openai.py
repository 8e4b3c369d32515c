"""Any server with OpenAI's routes. It cannot continue a job, so text is withheld until it is whole.

The other kinds fall back on these routes too, where their own fail the probes.
"""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import ClassVar

from solq.jobs.records import logprob_entry
from solq.json_text import Json
from solq_workers.engines.upstream.connection import Connection
from solq_workers.engines.upstream.errors import RefusedError
from solq_workers.engines.upstream.servers.base import (
    NEED_TOKENS,
    VLLM_SAMPLING,
    Call,
    Facts,
    Listing,
    Piece,
    Server,
    as_json,
    fields_of,
    without_nulls,
)

_SLOTS = 16
_MOST_STOP_STRINGS = 4
_OTHER_NAMES_FOR_STOP = ("eos", "eos_token", "end_turn", "stop_sequence", "tool_calls")
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window")


class OpenAI(Server):
    kind = "openai"
    lacks: ClassVar[frozenset[str]] = (
        NEED_TOKENS
        | VLLM_SAMPLING
        | {
            "top_k",
            "min_p",
            "repetition_penalty",
            "ignore_eos",
        }
    )
    _chat_cap = "max_tokens"
    _takes_effort = True

    @classmethod
    async def recognizes(cls, connection: Connection, listing: Listing) -> bool:
        return cls is OpenAI or await super().recognizes(connection, listing)

    async def describe(self) -> Facts:
        return Facts(self._connection.address, _SLOTS, self._listed_context())

    async def generate(self, call: Call) -> AsyncGenerator[Piece]:
        route, body = self._own_form(call)
        try:
            async with aclosing(self._stream(route, body)) as pieces:
                async for piece in pieces:
                    yield piece
        except RefusedError as error:
            if error.code == "context_length_exceeded" or "messages" not in body:
                raise
            if "max_tokens" in body and "max_completion_tokens" in error.quote:
                # OpenAI's newer models take only this name, which most other servers do not know.
                self._chat_cap = "max_completion_tokens"
            elif body.get("reasoning_effort") and "reasoning_effort" in error.quote:
                self._takes_effort = False  # The model cannot think, which is no error in solq.
            else:
                raise
            async with aclosing(self.generate(call)) as pieces:
                async for piece in pieces:
                    yield piece

    def _listed_context(self) -> int | None:
        entry = self._listing.models[self.model]
        return next((entry[name] for name in _CONTEXT_FIELDS if entry.get(name)), None)

    def _sampling(self, call: Call) -> Json:
        request = call.request
        body = fields_of(request, "temperature", "top_p")
        # Some services refuse these fields, so they are sent only when they would have an effect.
        body["presence_penalty"] = request.presence_penalty or None
        body["frequency_penalty"] = request.frequency_penalty or None
        body["seed"] = None if request.seed is None else call.seed
        body["reasoning_effort"] = "medium" if request.reasoning and self._takes_effort else None
        if request.top_k == 1:
            body["temperature"] = 0
        return body

    def _own_form(self, call: Call) -> tuple[str, Json]:
        request = call.request
        body = self._sampling(call) | {"response_format": self._response_format(call)}
        if 0 < len(call.stop) <= _MOST_STOP_STRINGS:
            body["stop"] = call.stop
        if request.prompt is not None:
            body |= {"prompt": request.prompt, "max_tokens": call.max_tokens}
            return "/completions", body | {"logprobs": request.logprobs}
        body |= as_json(call.chat) | {self._chat_cap: call.max_tokens}
        if call.chat.tools:
            body["tool_choice"] = "required" if request.must_call else "auto"
            body["parallel_tool_calls"] = request.may_call_many
        if request.logprobs is not None:
            body |= {"logprobs": True, "top_logprobs": request.logprobs}
        return "/chat/completions", body

    async def _stream(self, route: str, body: Json) -> AsyncGenerator[Piece]:
        always = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}}
        path = self._listing.prefix + route
        async with aclosing(self._connection.events(path, without_nulls(body) | always)) as events:
            async for event in events:
                yield _piece(event)

    @staticmethod
    def _response_format(call: Call) -> Json | None:
        given = call.request.response_format
        if call.answer_is_a_call:
            return {"type": "json_schema", "json_schema": {"name": "call", "schema": call.schema}}
        if call.schema is None or given is None:
            return None
        if given.json_schema is None:
            return {"type": "json_object"}
        schema = given.json_schema.model_dump(by_alias=True, exclude_none=True)
        return {"type": "json_schema", "json_schema": {"name": "response"} | schema}


def _piece(event: Json) -> Piece:
    piece = Piece()
    for choice in event.get("choices") or ():
        delta = choice.get("delta") or {}
        piece.text = choice.get("text") or delta.get("content") or ""
        piece.reasoning = delta.get("reasoning_content") or delta.get("reasoning") or ""
        piece.calls = [_call_piece(*each) for each in enumerate(delta.get("tool_calls") or ())]
        piece.token_ids = choice.get("token_ids") or ()
        piece.tokens = len(piece.token_ids) or int(
            bool(piece.text or piece.reasoning or piece.calls)
        )
        reason = choice.get("finish_reason") or None
        piece.finish_reason = "stop" if reason in _OTHER_NAMES_FOR_STOP else reason
        if logprobs := choice.get("logprobs"):
            in_columns = "token_logprobs" in logprobs
            piece.logprobs = (
                _from_columns(logprobs) if in_columns else read_logprobs(logprobs.get("content"))
            )
    if usage := event.get("usage"):
        piece.completion_tokens = usage.get("completion_tokens")
        piece.prompt_tokens = usage.get("prompt_tokens")
        piece.cached_tokens = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return piece


def _call_piece(place: int, call: Json) -> Json:
    function = call.get("function") or {}
    texts = {name: function.get(name) or "" for name in ("name", "arguments")}
    return {"index": call.get("index", place), **texts}


def read_logprobs(entries: Iterable[Json] | None) -> list[Json]:
    """From the shape of a chat completion, which llama.cpp's and Ollama's own routes use too."""

    def token(entry: Json) -> tuple[bytes, float]:
        spelling = bytes(entry.get("bytes") or _encode(entry["token"]))
        # JSON has no infinity, so some servers write null for it.
        return spelling, float("-inf") if entry["logprob"] is None else entry["logprob"]

    return [
        logprob_entry(*token(entry), map(token, entry.get("top_logprobs") or ()))
        for entry in entries or ()
    ]


def _from_columns(columns: Json) -> list[Json]:
    tops = columns.get("top_logprobs") or [None] * len(columns["tokens"])
    return [
        logprob_entry(_encode(token), logprob, ((_encode(t), p) for t, p in (top or {}).items()))
        for token, logprob, top in zip(
            columns["tokens"], columns["token_logprobs"], tops, strict=True
        )
    ]


def _encode(token: str) -> bytes:
    return token.encode(errors="replace")
