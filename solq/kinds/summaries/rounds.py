"""A written summary: what follows each round of a document's jobs, up to its check. No I/O."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

from solq.api_errors import APIError
from solq.batches.records import Continue, Finish, Item
from solq.documents.document import text_fault
from solq.jobs.records import JobRecord, NewJob
from solq.json_text import Json
from solq.kinds.summaries.checking import Checker, verdicts
from solq.kinds.summaries.evidence import Origins
from solq.kinds.summaries.flags import flag_summary, is_foreign_to
from solq.kinds.summaries.language import Language, language_of
from solq.kinds.summaries.options import SummaryOptions
from solq.kinds.summaries.prose import claims_in, fullest, mended, point_in, run_together
from solq.kinds.summaries.quoted import quotation_flags, quoter_for
from solq.kinds.summaries.results import NO_USAGE, failure, success, with_usage
from solq.kinds.summaries.sentences import whole_sentences
from solq.kinds.summaries.talk import opens_as_dialogue
from solq.kinds.summaries.tree import SummaryPrompt, SummaryTree, stretches
from solq.prompting.builder import PromptBuilder

# Between rounds, an item's progress is the part of its result that is known so far.
PartialResult = dict[str, Any]
# These keys of the progress are left out of the result. The later rounds need them.
_LANGUAGE, _IS_DIALOGUE = "source_language", "is_dialogue"
_POINTS, _DRAFT = "point_origins", "draft"
# For the ETA, a check counts as so many jobs and prompt tokens.
CHECK_JOBS, CHECK_TOKENS = 3, 700


class Rounds:
    def __init__(self, options: SummaryOptions, owner: str, builder: PromptBuilder) -> None:
        """Raises `APIError` if this model can't summarize with these options."""
        self.options, self._owner = options, owner
        self._builder, self._model = builder, builder.card.name
        self._checker = Checker(builder, owner, options.priority, options.cache)
        self._trees: dict[Language | None, SummaryTree] = {None: self.options.tree(builder)}

    def first(self, document: dict[str, Any]) -> Continue | Finish:
        text = document.get("text", "")
        if fault := document.get("error") or text_fault(text):
            return failure(document["id"], *fault)
        language = language_of(text)
        try:
            tree = self._tree(language)
        except APIError as error:
            return failure(document["id"], error.code, error.message)
        parts = tree.split(text)
        warnings = ["english_only_model"] * is_foreign_to(self._model, text)
        progress = {
            # It is kept, so that a document ends in its style even if the model's card changes.
            "style": "written",
            "characters": len(text),
            "sections": [{"start": part.start, "end": part.end} for part in parts],
            "flags": [*document.get("flags", ()), *warnings],
            "cached": True,
            "usage": NO_USAGE,
            _LANGUAGE: language and astuple(language),
            _IS_DIALOGUE: len(parts) > 1 and opens_as_dialogue(text),
        }
        texts = [text[part.start : part.end] for part in parts]
        return self._round(tree, texts, [part.tokens for part in parts], progress)

    @staticmethod
    def is_in_last_round(item: Item) -> bool:
        """That of the writing, or the check after it."""
        return len(item.jobs) == 1 or _POINTS in item.progress or _DRAFT in item.progress

    def next(self, item: Item, source: str) -> Continue | Finish:
        """`source` is needed only after the last round."""
        document_id = item.input["id"]
        progress = with_usage({**item.progress, "style": "written", "effort": "high"}, item.jobs)
        known = {name: progress[name] for name in ("style", "effort", "characters", "usage")}
        for job in item.jobs:
            if job.state != "succeeded":
                error = job.error or {"code": "cancelled", "message": f"{job.id} was cancelled."}
                return failure(document_id, error["code"], error["message"], **known)
        if _DRAFT in progress:
            return self._checked(document_id, source, item.jobs, progress)
        is_dialogue = progress.get(_IS_DIALOGUE, False)
        if _POINTS in progress:
            origins = {
                point: range(*origin)
                for job, origin in zip(item.jobs, progress[_POINTS], strict=True)
                for point in point_in(job.output, job.finish_reason == "length", is_dialogue)
            }
            return self._written(document_id, source, " ".join(origins), False, progress, origins)
        summaries = [*map(_prose, item.jobs)]
        if not self.options.instruction:
            summaries = [*map(run_together, summaries)]
        if "summary" not in progress["sections"][0]:
            progress = _with_section_summaries(progress, summaries)
        if self.is_in_last_round(item):
            cut_off = item.jobs[0].finish_reason == "length"
            return self._written(document_id, source, summaries[0], cut_off, progress, {})
        try:
            tree = self._tree(Language(*stored) if (stored := progress.get(_LANGUAGE)) else None)
        except APIError as refusal:
            return failure(document_id, refusal.code, refusal.message, **known)
        if prompts := tree.points(summaries, is_dialogue):
            jobs = [self._job(prompt, tree.count(prompt.text)) for prompt in prompts]
            progress |= {_POINTS: _origins(len(summaries), progress["sections"])}
            return Continue(jobs, progress, later_jobs=CHECK_JOBS, later_tokens=CHECK_TOKENS)
        texts = tree.merge(summaries)
        return self._round(tree, texts, [tree.count(text) for text in texts], progress)

    def _tree(self, language: Language | None) -> SummaryTree:
        """Raises `APIError` if naming the language leaves no room for text."""
        if language not in self._trees:
            self._trees[language] = self.options.tree(self._builder, language)
        return self._trees[language]

    def _round(
        self,
        tree: SummaryTree,
        texts: Sequence[str],
        tokens: Sequence[int],
        progress: PartialResult,
    ) -> Continue:
        are_source = "summary" not in progress["sections"][0]
        jobs = [
            self._job(prompt, size + tree.overhead)
            for prompt, size in zip(tree.prompts(texts, are_source), tokens, strict=True)
        ]
        later_jobs, later_tokens = tree.forecast(len(jobs))
        later_jobs, later_tokens = later_jobs + CHECK_JOBS, later_tokens + CHECK_TOKENS
        return Continue(jobs, progress, later_jobs=later_jobs, later_tokens=later_tokens)

    def _job(self, prompt: SummaryPrompt, size: int) -> NewJob:
        return NewJob(self.options.job_request(prompt), self._owner, self._model, size=size)

    def _written(
        self,
        document_id: str,
        source: str,
        summary: str,
        cut_off: bool,
        progress: PartialResult,
        origins: Origins,
    ) -> Continue | Finish:
        summary = summary.replace("\0", "")
        claims, places = claims_in(summary, source, progress["sections"], origins)
        jobs, kept = self._checker.begin(claims)
        draft = {"text": summary, "cut_off": cut_off, "places": places, "claims": kept}
        if jobs:
            return Continue(jobs, progress | {_DRAFT: draft})
        return self._checked(document_id, source, [], progress | {_DRAFT: draft})

    def _checked(
        self, document_id: str, source: str, jobs: Sequence[JobRecord], progress: PartialResult
    ) -> Finish:
        draft, max_tokens = progress[_DRAFT], self._tree(None).max_tokens
        judged = verdicts(draft["claims"], jobs)
        if _POINTS in progress and progress.get(_IS_DIALOGUE):
            # No lone remark can stand in for a subject.
            judged = [replace(each, stand_in=None) for each in fullest(judged)]
            summary = " ".join(each.written["text"] for each in judged if each.holds)
        else:
            summary, judged = mended(draft["text"], draft["places"], judged, max_tokens)
        if sentences := [each.sentence for each in judged if each.sentence]:
            flags = self._unasked(flag_summary(source, summary, cut_off=draft["cut_off"]))
            flags += ["unchecked"] * any(each["support"] is None for each in sentences)
        else:
            quotation, _ = quoter_for(self.options, source).summary()
            summary, sentences = quotation.text, [s | {"quoted": True} for s in quotation.sentences]
            flags = ["quoted_instead", *quotation_flags(quotation, max_tokens)]
        if len(progress["sections"]) == 1:
            progress = _with_section_summaries(progress, [summary])
        rejected = [each.written for each in judged if not each.holds]
        return success(document_id, summary, sentences, flags, progress | {"rejected": rejected})

    def _unasked(self, flags: list[str]) -> list[str]:
        """Another script may be just what was asked for."""
        return [flag for flag in flags if not (flag == "other_script" and self.options.language)]


def _with_section_summaries(progress: PartialResult, summaries: Sequence[str]) -> PartialResult:
    pairs = zip(progress["sections"], summaries, strict=True)
    return progress | {"sections": [section | {"summary": summary} for section, summary in pairs]}


def _origins(summaries: int, sections: Sequence[Json]) -> list[tuple[int, int]]:
    """Where each point's part of the source starts and ends. After a merge, that is unknown."""
    is_known = summaries == len(sections)
    parts = (sections[each] if is_known else sections for each in stretches(summaries))
    return [(part[0]["start"], part[-1]["end"]) for part in parts]


def _prose(job: JobRecord) -> str:
    return whole_sentences(job.output) if job.finish_reason == "length" else job.output.strip()
