"""Tiny requests that show what a server can do. Versions and proxies differ too much to assume."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from solq.jobs.request import JobRequest
from solq.prompting.builder import ModelCard
from solq.prompting.chat import ToolSupport, chat_for
from solq.prompting.tool_formats import HERMES
from solq_workers.engines.base import Update
from solq_workers.engines.upstream.errors import BrokenError, BusyError, RefusedError, UpstreamError
from solq_workers.engines.upstream.generation import Upstream
from solq_workers.engines.upstream.servers.base import (
    NEED_RENDERING,
    NEED_TOKENS,
    ContinuingServer,
    Saved,
    Server,
)

OnBusy = Callable[[BusyError], None]  # is called before each wait, and may raise in its place

_CHAT = JobRequest(text="Count from one to ten.", max_tokens=2, temperature=0)
_RAW = JobRequest(prompt="one two three", max_tokens=2, temperature=0)
_PENALTIES = ("repetition_penalty", "presence_penalty", "frequency_penalty")
_SCHEMA = {
    "type": "object",
    "properties": {"k": {"type": "string", "enum": ["v"]}},
    "required": ["k"],
    "additionalProperties": False,
}
_FILLER_WORDS = 40  # A prompt that shows them is at least this many tokens longer.
_FILLER = " ".join(["one", "two"] * (_FILLER_WORDS // 2))
_TOOLS = [{"type": "function", "function": {"name": "count", "description": _FILLER}}]
_CALL = {"id": "a" * 9, "function": {"name": "count", "arguments": f'{{"a": "{_FILLER * 3}"}}'}}
_ROUND_TRIP = [
    {"role": "user", "content": _CHAT.text},
    {"role": "assistant", "tool_calls": [_CALL]},
    {"role": "tool", "content": "10", "tool_call_id": _CALL["id"]},
]


async def check_health(upstream: Upstream) -> None:
    """Raises unless it generates. A health route may answer while every generation fails."""
    await _generate(upstream, _RAW if "messages" in upstream.card.unsupported else _CHAT, Saved())


class Probes:
    def __init__(self, on_busy: OnBusy) -> None:
        self._on_busy = on_busy

    async def find_abilities(self, server: Server, card: ModelCard) -> Upstream:
        upstream = Upstream(server, card, continues=False)
        has_chat = await self._try(upstream, _CHAT)  # A base model has no chat template.
        plain = await self._try(upstream, _RAW)
        request = _RAW if plain and not has_chat else _CHAT
        if isinstance(server, ContinuingServer):
            continuing = replace(upstream, continues=True)
            upstream = continuing if await self._continues(continuing, request) else upstream
        with_logprobs = await self._try(upstream, _varied(request, logprobs=1))
        works = {
            "messages": request is _CHAT,
            "prompt": plain,
            "response_format": await self._binds_to_a_schema(upstream, request),
            "logprobs": with_logprobs and with_logprobs.logprobs,
        }
        if request is _CHAT:
            tools, ends = await self._tool_support(upstream), await self._prompt_ends(upstream)
            upstream = replace(upstream, tools=tools, prompt_ends=ends)
        works["auto_tools"] = upstream.tools.shows_tools
        works["forced_tools"] = works["response_format"] or (
            upstream.tools.shows_calls and server.has_tool_choice
        )
        if server.may_ignore_penalties and plain:
            # So large a reward makes the model repeat its prompt, where it would count on.
            rewarded = await self._try(upstream, _varied(_RAW, frequency_penalty=-100))
            works |= dict.fromkeys(_PENALTIES, rewarded and rewarded.text != plain.text)
        # If even this fails, what failed above was the server and not its abilities.
        await self._run(upstream, request, Saved())
        lacks = {name for name, found in works.items() if not found} | server.lacks
        lacks |= set() if upstream.continues else NEED_TOKENS | NEED_RENDERING
        return replace(upstream, card=replace(card, unsupported=sorted(lacks)))

    async def _continues(self, upstream: Upstream, request: JobRequest) -> bool:
        if not (first := await self._try(upstream, request)):
            return False
        saved = Saved(first.text if first.raw is None else first.raw, first.tokens, first.token_ids)
        return bool(await self._try(upstream, _varied(request, max_tokens=first.tokens + 1), saved))

    async def _tool_support(self, upstream: Upstream) -> ToolSupport:
        """A template with no place for tools or calls drops them, and the prompt stays short."""
        whole = ToolSupport(HERMES, shows_tools=True, shows_calls=True, shows_results=True)
        trusting = replace(upstream, continues=False, tools=whole)

        async def size(**fields: Any) -> int:
            request = JobRequest.model_validate({"max_tokens": 1, "temperature": 0} | fields)
            answer = await self._try(trusting, request)
            return (answer and answer.prompt_tokens) or 0

        plain = await size(text=_CHAT.text)
        with_tools = await size(text=_CHAT.text, tools=_TOOLS)
        if not plain or with_tools < plain + _FILLER_WORDS:
            return ToolSupport()
        with_call = await size(messages=_ROUND_TRIP, tools=_TOOLS)
        shows_calls = with_call >= with_tools + 2 * _FILLER_WORDS
        return replace(whole, shows_calls=shows_calls, shows_results=bool(with_call))

    async def _prompt_ends(self, upstream: Upstream) -> tuple[str, str]:
        server = upstream.server
        if not (upstream.continues and isinstance(server, ContinuingServer)):
            return "", ""
        chat = chat_for(_CHAT, _CHAT.chat, ToolSupport())
        try:
            off, on = [
                await server.render(_varied(_CHAT, reasoning=r), chat) for r in (False, True)
            ]
            return await server.end_of(off), await server.end_of(on)
        except UpstreamError as error:
            if isinstance(error, RefusedError) or error.status == 404:
                return "", ""
            raise

    async def _binds_to_a_schema(self, upstream: Upstream, request: JobRequest) -> bool:
        schema = {"type": "json_schema", "json_schema": {"schema": _SCHEMA}}
        fields = request.as_given() | {"response_format": schema, "max_tokens": 16}
        answer = await self._try(upstream, JobRequest.model_validate(fields))
        # A grammar may allow white space up to the cap, and a model may think up to it.
        return answer is not None and '{"k":"v"}'.startswith("".join(answer.text.split()))

    async def _try(
        self, upstream: Upstream, request: JobRequest, saved: Saved | None = None
    ) -> Update | None:
        """None if the server cannot do this. One broken answer may be chance, but not two."""
        for _ in range(2):
            try:
                return await self._run(upstream, request, saved or Saved())
            except BrokenError as error:
                if error.is_passing:
                    raise
            except UpstreamError as error:
                if isinstance(error, RefusedError) or error.status == 404:
                    return None
                raise
        return None

    async def _run(self, upstream: Upstream, request: JobRequest, saved: Saved) -> Update:
        """It waits in place, or a tight rate limit would never let all the probes through."""
        while True:
            try:
                return await _generate(upstream, request, saved)
            except BusyError as error:
                self._on_busy(error)
                await asyncio.sleep(error.retry_after or 1)


def _varied(request: JobRequest, **fields: Any) -> JobRequest:
    return request.model_copy(update=fields)


async def _generate(upstream: Upstream, request: JobRequest, saved: Saved) -> Update:
    whole = Update("probe")
    async with aclosing(upstream.generate(whole.id, request, 0, saved)) as updates:
        async for update in updates:
            if update:
                whole.extend(update)
    return whole
