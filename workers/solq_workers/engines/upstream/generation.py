"""Takes one job through an upstream: renders and checks its prompt, and streams its answer."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from solq.api_errors import APIError
from solq.jobs.request import JobRequest
from solq.prompting.builder import ModelCard, answer_room, chats_by_length
from solq.prompting.grammar import schema_of
from solq.prompting.upstream import estimate_tokens, fewest_tokens
from solq_workers.engines.base import Update
from solq_workers.engines.upstream.errors import BrokenError, RefusedError, UpstreamError
from solq_workers.engines.upstream.output import OutputBuffer
from solq_workers.engines.upstream.servers.base import (
    Call,
    ContinuingServer,
    Piece,
    Rendered,
    Saved,
    Server,
)

_LEAST_DEFAULT_TOKENS = 256


@dataclass(frozen=True)
class Upstream:
    """A server, with what the probes found out about it."""

    server: Server
    card: ModelCard
    continues: bool

    async def generate(
        self, job_id: str, request: JobRequest, seed: int, saved: Saved
    ) -> AsyncGenerator[Update | None]:
        """Yields for each event of the stream: None if it releases nothing.

        The last update ends the job. Raises only `UpstreamError`.
        """
        try:
            async with aclosing(self._generate(job_id, request, seed, saved)) as updates:
                async for update in updates:
                    yield update
        except APIError as error:
            raise RefusedError(error.message.rstrip("."), code=error.code) from None
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            cause = f"the upstream's answer is not in {self.server.kind}'s format"
            raise BrokenError(f"{cause} ({type(error).__name__})") from None

    async def _generate(
        self, job_id: str, request: JobRequest, seed: int, saved: Saved
    ) -> AsyncGenerator[Update | None]:
        schema = schema_of(request.response_format)
        # No server can enter a grammar half way, so such a job starts again after a fault.
        is_withheld = schema is not None or not self.continues
        if is_withheld and saved.tokens:
            cause = "the job has saved output, and this upstream no longer continues one"
            raise RefusedError(cause, code="cannot_continue")
        prompt, is_truncated = await self._render(request)
        counted = len(prompt.token_ids) if prompt and prompt.token_ids is not None else None
        room = self._room(request, counted)
        left = None if room is None else room - saved.tokens
        # With its first seed, a continued job would draw the same random numbers again.
        call = Call(request, left, (seed + saved.tokens) % 2**31, schema)
        output = OutputBuffer(job_id, call, saved, is_withheld, counted)
        prompt_ids = prompt.token_ids if prompt and request.return_token_ids else None
        async with aclosing(self._pieces(call, prompt, saved)) as pieces:
            try:
                async for piece in pieces:
                    update = output.push(piece)
                    if update and prompt_ids:
                        update.prompt_token_ids = prompt_ids
                    yield update
                    if output.hit_stop_string:
                        break
            except UpstreamError:
                if not output.has_ended:  # Otherwise only the counts after its end were lost.
                    raise
        last = output.finish()
        if counted is None:
            _refuse_if_cut(request, last.prompt_tokens)
        ran_out = last.finish_reason == "length" and (
            request.max_tokens is None or saved.tokens + output.tokens < request.max_tokens
        )
        yield replace(last, prompt_token_ids=prompt_ids, depends_on_context=is_truncated or ran_out)

    async def _render(self, request: JobRequest) -> tuple[Rendered | None, bool]:
        """Also says whether old turns were dropped."""
        server = self.server
        if not (self.continues and isinstance(server, ContinuingServer)):
            return None, False
        if isinstance(request.prompt, list):
            return Rendered(token_ids=request.prompt), False
        whole = await server.render(request.prompt or request.chat)
        room = self.card.context_length - (request.max_tokens or 1)
        if request.truncate == "error" or request.prompt or len(whole.token_ids or ()) <= room:
            return whole, False
        starts, chat_from = chats_by_length(request.chat)
        low, high = 0, len(starts) - 1
        while low < high:
            middle = (low + high) // 2
            fits = len((await server.render(chat_from(starts[middle]))).token_ids or ()) <= room
            low, high = (low, middle) if fits else (middle + 1, high)
        return await server.render(chat_from(starts[low])), True

    def _room(self, request: JobRequest, prompt_tokens: int | None) -> int | None:
        """The most tokens that the answer may have. None leaves that to the server."""
        if prompt_tokens is not None and not self.card.context_is_assumed:
            return answer_room(self.card, request, prompt_tokens)
        if request.max_tokens is None and (request.prompt or prompt_tokens):
            # The routes for raw prompts would stop after as few as 16.
            size = prompt_tokens or estimate_tokens(request)
            return max(_LEAST_DEFAULT_TOKENS, self.card.context_length - size)
        return request.max_tokens

    async def _pieces(
        self, call: Call, prompt: Rendered | None, saved: Saved
    ) -> AsyncGenerator[Piece]:
        if call.max_tokens is not None and call.max_tokens <= 0:
            yield Piece(finish_reason="length")
            return
        server = self.server
        if prompt and isinstance(server, ContinuingServer):
            pieces = server.continue_from(call, prompt, saved)
        else:
            pieces = server.generate(call)
        try:
            async with aclosing(pieces):
                async for piece in pieces:
                    yield piece
        except RefusedError as error:
            if not saved.tokens or error.code != "context_length_exceeded":
                raise
            yield Piece(finish_reason="length")  # The saved output has filled the context.


def _refuse_if_cut(request: JobRequest, tokens_read: int | None) -> None:
    """Some servers drop a part of a long prompt in silence, and only their count betrays it."""
    if tokens_read and tokens_read < (fewest := fewest_tokens(request)):
        cause = (
            f"the upstream read only {tokens_read} tokens of a prompt that has at least {fewest}. "
            "Shorten the prompt, or give the upstream a longer context"
        )
        raise RefusedError(cause, code="context_length_exceeded")
