"""What follows each round of a document's jobs: another round, or its result. No I/O."""

from collections.abc import Sequence
from typing import Any

from solq.batches.records import BatchRecord, Continue, Finish, Item
from solq.documents.document import text_fault
from solq.jobs.records import JobRecord, NewJob
from solq.prompting.builder import PromptBuilder
from solq.summaries.flags import flag_summary, is_foreign_to
from solq.summaries.options import SummaryOptions
from solq.summaries.results import NO_USAGE, failed_result
from solq.summaries.sentences import whole_sentences

# Between rounds, an item's progress is the part of its result that is known so far.
PartialResult = dict[str, Any]


def failure(document_id: str, code: str, message: str, **known: Any) -> Finish:
    return Finish(False, failed_result(document_id, code, message) | known)


class Rounds:
    def __init__(self, batch: BatchRecord, builder: PromptBuilder) -> None:
        """Raises `APIError` if this model can't summarize with the batch's options."""
        self.options = SummaryOptions.model_validate(batch.spec["options"])
        self._owner, self._model = batch.owner, builder.card.name
        self._tree = self.options.tree(builder)

    def first(self, document: dict[str, Any]) -> Continue | Finish:
        text = document.get("text", "")
        if fault := document.get("error") or text_fault(text):
            return failure(document["id"], *fault)
        parts = self._tree.split(text)
        foreign = ["english_only_model"] if is_foreign_to(self._model, text) else []
        progress = {
            "characters": len(text),
            "sections": [{"start": part.start, "end": part.end} for part in parts],
            "flags": [*document.get("flags", ()), *foreign],
            "cached": True,
            "usage": NO_USAGE,
        }
        texts = [text[part.start : part.end] for part in parts]
        return self._round(texts, [part.tokens for part in parts], progress)

    def next(self, item: Item, source: str) -> Continue | Finish:
        """`source` is needed only after the last round, which has one job."""
        progress = _with_usage(item.progress, item.jobs)
        for job in item.jobs:
            if job.state != "succeeded":
                error = job.error or {"code": "cancelled", "message": f"{job.id} was cancelled."}
                known = {name: progress[name] for name in ("characters", "usage")}
                return failure(item.input["id"], error["code"], error["message"], **known)
        last = len(item.jobs) == 1
        as_json = last and self.options.json_keys is not None
        summaries = [job.output if as_json else _prose(job) for job in item.jobs]
        if "summary" not in progress["sections"][0]:
            progress["sections"] = [
                section | {"summary": summary}
                for section, summary in zip(progress["sections"], summaries, strict=True)
            ]
        if not last:
            texts = self._tree.merge(summaries)
            return self._round(texts, [self._tree.count(text) for text in texts], progress)
        cut_off = item.jobs[0].finish_reason == "length"
        flags = flag_summary(source, summaries[0], cut_off=cut_off, is_json=as_json)
        result = {"document_id": item.input["id"], "status": "succeeded", "summary": summaries[0]}
        result |= {"error": None, **progress, "flags": flags + progress["flags"]}
        return Finish(True, result)

    def _round(
        self, texts: Sequence[str], tokens: Sequence[int], progress: PartialResult
    ) -> Continue:
        jobs = [
            NewJob(
                self.options.job_request(prompt, last=len(texts) == 1),
                self._owner,
                self._model,
                size=size + self._tree.overhead,
            )
            for prompt, size in zip(self._tree.prompts(texts), tokens, strict=True)
        ]
        later_jobs, later_tokens = self._tree.forecast(len(jobs))
        return Continue(jobs, progress, later_jobs=later_jobs, later_tokens=later_tokens)


def _prose(job: JobRecord) -> str:
    return whole_sentences(job.output) if job.finish_reason == "length" else job.output.strip()


def _with_usage(progress: PartialResult, jobs: Sequence[JobRecord]) -> PartialResult:
    usage = dict(progress["usage"])
    for job in jobs:
        usage["prompt_tokens"] += job.prompt_tokens
        usage["completion_tokens"] += job.completion_tokens
        usage["total_tokens"] += job.prompt_tokens + job.completion_tokens
        usage["cached_tokens"] += job.cached_tokens
    cached = progress["cached"] and all(job.cached for job in jobs)
    return progress | {"usage": usage, "cached": cached}
