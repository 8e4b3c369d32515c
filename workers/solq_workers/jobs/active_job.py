"""A job while a worker holds it: its way into the engine, and its tokens' way back to SQL."""

from solq.api_errors import APIError
from solq.jobs.lifecycle import LOW, is_suspect, must_run_alone
from solq.jobs.records import JobRecord, Segment
from solq.jobs.request import JobRequest
from solq.jobs.scheduling import Capacity
from solq.prompting.builder import PromptBuilder
from solq.prompting.grammar import grammar_for
from solq.store.jobs.claims import expected_length
from solq.store.jobs.finish import Outcome
from solq.store.jobs.leases import Save
from solq_workers.engines.base import Generate, Update


class ActiveJob:
    def __init__(self, record: JobRecord, max_attempts: int) -> None:
        self.record = record
        # With the epoch in it, output from an earlier claim of the same job is never mistaken.
        self.engine_id = f"{record.id}/{record.epoch}"
        self.is_watched = False
        self.runs_alone = must_run_alone(record.failures, max_attempts)
        self.is_suspect = is_suspect(record.failures)
        self.in_engine = False
        self.outcome: Outcome | None = None
        self._started = self._is_truncated = self._has_less_room = False
        self._prompt_ids: list[int] = []
        self._cached_tokens = 0
        self._unsaved = Segment(record.completion_tokens, [], "")

    def prepare(self, prompts: PromptBuilder) -> Generate | None:
        """None if the job cannot run, in which case it has its outcome."""
        record = self.record
        request = JobRequest.model_validate(record.request)
        try:
            begun_with = record.prompt_token_ids if record.completion_tokens else None
            prompt = prompts.build(request, record.created_at, begun_with)
            grammar = grammar_for(request.response_format)
        except APIError as error:
            self.outcome = Outcome.failure(error.code, error.message)
            return None
        self._prompt_ids, self.in_engine = prompt.token_ids, True
        self._is_truncated = prompt.is_truncated
        self._has_less_room = prompt.max_tokens != request.max_tokens
        return Generate(self.engine_id, record, request, prompt, grammar)

    def count_against(self, capacity: Capacity) -> None:
        capacity.holds_suspect |= self.is_suspect
        prompt, written = len(self._prompt_ids) or self.record.size, self._unsaved.end
        capacity.hold(
            self.record.priority, prompt + written, expected_length(prompt, written), self._started
        )

    def receive(self, update: Update) -> None:
        unsaved = self._unsaved
        self._unsaved = Segment(
            unsaved.position,
            unsaved.token_ids + update.token_ids,
            unsaved.text + update.text,
            (unsaved.logprobs or []) + (update.logprobs or []) or None,
        )
        self._started = True
        self._cached_tokens = max(self._cached_tokens, update.cached_tokens)
        if update.error:
            self.outcome = Outcome.failure(*update.error)
        elif update.finish_reason:
            self.outcome = Outcome("succeeded", update.finish_reason)

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved.token_ids or self.outcome)

    @property
    def is_urgent(self) -> bool:
        """Someone waits for a result, and for an interactive job's first token."""
        first = self._unsaved.position == 0 and bool(self._unsaved.token_ids)
        return self.outcome is not None or (first and self.record.priority != LOW)

    def to_save(self) -> Save:
        record = self.record
        ran_out = self._has_less_room and self.outcome == Outcome("succeeded", "length")
        keeps_prompt = self._is_truncated or record.request.get("return_token_ids")
        return Save(
            record.id,
            record.epoch,
            self._unsaved,
            self.outcome,
            len(self._prompt_ids),
            self._cached_tokens,
            self._prompt_ids if keeps_prompt else None,
            depends_on_context=self._is_truncated or ran_out,
        )

    def mark_saved(self) -> None:
        self._unsaved = Segment(self._unsaved.end, [], "")

    def fail_without_its_tokens(self, code: str, message: str) -> None:
        self._unsaved = Segment(self._unsaved.position, [], "")
        self.outcome = Outcome.failure(code, message)
