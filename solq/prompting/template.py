"""A model's chat template: filling it in, and finding out what it can show."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from solq.json_text import Json
from solq.prompting.chat import Chat, ToolSupport
from solq.prompting.tool_formats import format_of

# A template that trips over a value of the wrong type raises Python's own errors.
REFUSALS = (TemplateError, TypeError, ValueError)

# What opens reasoning, a label that may follow that, and what closes it.
ThoughtTags = tuple[str, str, str]
THINK: ThoughtTags = ("<think>", "", "</think>")
_CHANNEL: ThoughtTags = ("<|channel>", "thought", "<channel|>")
_THOUGHT_TAGS = (THINK, _CHANNEL, ("[THINK]", "", "[/THINK]"))

_QUESTION = {"role": "user", "content": "Hello"}
_TOOL = {
    "name": "offered_tool",
    "description": "A tool.",
    "parameters": {"type": "object", "properties": {}},
}
_CALL = {"id": "a" * 9, "type": "function", "function": {"name": "called_tool", "arguments": {}}}
_RESULT = {"role": "tool", "content": "given_result", "tool_call_id": _CALL["id"]}


class _Sandbox(ImmutableSandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Most templates read `loop` for each message, and the full check is slow."""
        if type(obj) is LoopContext and not attr.startswith("_"):
            return True
        return super().is_safe_attribute(obj, attr, value)


class ChatTemplate:
    def __init__(self, source: str, special_tokens: dict[str, str]) -> None:
        self._source, self._special_tokens = source, special_tokens
        spelled = [tags for tags in _THOUGHT_TAGS if tags[0] in source or tags[2] in source]
        self.thought_tags, self._spells_thoughts = (*spelled, THINK)[0], bool(spelled)
        environment = _Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals["raise_exception"] = _raise_template_error
        environment.filters["tojson"] = _to_json
        # These tags only mark the assistant's text for training.
        self._template = environment.from_string(
            re.sub(r"({%-?\s*)(end)?generation(\s*-?%})", r"\1\2with\3", source)
        )
        self._template.globals = dict(self._template.globals)  # Each render copies them.

    def render(self, chat: Chat, at: float, reasoning: bool, opens_turn: bool) -> str:
        """If the template drops or refuses a later system message, the first gets them all."""
        turns = chat.messages
        later = [turn["content"].strip() for turn in turns[1:] if turn["role"] == "system"]
        with suppress(*(REFUSALS if later else ())):
            text = self._fill(chat, at, reasoning, opens_turn)
            if all(content in text for content in later):
                return text
        systems = (turn["content"] for turn in turns if turn["role"] == "system")
        first = {"role": "system", "content": "\n\n".join(systems)}
        others = (turn for turn in turns if turn["role"] != "system")
        return self._fill(Chat([first, *others], chat.tools), at, reasoning, opens_turn)

    def may_think(self, is_asked: bool, follows_result: bool) -> bool:
        """A model whose template has no switch thinks whether it is asked to or not.

        Gemma 4's switch has no effect after a tool's result.
        """
        has_switch = "enable_thinking" in self._source
        has_switch &= not (follows_result and self.thought_tags == _CHANNEL)
        return is_asked if has_switch else self._spells_thoughts

    @cached_property
    def tool_support(self) -> ToolSupport:
        form = format_of(self._source)
        tools = [{"type": "function", "function": _TOOL}]
        if form is None or "offered_tool" not in self._try([_QUESTION], tools):
            return ToolSupport()
        calling = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
        round_trip = self._try([_QUESTION, calling, _RESULT], tools)
        return ToolSupport(
            form,
            shows_tools=True,
            shows_calls="called_tool" in round_trip,
            shows_results="given_result" in round_trip,
            needs_short_ids="[TOOL_CALLS]" in self._source,
        )

    def _try(self, messages: list[Json], tools: list[Json]) -> str:
        with suppress(*REFUSALS):
            return self._fill(Chat(messages, tools), 0, False, True)
        return ""

    def _fill(self, chat: Chat, at: float, reasoning: bool, opens_turn: bool) -> str:
        return self._template.render(
            messages=chat.messages,
            add_generation_prompt=opens_turn,
            enable_thinking=reasoning,
            tools=chat.tools,
            documents=None,
            strftime_now=datetime.fromtimestamp(at, UTC).strftime,
            **self._special_tokens,
        )


def _raise_template_error(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, **options: Any) -> str:
    """Unlike Jinja's own filter, this leaves HTML unescaped, as chat templates expect."""
    return json.dumps(value, **{"ensure_ascii": False, **options})
