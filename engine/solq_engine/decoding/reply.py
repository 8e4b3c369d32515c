"""Splits a model's text into its reasoning, its answer and its tool calls. Imports no torch.

They come in that order. Nothing that has been released is ever taken back, and the state depends
only on the text so far, so replaying that text resumes a reply exactly.
"""

import re
from collections.abc import Iterable

from solq_engine.protocol import CallPiece, Layout, Output, Thinking

THOUGHT_START, THOUGHT_END = "<think>", "</think>"


class Scanner:
    """Passes text on up to the first of some strings, and holds back what may yet become one."""

    def __init__(self, strings: Iterable[str], trims: bool = False) -> None:
        """With `trims`, the white space before such a string is dropped."""
        self._strings = [string for string in strings if string]
        self._trims = trims
        self._held = ""

    def push(self, text: str) -> tuple[str, str | None]:
        """The text that is released, and, after a match, all that is left, the match included."""
        if not self._strings:
            return text, None
        text = self._held + text
        matches = [at for string in self._strings if (at := text.find(string)) >= 0]
        safe = min(matches or (_start_of_partial_match(text, string) for string in self._strings))
        released = text[:safe].rstrip() if self._trims else text[:safe]
        self._held = "" if matches else text[len(released) :]
        return released, text[safe:] if matches else None

    def flush(self) -> str:
        """The near miss that is still held."""
        held, self._held = self._held, ""
        return held


def _start_of_partial_match(text: str, string: str) -> int:
    at = text.find(string[0])
    while at >= 0 and not string.startswith(text[at:]):
        at = text.find(string[0], at + 1)
    return at if at >= 0 else len(text)


class Thought:
    """Takes the reasoning off the start of a text, with its tags and the white space at them."""

    def __init__(self, thinking: Thinking) -> None:
        self.may_open = thinking == "optional"
        self.is_open = thinking == "open"
        self._skips_space = self.is_open
        self._start = ""
        self._end = Scanner([THOUGHT_END], trims=True)

    def push(self, text: str) -> tuple[str, str]:
        """The reasoning and the other text that this releases."""
        if self.may_open:
            self._start += text
            begun = self._start.lstrip()
            if begun.startswith(THOUGHT_START):
                text = begun.removeprefix(THOUGHT_START)
                self.is_open = self._skips_space = True
            elif THOUGHT_START.startswith(begun):
                return "", ""
            else:
                text = self._start
            self.may_open, self._start = False, ""
        reasoning = ""
        if self.is_open:
            reasoning, rest = self._end.push(self._without_leading_space(text))
            if rest is None:
                return reasoning, ""
            self.is_open, self._skips_space = False, True
            text = rest.removeprefix(THOUGHT_END)
        return reasoning, self._without_leading_space(text)

    def flush(self) -> tuple[str, str]:
        start, self._start = self._start, ""
        return self._end.flush(), start

    def _without_leading_space(self, text: str) -> str:
        if self._skips_space:
            text = text.lstrip()
            self._skips_space = not text
        return text


class Calls:
    """Reads the calls that a grammar has shaped: a head with the name, then a JSON object."""

    def __init__(self, head: str) -> None:
        self._head = re.compile(re.escape(head).replace("NAME", r"([\w.-]+)"))
        self._between = ""
        self._index = -1
        self._depth = 0
        self._in_arguments = self._in_string = self._is_escaped = False

    def push(self, text: str) -> list[CallPiece]:
        pieces = []
        while text:
            if self._in_arguments:
                end = self._read_arguments(text)
                pieces.append(CallPiece(self._index, None, text[:end]))
                text = text[end:]
                continue
            self._between += text
            if not (head := self._head.search(self._between)):
                break
            self._index += 1
            pieces.append(CallPiece(self._index, head[1], ""))
            text, self._between, self._in_arguments = self._between[head.end() :], "", True
        return pieces

    def _read_arguments(self, text: str) -> int:
        """How much of the text belongs to them."""
        for at, letter in enumerate(text):
            if self._is_escaped:
                self._is_escaped = False
            elif letter == '"':
                self._in_string = not self._in_string
            elif self._in_string:
                self._is_escaped = letter == "\\"
            elif letter in "{}":
                self._depth += 1 if letter == "{" else -1
                if not self._depth:
                    self._in_arguments = False
                    return at + 1
        return len(text)


class Reply:
    """Stop strings apply to the answer alone."""

    def __init__(self, layout: Layout, stop: tuple[str, ...]) -> None:
        self.thought = Thought(layout.thinking)
        self.stopped = False
        self.is_calling = layout.must_call
        self._layout = layout
        self._calls = Calls(layout.call_head)
        self._stop = Scanner(stop)
        self._trigger = Scanner(() if layout.calls_come_first else layout.triggers, trims=True)
        # The start of the text, for as long as it may turn out to be a trigger.
        self._start = "" if layout.calls_come_first else None

    @property
    def is_answering(self) -> bool:
        return not (self.thought.is_open or self.is_calling)

    def push(self, text: str, output: Output, may_stop: bool = True) -> None:
        reasoning, text = self.thought.push(text)
        output.reasoning += reasoning
        if not self.is_calling:
            answer, calls = self._split(text)
            self._answer(answer, output, may_stop)
            if calls is None or self.stopped:
                return
            output.text += self._stop.flush()
            self.is_calling, text = True, calls
        output.calls += self._calls.push(text)

    def flush(self, output: Output) -> None:
        """Releases the near misses that are still held when the text ends."""
        if not self.stopped:
            reasoning, text = self.thought.flush()
            output.reasoning += reasoning
            self._answer((self._start or "") + self._trigger.flush() + text, output, True)
            output.text += self._stop.flush()

    def _split(self, text: str) -> tuple[str, str | None]:
        if self._start is None:
            return self._trigger.push(text)
        text, self._start = self._start + text, None
        if text.startswith(self._layout.triggers):
            return "", text
        if any(trigger.startswith(text) for trigger in self._layout.triggers):
            text, self._start = "", text
        return text, None

    def _answer(self, text: str, output: Output, may_stop: bool) -> None:
        if may_stop:
            text, rest = self._stop.push(text)
            self.stopped = rest is not None
        output.text += text
