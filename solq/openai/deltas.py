"""A job's output as OpenAI shows it: pieces of text, each with the logprobs of that text."""

import codecs
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from solq.jobs.records import JobRecord, Segment


@dataclass(frozen=True)
class Delta:
    text: str
    logprobs: list[dict[str, Any]]
    offsets: list[int]  # where in the whole text each of those tokens starts
    reasoning: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)  # as in a `Segment`


class Deltas:
    """Holds a token's logprob back until the token's text has been sent.

    As a result, the end token, stop strings, reasoning and calls never show, and the tokens
    spell the text.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._waiting: deque[dict[str, Any]] = deque()
        self._unmatched = ""
        self._offset = 0

    def push(self, segment: Segment) -> Delta:
        delta = Delta(segment.text, [], [], segment.reasoning, segment.calls)
        if segment.logprobs:
            self._waiting += segment.logprobs[segment.reasoning_tokens :]
            self._unmatched += segment.text
        while self._waiting and self._unmatched and self._match_next(delta):
            pass
        return delta

    def finish(self, job: JobRecord) -> Delta:
        """Releases a token in which a stop string starts, or a last incomplete character."""
        is_cut = job.finish_reason == "stop" or any(each.calls for each in job.segments)
        count = bool(self._unmatched) if is_cut else len(self._waiting)
        rest = list(self._waiting)[:count]
        return Delta("", rest, [self._offset] * len(rest))

    def _match_next(self, delta: Delta) -> bool:
        before = self._decoder.getstate()
        piece = self._decoder.decode(bytes(self._waiting[0]["bytes"]))
        if not self._offset and not self._unmatched.startswith(" "):
            piece = piece.removeprefix(" ")  # SentencePiece pads the first word.
        if not self._unmatched.startswith(piece):
            self._decoder.setstate(before)
            if piece.startswith(self._unmatched):
                return False
            piece = ""  # A special token has a spelling, but no text.
        delta.logprobs.append(self._waiting.popleft())
        delta.offsets.append(self._offset)
        self._unmatched = self._unmatched[len(piece) :]
        self._offset += len(piece)
        return True


def whole_output(job: JobRecord) -> Delta:
    if job.request.get("logprobs") is None:
        return Delta(job.output, [], [])
    deltas = Deltas()
    pieces = [*map(deltas.push, job.segments), deltas.finish(job)]
    return Delta(
        job.output,
        [entry for piece in pieces for entry in piece.logprobs],
        [offset for piece in pieces for offset in piece.offsets],
    )
