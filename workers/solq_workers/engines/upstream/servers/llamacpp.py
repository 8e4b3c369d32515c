"""llama.cpp's server. `/apply-template` renders a chat, and `/completion` continues its text.

Token ids would not do for continuing: it leaves out those that end inside a character.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote

from solq.jobs.request import JobRequest
from solq.json_text import Json
from solq.prompting.chat import Chat
from solq_workers.engines.upstream.errors import BrokenError, BusyError
from solq_workers.engines.upstream.servers.base import (
    VLLM_SAMPLING,
    Call,
    ContinuingServer,
    Facts,
    Piece,
    Rendered,
    Saved,
    as_json,
    fields_of,
    thinking_switch,
    without_final,
    without_nulls,
)
from solq_workers.engines.upstream.servers.openai import OpenAI, read_logprobs

_SAMPLERS = ["penalties", "temperature", "min_p", "top_k", "top_p"]  # in solq's order
_GREEDY = {"samplers": ["penalties", "top_k"], "top_k": 1}
_CACHE_IS_FULL = "Context size has been exceeded"


class LlamaCpp(OpenAI, ContinuingServer):
    kind = "llamacpp"
    lacks = VLLM_SAMPLING | {"return_token_ids", "add_generation_prompt"}
    _penalty_window = 32_768  # the whole context, once known; newer versions refuse -1 for that

    async def describe(self) -> Facts:
        props = await self._connection.get_if_offered(f"/props?model={quote(self.model, safe='')}")
        meta = self._listing.models[self.model].get("meta") or {}
        context = props.get("default_generation_settings", {}).get("n_ctx") or meta.get("n_ctx")
        self._penalty_window = context or self._penalty_window
        return Facts(
            [meta.get("n_params"), meta.get("size"), props.get("chat_template")],
            props.get("total_slots") or 1,
            context,
            meta.get("n_params"),
            props.get("build_info"),
        )

    async def render(self, request: JobRequest, chat: Chat) -> Rendered:
        prompt = request.prompt
        if not isinstance(prompt, str):
            chat, final = without_final(request, chat)
            body = {"model": self.model, **as_json(chat), **thinking_switch(request)}
            prompt = (await self._connection.post("/apply-template", body))["prompt"] + final
        text = {"model": self.model, "content": prompt, "add_special": True}
        return Rendered(prompt, (await self._connection.post("/tokenize", text))["tokens"])

    async def continue_from(
        self, call: Call, prompt: Rendered, saved: Saved
    ) -> AsyncGenerator[Piece]:
        assert prompt.token_ids
        body = self._sampling(call) | {
            "model": self.model,
            "prompt": prompt.token_ids,
            "n_predict": call.max_tokens,
            "json_schema": call.schema,
            "stream": True,
        }
        if saved.text:
            with_saved = [*prompt.token_ids, saved.text]
            body["prompt"] = with_saved if prompt.text is None else prompt.text + saved.text
        if call.request.logprobs is not None:
            body["n_probs"] = max(1, call.request.logprobs)
        tokens = 0
        try:
            events = self._connection.events("/completion", without_nulls(body))
            async with aclosing(events):
                async for event in events:
                    yield _piece(event, tokens)
                    tokens = event["tokens_predicted"]
        except BrokenError as error:
            if _CACHE_IS_FULL in error.quote:  # Its slots share it, and all their requests fail.
                raise BusyError("llama.cpp's KV cache overflowed") from None
            raise

    def _sampling(self, call: Call) -> Json:
        # Every field is sent, since its own defaults for `top_k` and `min_p` are not neutral.
        request = call.request
        body = fields_of(request, "temperature", "top_p", "min_p")
        body |= fields_of(request, "presence_penalty", "frequency_penalty")
        body |= {"top_k": max(0, request.top_k), "seed": call.seed, "samplers": _SAMPLERS}
        body |= {
            "repeat_penalty": request.repetition_penalty,
            "repeat_last_n": self._penalty_window,
        }
        body |= {"ignore_eos": call.ignores_eos, **thinking_switch(request)}
        return body if request.temperature else body | _GREEDY


def _piece(event: Json, tokens_before: int) -> Piece:
    piece = Piece(event["content"], event["tokens_predicted"] - tokens_before)
    if event["stop"]:
        piece.finish_reason = "length" if event["stop_type"] == "limit" else "stop"
        piece.cached_tokens = event.get("timings", {}).get("cache_n")
    elif "completion_probabilities" in event:
        piece.logprobs = read_logprobs(event["completion_probabilities"])
    return piece
