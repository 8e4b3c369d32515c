"""Turns a request into the tokens that the model reads. Needs neither torch nor the weights."""

import re
import secrets
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from os.path import commonprefix
from typing import Any, Literal

from tokenizers import Tokenizer

from solq.api_errors import APIError
from solq.jobs.embedding import Embedding
from solq.jobs.request import JobRequest, Message, Task
from solq.jobs.request_template import RequestTemplate
from solq.jobs.scoring import Scoring
from solq.prompting.chat import ToolSupport, chat_for
from solq.prompting.embedding import EmbeddingPrompts, Pieces
from solq.prompting.grammar import tool_grammar
from solq.prompting.markers import Markers, Mask, unflagged_markers
from solq.prompting.questions import AnswerTokens, QuestionTokens, split_at_questions
from solq.prompting.shared_ends import SharedEnds, may_cut_between_words
from solq.prompting.template import REFUSALS, THINK, ChatTemplate, ThoughtTags
from solq.prompting.tool_formats import Notation, ToolFormat

Thinking = Literal["none", "optional", "open"]

BUILTIN = "builtin"
# A chat that is truncated and names no cap keeps a quarter of the context for its answer.
_MOST_RESERVED_TOKENS = 4096
# A long text is counted in slices, and each cut may add a few tokens.
_SLICE_CHARACTERS, _TOKENS_PER_CUT = 50_000, 16
_REMEMBERED_BATCHES = 16
# A chat's next prompt begins with this one, but for these last tokens, which open the answer.
_OPENING_TOKENS, _LEAST_SHARED_TOKENS = 8, 128
# A row's first characters may join the token before them, which is then not shared.
_ROW_STARTS = ("a", "7", " a", "\na", '"a', "(a", ".a", "-a", "$7")
_DATE_ALONE = re.compile(r"""strftime_now\(\s*["']([^%"']|%-?[aAbBdejmyYDFx])*["']\s*\)""")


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
    findings: dict[str, Any] = field(default_factory=dict)  # of an upstream's probes, if paid for
    tasks: Sequence[str] = ("generate",)  # what a job may ask of it
    # Of a model that embeds: `dimensions`, its `prompts` by name, and the `default_prompt`.
    embedding: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """How to tell reasoning and tool calls from the answer. The engine's protocol has its twin."""

    thinking: Thinking = "none"
    must_call: bool = False
    triggers: tuple[str, ...] = ()
    calls_come_first: bool = False
    call_head: str = ""
    markers: tuple[str, ...] = ()
    thought_tags: ThoughtTags = THINK
    notation: Notation = "json"
    bare_strings: tuple[tuple[str, str, bool], ...] = ()


@dataclass(slots=True)
class Prompt:
    token_ids: list[int]  # empty for an upstream
    size: int  # in tokens; estimated for an upstream
    max_tokens: int
    is_truncated: bool
    layout: Layout = Layout()
    tool_grammar: str | None = None  # It includes the `response_format`.
    shows: Literal["date", "time"] | None = None  # what it tells the model of the moment
    kept_messages: list[Message] | None = None  # if it is truncated
    questions: Sequence[QuestionTokens] = ()  # of a scoring job; they follow `token_ids`
    pieces: Pieces | None = None  # of an embedding job, once a worker has tokenized it
    shared_tokens: int = 0  # how many of `token_ids` are expected to begin later prompts


class PromptBuilder:
    def __init__(self, card: ModelCard) -> None:
        self.card = card
        self._tokenizer = read_tokenizer(card.tokenizer_json)
        source = card.chat_template or ""
        self._markers = Markers(self._tokenizer, source, unflagged_markers(self._tokenizer, source))
        vocabulary = self._tokenizer.get_vocab()
        self._longest_token = max(map(len, vocabulary))
        self._may_cut = may_cut_between_words(vocabulary)
        self._decode_end = lru_cache(1)(partial(self._tokenizer.decode, skip_special_tokens=False))
        self._shared_ends: dict[str, SharedEnds] = {}  # by batch, the latest last
        self._shared_tokens: dict[bytes, int] = {}  # by template, likewise
        self._shows: Literal["date", "time"] | None = None
        if re.search(r"strftime_now\s*\(", source):
            self._shows = "time" if "strftime_now(" in _DATE_ALONE.sub("", source) else "date"

    @cached_property
    def plain_tokenizer(self) -> Tokenizer:
        """Reads the spelling of a token that marks a turn as ordinary text."""
        return self._markers.plain_tokenizer

    def build(
        self,
        request: JobRequest,
        submitted_at: float,
        begun_with: list[int] | None = None,
        batch_id: str | None = None,
    ) -> Prompt:
        """Raises `APIError`.

        A retry must get the same tokens. Templates may print the date, so it passes the same time.
        Truncation depends on the context's length, so a job that has output passes the tokens that
        it has kept, or an empty list. `batch_id` only saves time, and only one thread may pass it.
        """
        check_task(self.card, request.task)
        if request.embed:
            return self._check_embedding(request, request.embed)
        if request.score:
            return self._build_scoring(request, request.score, submitted_at, batch_id)
        kept = None
        if request.callable_tools and not request.must_call and not self._tools.shows_tools:
            raise cannot_choose_tools(self.card)
        self._check_token_ids(request.stop_token_ids or [], "stop_token_ids")
        if begun_with:
            token_ids = begun_with
        elif request.prompt is not None:
            token_ids = self._encode_raw(request.prompt)
        else:
            chat = request.chat
            if request.truncate == "oldest_turns" and begun_with is None:
                chat = self._drop_oldest(request, submitted_at)
                kept = chat if len(chat) < len(request.chat) else None
            token_ids = self._encode_chat(request, chat, submitted_at, batch_id)
        if not token_ids:
            raise APIError(400, "invalid_request", "The prompt has no tokens.", request.input_field)
        max_tokens = answer_room(self.card, request, len(token_ids))
        sized = (token_ids, len(token_ids), max_tokens, kept is not None)
        if request.prompt is not None:
            return Prompt(*sized)
        end = self._decode_end(tuple(token_ids[-8:]))
        layout, grammar = (
            Layout(self._thinking(end, request), thought_tags=self._template.thought_tags),
            None,
        )
        if request.callable_tools:
            grammar, bare_strings = tool_grammar(request, self._tools.form, self._opaque_tokens)
            layout = replace(
                _with_calls(layout, request, self._tools.form), bare_strings=bare_strings
            )
        may_go_on = batch_id is None and len(token_ids) >= _LEAST_SHARED_TOKENS
        shared = len(token_ids) - _OPENING_TOKENS if may_go_on else 0
        return Prompt(*sized, layout, grammar, self._shows, kept, shared_tokens=shared)

    def shared_tokens(self, template: RequestTemplate, texts: int, submitted_at: float) -> int:
        """How many tokens come before the first of a template's gaps, whatever fills them."""
        if (count := self._shared_tokens.pop(template.digest, None)) is None:
            requests = (template.request([start] * texts) for start in _ROW_STARTS)
            prompts = (self.build(request, submitted_at) for request in requests)
            try:
                count = len(commonprefix([each.token_ids for each in prompts]))  # noqa: RUF071
            except APIError:  # Only rows with shorter texts fit.
                count = 0
        self._shared_tokens[template.digest] = count
        if len(self._shared_tokens) > _REMEMBERED_BATCHES:
            del self._shared_tokens[next(iter(self._shared_tokens))]
        return count

    @cached_property
    def embedding(self) -> EmbeddingPrompts:
        """Raises `APIError` if the model does not embed."""
        check_task(self.card, "embed")
        return EmbeddingPrompts(self.card, self._tokenizer)

    def _check_embedding(self, request: JobRequest, embed: Embedding) -> Prompt:
        """Tokenizing is a good part of such a job's cost, so only its worker does that."""
        self.embedding.check(embed.dimensions, embed.prompt_name)
        return Prompt([], request.estimate_prompt_tokens(), 0, False)

    def _build_scoring(
        self, request: JobRequest, score: Scoring, submitted_at: float, batch_id: str | None
    ) -> Prompt:
        def encode(chat: list[Message], is_whole: bool) -> list[int]:
            return self._encode_chat(request, chat, submitted_at, batch_id if is_whole else None)

        def refusal(size: str) -> APIError:
            message = (
                f"The input has {size} tokens with a question and its longest choice, but the "
                f"context of {self.card.name} holds {self.card.context_length}. Shorten it."
            )
            return APIError(400, "context_length_exceeded", message, request.input_field)

        try:
            shared, ends = split_at_questions(request.chat, score.questions, encode)
        except APIError as error:  # Its advice is for a job that writes.
            is_too_long = error.code == "context_length_exceeded"
            raise refusal("far too many") if is_too_long else error from None
        end = self._decode_end(tuple((shared[-8:] + ends[0])[-8:]))
        # A model that would reason first is shown reasoning that has ended.
        start, label, close = self._template.thought_tags
        empty = {"none": "", "open": f"\n{close}\n\n", "optional": f"{start}{label}\n\n{close}\n\n"}
        thought = empty[self._thinking(end, request)]
        skip = self._encode(self._tokenizer, thought) if thought else []
        follows_line = (end + thought).endswith("\n")
        questions = [
            QuestionTokens(its_end + skip, *self._answers.encode(question, follows_line))
            for question, its_end in zip(score.questions, ends, strict=True)
        ]
        longest = len(shared) + max(question.longest for question in questions)
        if longest > self.card.context_length:
            raise refusal(str(longest))
        size = len(shared) + sum(question.size(score.exact) for question in questions)
        return Prompt(shared, size, 0, False, shows=self._shows, questions=questions)

    @cached_property
    def _answers(self) -> AnswerTokens:
        def encode(text: str) -> list[int]:
            is_marked = self._markers.pattern.search(text)
            return self._encode(self.plain_tokenizer if is_marked else self._tokenizer, text)

        return AnswerTokens(encode)

    def _thinking(self, prompt_end: str, request: JobRequest) -> Thinking:
        may_think = self._template.may_think(request.reasoning, request.chat[-1].role == "tool")
        return thinking_after(prompt_end, request, may_think, self._template.thought_tags)

    def _encode_raw(self, prompt: str | list[int]) -> list[int]:
        if isinstance(prompt, str):
            first = self.card.special_tokens.get("bos_token")
            has_its_start = bool(first and prompt.startswith(first))
            token_ids = self._encode(self._tokenizer, prompt, add_special_tokens=not has_its_start)
            # Gemma rambles without it, and some of Gemma 4's tokenizers leave it to the template.
            start = self._tokenizer.token_to_id(first) if first == "<bos>" else None
            return token_ids if start is None or token_ids[:1] == [start] else [start, *token_ids]
        self._check_token_ids(prompt, "prompt")
        return prompt

    def _check_token_ids(self, token_ids: list[int], param: str) -> None:
        if token_ids and max(token_ids) >= self.card.vocab_size:
            last = self.card.vocab_size - 1
            message = f"Token id {max(token_ids)} in `{param}` is outside 0 to {last}."
            raise APIError(400, "invalid_token_id", message, param)

    def _encode_chat(
        self,
        request: JobRequest,
        chat: list[Message],
        submitted_at: float,
        batch_id: str | None = None,
    ) -> list[int]:
        markers, context = self._markers, self.card.context_length
        if any(len(each.content) * len(chat) > context or each.tool_calls for each in chat):
            self._refuse_if_far_too_long(_surely_shown(chat))
            spelled = (found for each in chat for found in markers.control.finditer(each.content))
            if next(islice(spelled, context, None), None):  # Each would be masked.
                raise too_long(self.card, f"at least {context} tokens", None)
        mask = Mask(markers)
        text = self._render(request, chat, submitted_at, mask)
        if not mask.is_used:
            return self._encode_in_batch(text, batch_id)
        token_ids = []
        for piece in markers.pattern.split(text):
            if piece in markers.ids:
                token_ids.append(markers.ids[piece])
            else:
                token_ids += self._encode(markers.plain_tokenizer, mask.reveal(piece))
        return token_ids

    def _drop_oldest(self, request: JobRequest, submitted_at: float) -> list[Message]:
        """Keeps the system messages and the most turns that fit, the last one at least."""
        starts, from_turn = chats_by_length(request.chat)
        room = prompt_room(self.card, request)

        def fits(start: int) -> bool:
            try:
                chat = from_turn(start)
                return len(self._encode_chat(request, chat, submitted_at)) <= room
            except APIError as error:
                if error.code != "context_length_exceeded":
                    raise
                return False

        return from_turn(starts[bisect_left(starts, True, hi=len(starts) - 1, key=fits)])

    def _encode_in_batch(self, text: str, batch_id: str | None) -> list[int]:
        if not (batch_id and self._may_cut and len(text) <= _SLICE_CHARACTERS):
            return self._encode(self._tokenizer, text)
        ends = self._shared_ends.pop(batch_id, None)
        self._shared_ends[batch_id] = ends = ends or SharedEnds(
            partial(self._encode, self._tokenizer), text
        )
        if len(self._shared_ends) > _REMEMBERED_BATCHES:
            del self._shared_ends[next(iter(self._shared_ends))]
        return ends.encode(text)

    def _encode(
        self, tokenizer: Tokenizer, text: str, add_special_tokens: bool = False
    ) -> list[int]:
        self._refuse_if_far_too_long([text])
        # The batch call is the one that lets other threads run.
        (encoding,) = tokenizer.encode_batch_fast([text], add_special_tokens=add_special_tokens)
        token_ids: list[int] = encoding.ids
        return token_ids

    def _refuse_if_far_too_long(self, texts: list[str]) -> None:
        """Tokenizing takes a second, and hundreds of times a text's memory, for each megabyte."""
        context, characters = self.card.context_length, sum(map(len, texts))
        fewest = characters // self._longest_token
        if fewest <= context and characters > max(_SLICE_CHARACTERS, 6 * context):
            text, fewest = "".join(texts), -len(texts)
            for start in range(0, characters, _SLICE_CHARACTERS):
                piece = text[start : start + _SLICE_CHARACTERS]
                fewest += len(self._tokenizer.encode_batch_fast([piece])[0]) - _TOKENS_PER_CUT
                if fewest > context:
                    break
        if fewest > context:
            raise too_long(self.card, f"at least {fewest} tokens", None)

    def _render(
        self, request: JobRequest, messages: list[Message], submitted_at: float, mask: Mask
    ) -> str:
        support = self._tools if request.involves_tools else ToolSupport()
        if support.form.separator is None and any(len(m.tool_calls or ()) > 1 for m in messages):
            support = replace(support, shows_calls=False)  # Its template would refuse them.
        chat = chat_for(request, messages, support, mask.hide)
        # The text is cut here, since only the template knows what it puts after a message.
        end = secrets.token_hex(16) if request.continue_final_message else ""
        chat.messages[-1]["content"] += end
        try:
            text = self._template.render(chat, submitted_at, request.reasoning, request.opens_turn)
        except REFUSALS as error:
            message = f"The chat template of {self.card.name} refuses these messages: {error}"
            raise APIError(400, "invalid_messages", message, "messages") from None
        if end not in text:
            message = f"The chat template of {self.card.name} drops the message to be continued."
            raise APIError(400, "invalid_messages", message, "continue_final_message")
        return text[: text.rindex(end)]

    @cached_property
    def _template(self) -> ChatTemplate:
        if self.card.chat_template is None:
            message = f"{self.card.name} has no chat template. Send a raw `prompt` instead."
            raise APIError(400, "no_chat_template", message, "messages")
        try:
            return ChatTemplate(self.card.chat_template, self.card.special_tokens)
        except REFUSALS as error:
            message = f"The chat template of {self.card.name} cannot be read: {error}"
            raise APIError(400, "invalid_messages", message, "messages") from None

    @property
    def _tools(self) -> ToolSupport:
        return self._template.tool_support

    @cached_property
    def _opaque_tokens(self) -> dict[str, int]:
        """Those that a grammar can name only by their id."""
        added = self._tokenizer.get_added_tokens_decoder().items()
        return {t.content: number for number, t in added if t.special or t.content[0] == "<"}


def _surely_shown(chat: list[Message]) -> list[str]:
    """The texts that no template leaves out. One may trim a message, and drop its reasoning."""
    texts = [call.function.arguments for message in chat for call in message.tool_calls or ()]
    for message in chat:
        is_reply = message.role == "assistant"
        texts.append(message.content.rpartition("</think>")[2] if is_reply else message.content)
    return [text.strip() for text in texts]


def thinking_after(
    prompt_end: str, request: JobRequest, may_think: bool, tags: ThoughtTags = THINK
) -> Thinking:
    """Whether the output of a chat starts with reasoning."""
    start, label, close = tags
    if request.continue_final_message and (begun := request.chat[-1].content.strip()):
        return "open" if begun.rfind(start) > begun.rfind(close) else "none"
    end = prompt_end.rstrip()
    if end.endswith(start + label):
        return "open"
    return "optional" if may_think and not end.endswith(close) else "none"


def _with_calls(layout: Layout, request: JobRequest, form: ToolFormat) -> Layout:
    heads = tuple(form.head.replace("NAME", tool.name) for tool in request.callable_tools)
    return replace(
        layout,
        must_call=request.must_call,
        triggers=(form.trigger,) if form.trigger else heads,
        calls_come_first=request.has_schema or not form.trigger,
        call_head=form.head,
        markers=form.markers,
        notation=form.notation,
    )


def check_task(card: ModelCard, task: Task) -> None:
    if task not in card.tasks:
        message = (
            f"{card.name} cannot {task}. It can {' and '.join(card.tasks)}. Use another model, "
            "or name none to get the default for this work."
        )
        raise APIError(400, "unsupported_feature", message, "model")


def cannot_choose_tools(card: ModelCard) -> APIError:
    message = (
        f"{card.name} has no tool format that solq can use, so it cannot choose whether to call "
        'one. Set `tool_choice` to "required" or name a tool, or use a model that was trained '
        "for tools, such as HuggingFaceTB/SmolLM3-3B."
    )
    return APIError(400, "unsupported_feature", message, "tool_choice")


def prompt_room(card: ModelCard, request: JobRequest) -> int:
    """The most tokens that a truncated chat may keep."""
    context = card.context_length
    if request.max_tokens is None:
        return context - max(request.min_tokens, min(context // 4, _MOST_RESERVED_TOKENS))
    if "max_tokens" in request.model_fields_set:
        return context - request.max_tokens
    return context - max(request.min_tokens, min(request.max_tokens, context // 2))


def answer_room(card: ModelCard, request: JobRequest, prompt_tokens: int) -> int:
    """The most tokens that the answer may have. Raises `APIError` if the request does not fit."""
    # Only a `max_tokens` that the user chose is a demand; the default gives way.
    demanded = request.max_tokens if "max_tokens" in request.model_fields_set else None
    if prompt_tokens + (demanded or request.min_tokens or 1) > card.context_length:
        answer = f" and `max_tokens` asks for {demanded} more" if demanded else ""
        if request.min_tokens and not demanded:
            answer = f" and `min_tokens` asks for {request.min_tokens} more"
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
