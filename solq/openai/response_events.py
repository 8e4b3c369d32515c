"""A job as a response's stream of events."""

from dataclasses import replace
from typing import Any

from solq.jobs.lifecycle import State
from solq.jobs.records import JobRecord, Segment
from solq.json_text import Json
from solq.openai.deltas import Deltas
from solq.openai.response_items import (
    MESSAGE,
    REASONING,
    Key,
    call_item,
    item_id,
    keys_in,
    part_of,
    text_item,
)
from solq.openai.responses import output_item, present_response


class ResponseEvents:
    """Builds a response's events from the saved segments and the job's ending alone.

    Every replay therefore numbers them the same, on any replica and after any restart.
    """

    def __init__(self, job: JobRecord) -> None:
        self._job = replace(job, segments=[])  # It gains the segments as they come.
        self._deltas = Deltas()
        self._opened: list[Key] = []
        self._closed: set[Key] = set()
        self._count = 0

    def opening(self) -> list[Json]:
        if not (self._job.envelope or {}).get("background"):
            return [self._event("created", response=self._unanswered("running"))]
        queued = self._unanswered("queued")
        return [self._event("created", response=queued), self._event("queued", response=queued)]

    def of_segment(self, segment: Segment) -> list[Json]:
        events = []
        if segment.position == 0:
            events.append(self._event("in_progress", response=self._unanswered("running")))
        self._job.segments.append(segment)
        delta = self._deltas.push(segment)
        for key in keys_in(self._job, segment):
            if (key == MESSAGE and delta.text) or isinstance(key, int):
                events += self._close_before(key)
            if key not in self._opened:
                events += self._open(key, segment)
            if isinstance(key, int):
                kind = "function_call_arguments"
                pieces = (piece["arguments"] for piece in segment.calls if piece["index"] == key)
                content: Json = {"delta": "".join(pieces)}
            elif key == REASONING:
                kind, content = "reasoning_text", {"delta": segment.reasoning}
            else:
                kind, content = "output_text", {"delta": delta.text, "logprobs": delta.logprobs}
            if content["delta"]:
                events.append(self._event(f"{kind}.delta", **self._place(key), **content))
        return events

    def closing(self, ended: JobRecord) -> list[Json]:
        response, events = present_response(ended), []
        for key, item in zip(self._opened, response["output"], strict=False):
            if key not in self._closed:
                events += self._close(key, item)
        # OpenAI has no event for a cancellation.
        kind = "incomplete" if ended.state == "cancelled" else response["status"]
        return [*events, self._event(kind, response=response)]

    def _open(self, key: Key, segment: Segment) -> list[Json]:
        index = len(self._opened)
        self._opened.append(key)
        if isinstance(key, int):
            name = next(piece["name"] for piece in segment.calls if piece["index"] == key)
            item = call_item(self._job, key, "in_progress", name, "")
            return [self._event("output_item.added", output_index=index, item=item)]
        item = text_item(self._job, key, "in_progress", [])
        return [
            self._event("output_item.added", output_index=index, item=item),
            self._event("content_part.added", **self._place(key), part=part_of(key, "")),
        ]

    def _close_before(self, key: Key) -> list[Json]:
        whole = [each for each in self._opened if each != key and each not in self._closed]
        items = ((each, output_item(self._job, each, "completed")) for each in whole)
        return [event for each, item in items for event in self._close(each, item)]

    def _close(self, key: Key, item: Json) -> list[Json]:
        self._closed.add(key)
        place = self._place(key)
        if isinstance(key, int):
            call = {"name": item["name"], "arguments": item["arguments"]}
            events = [self._event("function_call_arguments.done", **place, **call)]
        else:
            (part,) = item["content"]
            content = {name: part[name] for name in ("text", "logprobs") if name in part}
            events = [
                self._event(f"{part['type']}.done", **place, **content),
                self._event("content_part.done", **place, part=part),
            ]
        done = self._event("output_item.done", output_index=place["output_index"], item=item)
        return [*events, done]

    def _place(self, key: Key) -> Json:
        place = {"item_id": item_id(self._job, key), "output_index": self._opened.index(key)}
        return place if isinstance(key, int) else place | {"content_index": 0}

    def _unanswered(self, state: State) -> Json:
        bare = replace(self._job, state=state, segments=[], error=None, finish_reason=None)
        return present_response(bare)

    def _event(self, kind: str, **fields: Any) -> Json:
        self._count += 1
        return {"type": f"response.{kind}", "sequence_number": self._count - 1, **fields}
