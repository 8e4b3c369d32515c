"""A row's jobs. One scores its questions, and one writes its other fields.

A row that needs both takes two rounds, in the order of its first field. The second job sees the
first one's answers, so that a reason agrees with its verdict.

The job that writes always gives the whole answer. A model that is told of a field which its grammar
lacks waits for a place to put it, and so rambles on inside the last string that it may write.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from solq.api_errors import APIError
from solq.batches.records import Continue, NewItem
from solq.documents.tables.records import Record
from solq.documents.tables.values import text_of
from solq.jobs.records import JobRecord, NewJob
from solq.json_text import Json
from solq.kinds.maps.options import RowTemplate, Task
from solq.kinds.maps.results import EMPTY_ROW, Answer, answer_of, with_places

_SPARE_TOKENS = 1024


@dataclass(frozen=True)
class Planner:
    """Turns a table's rows into a batch's items and jobs."""

    template: RowTemplate
    owner: str
    model: str
    default_max_tokens: int | None

    def writing(self, schema: Json | None, after_row: str | None = None) -> Self:
        return replace(self, template=self.template.writing(schema, after_row))

    def job(self, task: Task, texts: Sequence[str], known: Json | None = None) -> NewJob:
        """`known` holds the answers of the row's first job."""
        if known and task == "generate":
            template = self.template.after_scoring(texts, known)
        else:
            template = self.template.for_task(task, texts, sees_answers=bool(known))
            texts = [*texts, json.dumps(known, ensure_ascii=False)] if known else texts
        request, cap = template.example, self.default_max_tokens
        if task == "score":
            cap = None
        elif not cap and not request.reasoning:
            # Enough to translate the row. With no cap, one row that rambles could fill the context.
            cap = max(_SPARE_TOKENS + template.characters(texts), request.min_tokens)
        given = (request, self.owner, self.model)
        return NewJob(*given, default_max_tokens=cap, template=template, texts=texts)

    def may_be_long(self, texts: Sequence[str]) -> bool:
        """Only a tokenizer can tell. No token is shorter than a byte."""
        most = self.template.options.whole_tokens
        return most is not None and sum([len(text.encode()) for text in texts]) > most

    def first(self, texts: Sequence[str]) -> Continue:
        """The worker that claims the job checks that it fits the context."""
        return Continue([self.job(self.template.options.tasks[0], texts)])

    def next(
        self, texts: Sequence[str], progress: Json | None, jobs: Sequence[JobRecord]
    ) -> Continue | Answer:
        options, (job,) = self.template.options, jobs
        earlier = Answer(**progress["first"]) if progress else None
        answer = answer_of(options, jobs, earlier)
        done = "generate" if job.result is None else "score"
        # An earlier release's first job may be of the other task. It wrote all the fields.
        if options.tasks[1:] and done == options.tasks[0] and not (earlier or answer.error):
            if done == "generate" and isinstance(answer.output, dict):
                written = answer.output.items()
                answer.output = {name: it for name, it in written if name not in options.decided}
            second = self.job(options.tasks[1], texts, answer.output)
            return Continue([second], {"first": asdict(answer)})
        return with_places(self.template, texts, answer) if options.needs_grounding else answer

    def item(self, index: int, record: Record, **origin: int) -> NewItem:
        """A row that can't run, or may be long, gets no job here. Its start chore sees to it."""
        given: Json = {"index": index, "cells": record.cells, **origin}
        if record.fault:
            given["fault"] = record.fault
        try:
            texts = self.template.checked_texts(record)
        except APIError:
            return NewItem(index, given)
        if not any(map(str.strip, texts)):
            given["flags"] = [EMPTY_ROW]
        if self.template.options.learn:
            # The first row gets a start chore, so that no stage ends before the batch's `run_at`.
            return NewItem(index, given, waits=index > 0)
        return NewItem(index, given, () if self.may_be_long(texts) else self.first(texts).jobs)

    def texts_of(self, row: Json) -> list[str]:
        """From an item's input."""
        return [*self.template.texts(record_of(row)).values()]


def record_of(row: Json) -> Record:
    """From an item's input."""
    return Record(row["cells"], row.get("fault"))


def weighed(item: NewItem) -> tuple[NewItem, int, int]:
    prompts = sum(len(text) for job in item.jobs for text in job.texts)
    return item, 1, prompts + sum(len(text_of(cell)) for cell in item.input["cells"])
