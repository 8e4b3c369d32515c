"""A job as one of OpenAI's responses, and as that response's stream of events."""

from dataclasses import replace
from typing import Any

from solq.jobs.lifecycle import State, has_ended
from solq.jobs.records import JobRecord, Segment
from solq.jobs.request import JobRequest
from solq.json_text import Json
from solq.openai.completions import failure_of
from solq.openai.deltas import Deltas, whole_output

_STATUS_OF_STATE = {"running": "in_progress", "succeeded": "completed"}


def job_id_of(response_id: str) -> str:
    """Returns a response's job id, or an empty string if this is not a response's id."""
    return "job_" + response_id.removeprefix("resp_") if response_id.startswith("resp_") else ""


def history_of(job: JobRecord) -> list[dict[str, str]]:
    """The chat that the next response continues. Instructions are not carried over."""
    has_instructions = bool(job.envelope and job.envelope["instructions"])
    earlier = job.request["messages"][has_instructions:]
    return [*earlier, {"role": "assistant", "content": job.output}]


def present_response(job: JobRecord) -> Json:
    status, request = _status(job), job.request
    error = None
    if job.error and (failure := failure_of(job)):
        # OpenAI's clients accept only OpenAI's codes, so solq's goes into `type`.
        code = "invalid_prompt" if failure.status == 400 else "server_error"
        error = {"code": code, "type": failure.code, "message": failure.message}
    constraint = request.get("response_format") or {"type": "text"}
    return {
        "id": job.id.replace("job_", "resp_"),
        "object": "response",
        "status": status,
        "model": job.model,
        "output": [_message(job)] if job.segments else [],
        "error": error,
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "usage": _usage(job) if has_ended(job.state) else None,
        "created_at": int(job.created_at),
        "completed_at": int(job.finished_at or 0) if status == "completed" else None,
        **(job.envelope or {}),
        **{
            name: request.get(name, JobRequest.model_fields[name].default)
            for name in ("temperature", "top_p")
        },
        "max_output_tokens": request["max_tokens"],
        "metadata": request.get("metadata") or {},
        "text": {"format": {"type": constraint["type"], **constraint.get("json_schema", {})}},
        "truncation": "auto" if request.get("truncate") == "oldest_turns" else "disabled",
        "tools": [],
        "tool_choice": "none",
        "parallel_tool_calls": False,
    }


class ResponseEvents:
    """Builds a response's events from the saved segments and the job's ending alone.

    Every replay therefore numbers them the same, on any replica and after any restart.
    """

    def __init__(self, job: JobRecord) -> None:
        self._job = job
        self._deltas = Deltas()
        self._place = {"item_id": _message_id(job), "output_index": 0, "content_index": 0}
        self._count = 0

    def opening(self) -> list[Json]:
        if not (self._job.envelope or {}).get("background"):
            return [self._event("created", response=self._unanswered("running"))]
        queued = self._unanswered("queued")
        return [self._event("created", response=queued), self._event("queued", response=queued)]

    def of_segment(self, segment: Segment) -> list[Json]:
        events = []
        if segment.position == 0:
            item = _message(self._job) | {"status": "in_progress", "content": []}
            events += [
                self._event("in_progress", response=self._unanswered("running")),
                self._event("output_item.added", output_index=0, item=item),
                self._event("content_part.added", **self._place, part=_text_part("", [])),
            ]
        delta = self._deltas.push(segment)
        if delta.text:
            content = {"delta": delta.text, "logprobs": delta.logprobs}
            events.append(self._event("output_text.delta", **self._place, **content))
        return events

    def closing(self, ended: JobRecord) -> list[Json]:
        response, events = present_response(ended), []
        for item in response["output"]:
            (part,) = item["content"]
            content = {"text": part["text"], "logprobs": part["logprobs"]}
            events += [
                self._event("output_text.done", **self._place, **content),
                self._event("content_part.done", **self._place, part=part),
                self._event("output_item.done", output_index=0, item=item),
            ]
        # OpenAI has no event for a cancellation.
        kind = "incomplete" if ended.state == "cancelled" else response["status"]
        return [*events, self._event(kind, response=response)]

    def _unanswered(self, state: State) -> Json:
        bare = replace(self._job, state=state, segments=[], error=None, finish_reason=None)
        return present_response(bare)

    def _event(self, kind: str, **fields: Any) -> Json:
        self._count += 1
        return {"type": f"response.{kind}", "sequence_number": self._count - 1, **fields}


def _status(job: JobRecord) -> str:
    if job.finish_reason == "length":
        return "incomplete"
    if job.state == "queued" and job.segments:  # between two workers
        return "in_progress"
    return _STATUS_OF_STATE.get(job.state, job.state)


def _message_id(job: JobRecord) -> str:
    return job.id.replace("job_", "msg_")


def _message(job: JobRecord) -> Json:
    status, output = _status(job), whole_output(job)
    return {
        "id": _message_id(job),
        "type": "message",
        "role": "assistant",
        "status": status if status in ("in_progress", "completed") else "incomplete",
        "content": [_text_part(output.text, output.logprobs)],
    }


def _text_part(text: str, logprobs: list[Json]) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}


def _usage(job: JobRecord) -> Json:
    return {
        "input_tokens": job.prompt_tokens,
        "input_tokens_details": {"cached_tokens": job.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": job.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": job.prompt_tokens + job.completion_tokens,
    }
