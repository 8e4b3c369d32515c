"""The making of a digest, once its documents are read: what follows each round of jobs.

At the effort `high` the rounds are the instruction's question, the documents that it is about, the
themes' sentences, their check and the names, the overview, and its check. Each has a bounded number
of jobs and tokens, however many documents there are. A round with no jobs is passed over.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest

from solq.api_errors import APIError
from solq.batches.records import BatchRecord, Continue, Finish
from solq.jobs.records import JobRecord, NewJob
from solq.jobs.request import JobRequest
from solq.json_text import Json
from solq.kinds.digests import prompts, sources
from solq.kinds.digests.allowance import (
    CHECK_TOKENS,
    GLIMPSE,
    NAME_TOKENS,
    SENTENCE_TOKENS,
    SHORT_TEXT,
    SOURCES,
    Allowance,
)
from solq.kinds.digests.options import DigestOptions
from solq.kinds.digests.pile import Pile
from solq.kinds.digests.relevance import relevant_rows, rows_to_ask
from solq.kinds.digests.themes import distinct_names, grouping
from solq.kinds.summaries.checking import Checker, probability, verdicts
from solq.kinds.summaries.evidence import Claim
from solq.kinds.summaries.prose import fullest, main_clause, says_the_same, wordings
from solq.kinds.summaries.results import NO_USAGE, Sentence, with_usage
from solq.kinds.summaries.sentences import whole_sentences
from solq.kinds.summaries.splitting import estimate_tokens
from solq.kinds.vectors import embedding_jobs, vectors_of
from solq.openai.completions import failure_of
from solq.prompting.builder import PromptBuilder

_OVERVIEW_WRITTEN, _OVERVIEW_SENTENCES = 2, 3
# Long documents share a sentence only at this cosine or more. The model mixes up unlike stories.
_ONE_STORY = 0.5

Round = tuple[Sequence[NewJob], "Step"]
Step = Callable[[Sequence[JobRecord]], "Round | None"]
Prompt = Callable[[Sequence[str], str | None], str]


class Rounds:
    """Each step takes the jobs that have ended, and gives the next jobs and the step after them.

    What they find is kept in `_known`, which is the item's progress between two rounds.
    """

    def __init__(
        self,
        batch: BatchRecord,
        options: DigestOptions,
        pile: Pile,
        builder: PromptBuilder | None,
        earlier: Callable[[], Json | None],
    ) -> None:
        """There is a builder only if the model writes. `earlier` gives another digest's memory."""
        self._batch, self._options, self._pile, self._earlier = batch, options, pile, earlier
        self._checker = builder and Checker(builder, batch.owner, options.priority, options.cache)
        self._queueing: Json = {"priority": options.priority, "cache": options.cache}
        self._known: Json = {}

    def run(
        self, given: Json, progress: Json | None, jobs: Sequence[JobRecord]
    ) -> Continue | Finish:
        """`given` is the item's input. Raises the `APIError` of a job that did not succeed."""
        for failure in filter(None, map(failure_of, jobs)):
            raise failure
        progress = progress or {"step": "_ask", "notes": [], "usage": NO_USAGE, "cached": True}
        self._known = with_usage(progress, [job for job in jobs if "embed" not in job.request])
        step: Step = getattr(self, self._known["step"])
        while following := step(jobs):
            (new_jobs, step), jobs = following, []
            if new_jobs:
                checks = len(new_jobs) * (step in (self._check_themes, self._check_overview))
                known = self._known | {"step": step.__name__}
                return Continue(new_jobs, known, None, checks, checks * CHECK_TOKENS)
        result = {"status": "succeeded", "digest": self._digest(given)}
        return Finish(True, result, json.dumps(self._known["memory"]))

    def _ask(self, _: Sequence[JobRecord]) -> Round:
        instruction = self._options.instruction
        if not instruction:
            return [], self._group
        if not (self._checker and self._checker.ask(instruction)):
            why = "this model is too small" if self._checker else "that takes the effort high"
            self._note(f"No document was set aside as off the instruction, since {why}.")
            return [], self._group
        model = self._batch.spec["embedding_model"]
        question = self._job(prompts.question_prompt(instruction), prompts.QUESTION_TOKENS)
        embedded = embedding_jobs([instruction], self._batch.owner, model, **self._queueing)
        return [question, *embedded], self._judge

    def _judge(self, jobs: Sequence[JobRecord]) -> Round:
        assert self._checker
        asked: dict[int, NewJob] = {}
        if question := prompts.question_in(jobs[0].output):
            rows = rows_to_ask(self._pile, vectors_of(jobs[1:])[0])
            for row, text in self._pile.texts(rows).items():
                prompt = prompts.relevance_prompt(self._excerpt(text, SHORT_TEXT), question)
                if job := self._checker.ask(prompt, "answer"):
                    asked[row] = job
        self._known["asked"] = [*asked]
        return [*asked.values()], self._group

    def _group(self, jobs: Sequence[JobRecord]) -> Round:
        relevant = None
        if jobs:
            answers = zip(self._known["asked"], (probability(it) > 0.5 for it in jobs), strict=True)
            relevant, note = relevant_rows(self._pile, dict(answers))
            self._note(note)
        found = grouping(self._pile, self._options, relevant, self._earlier())
        self._known |= {"themes": found.themes, "memory": found.memory}
        for theme in found.themes:
            theme |= {"name": None, "sentences": [None] * len(theme["shown"])}
        wanted, count = self._options.themes, sum(not theme["other"] for theme in found.themes)
        if wanted and count < wanted:
            self._note(f"The documents differ too little for {wanted:,} themes.")
        return [], self._write if self._checker else self._quote

    def _write(self, _: Sequence[JobRecord]) -> Round:
        """Each part of a theme gets a sentence, so that none has to list the whole theme."""
        jobs, tokens = [], Allowance.among(len(self._written)).tokens
        for theme in self._written:
            theme["read"] = [self._read_together(part, tokens) for part in theme["shown"]]
            for rows in theme["read"]:
                texts = [self._texts[row] for row in rows]
                room = max(SHORT_TEXT, tokens // len(rows))
                excerpts = [self._excerpt(text, room) for text in texts]
                are_short = all(map(sources.is_short, texts))
                prompt = prompts.rows_prompt if are_short else prompts.excerpts_prompt
                jobs.append(self._fitting(prompt, excerpts, SENTENCE_TOKENS))
        return jobs, self._check_themes

    def _check_themes(self, jobs: Sequence[JobRecord]) -> Round:
        answers, claims, naming = map(_sentence_of, jobs), list[Claim](), list[NewJob]()
        for theme in self._written:
            theme["drafts"] = [*islice(answers, len(theme["read"]))]
            theme["wordings"] = []
            for rows, draft in zip(theme["read"], theme["drafts"], strict=True):
                own = {self._pile.ids[row]: self._texts[row] for row in rows}
                texts = [draft] if draft else []
                if draft and not all(map(sources.is_short, own.values())):
                    texts = wordings(draft, main_clause(draft))
                claims += [sources.claim_on(own, text) for text in texts]
                theme["wordings"].append(len(texts))
            naming += [] if theme["label"] else [self._name_job(theme)]
        return [*naming, *self._check(claims)], self._take_verdicts

    def _take_verdicts(self, jobs: Sequence[JobRecord]) -> Round:
        unnamed = [theme for theme in self._written if not theme["label"]]
        for theme, job in zip(unnamed, jobs, strict=False):
            theme["name"] = prompts.name_in(job.output, job.finish_reason == "length")
        judged = iter(verdicts(self._known.pop("claims"), jobs[len(unnamed) :]))
        for theme in self._written:
            best = (fullest([*islice(judged, count)]) for count in theme["wordings"])
            theme["sentences"] = [each[0].sentence if each else None for each in best]
        return [], self._quote

    def _quote(self, _: Sequence[JobRecord]) -> Round:
        """Quotes for each part that has no sentence, and leaves out what has been said."""
        themes, instruction = self._known["themes"], self._options.instruction
        for theme in themes:
            said: list[Sentence] = []
            own = [each for each in theme["sentences"] if each and "quoted" not in each]
            for (row, *_others), written in zip(theme["shown"], theme["sentences"], strict=True):
                name, text = self._pile.ids[row], self._texts[row]
                if written in own or not (own and sources.is_talk(text)):
                    said.append(written or sources.quotation(name, text, instruction))
            kept = _distinct(sorted(said, key=lambda each: ("quoted" in each, -len(each["text"]))))
            theme["sentences"] = sorted(kept, key=lambda each: ("quoted" in each, said.index(each)))
        for theme, name in zip(themes, distinct_names(self._pile, themes), strict=True):
            theme["name"] = name
        jobs = []
        for some in self._summed_up():
            lines = [f"{theme['name']} ({theme['sentences'][0]['text']})" for theme in some]
            jobs.append(self._fitting(prompts.overview_prompt, lines, SENTENCE_TOKENS))
        return jobs, self._check_overview

    def _check_overview(self, jobs: Sequence[JobRecord]) -> Round:
        drafts = zip(self._summed_up(), map(_sentence_of, jobs), strict=True)
        claims = [
            sources.claim_over([theme["sentences"][0] for theme in some], draft)
            for some, draft in drafts
            if draft
        ]
        return self._check(claims), self._end

    def _end(self, jobs: Sequence[JobRecord]) -> None:
        """The first sentences of the largest themes fill the overview up."""
        passed = (it.written for it in verdicts(self._known.pop("claims"), jobs) if it.holds)
        themes = self._written or self._known["themes"]
        leading = (sentence for theme in themes for sentence in theme["sentences"][:1])
        self._known["overview"] = [*islice(_distinct(chain(passed, leading)), _OVERVIEW_SENTENCES)]

    def _digest(self, given: Json) -> Json:
        ids, known = self._pile.ids, self._known
        themes = [
            {
                "name": theme["name"],
                "count": len(theme["rows"]),
                "other": theme["other"],
                "document_ids": [ids[row] for row in theme["rows"]],
                "sentences": theme["sentences"],
            }
            for theme in known["themes"]
        ]
        found = {name: known[name] for name in ("overview", "usage")}
        begun: Json = given["digest"]
        notes = begun["notes"] + known["notes"]
        return begun | found | {"documents": len(ids), "themes": themes, "notes": notes}

    @property
    def _written(self) -> list[Json]:
        """The themes that the model writes about, if it writes."""
        return [theme for theme in self._known["themes"] if theme["shown"] and not theme["other"]]

    @cached_property
    def _texts(self) -> dict[int, str]:
        """Those of the documents that stand for the themes."""
        parts = (part for theme in self._known["themes"] for part in theme["shown"])
        return self._pile.texts(chain.from_iterable(parts))

    def _summed_up(self) -> list[list[Json]]:
        """For each written sentence of the overview, a few of the largest themes."""
        themes = self._written if self._checker else []
        runs = (themes[at * SOURCES : (at + 1) * SOURCES] for at in range(_OVERVIEW_WRITTEN))
        return [run for run in runs if len(run) > 1]

    def _read_together(self, part: Sequence[int], tokens: int) -> list[int]:
        first, vectors = part[0], self._pile.vectors
        rows, used = list[int](), 0
        for row in part:
            are_short = all(sources.is_short(self._texts[each]) for each in (first, row))
            used += min(SHORT_TEXT, estimate_tokens(self._texts[row]))
            is_alike = are_short or vectors[first] @ vectors[row] >= _ONE_STORY
            if row == first or (is_alike and used <= tokens):
                rows.append(row)
        return rows[:SOURCES]

    def _name_job(self, theme: Json) -> NewJob:
        """A glimpse of a long document says little, so then the sentences come first."""
        rows = (row for rank in zip_longest(*theme["shown"]) for row in rank if row is not None)
        texts = [self._texts[row] for row in rows]
        are_short = all(map(sources.is_short, texts))
        drafts = [] if are_short else filter(None, theme["drafts"])
        lines = [*drafts, *(self._excerpt(text, GLIMPSE) for text in texts)]
        prompt = prompts.name_prompt if are_short else prompts.broad_name_prompt
        return self._fitting(prompt, lines, NAME_TOKENS, prompts.NAME_SCHEMA)

    def _fitting(
        self, prompt: Prompt, lines: Sequence[str], max_tokens: int, schema: Json | None = None
    ) -> NewJob:
        """With as much as the model's context holds. Raises `APIError` if that is next to none."""
        try:
            return self._job(prompt(lines, self._options.instruction), max_tokens, schema)
        except APIError as error:
            if error.code != "context_length_exceeded" or sum(map(len, lines)) < GLIMPSE:
                raise
        shorter = lines[:-1] or [lines[0][: len(lines[0]) // 2]]
        return self._fitting(prompt, shorter, max_tokens, schema)

    def _job(self, text: str, max_tokens: int, schema: Json | None = None) -> NewJob:
        assert self._checker
        builder, given = self._checker.builder, {**self._queueing}
        if schema and "response_format" not in builder.card.unsupported:
            bound = {"name": "answer", "schema": schema}
            given["response_format"] = {"type": "json_schema", "json_schema": bound}
        request = JobRequest(text=text, max_tokens=max_tokens, temperature=0, **given)
        request = request.greedy_if_possible()
        size = builder.build(request, 0).size
        return NewJob(request, self._batch.owner, builder.card.name, size=size)

    def _check(self, claims: Sequence[Claim]) -> list[NewJob]:
        jobs, self._known["claims"] = self._checker.begin(claims) if self._checker else ([], [])
        return jobs

    def _excerpt(self, text: str, tokens: int) -> str:
        return sources.excerpt(text, tokens, self._options.instruction)

    def _note(self, note: str) -> None:
        self._known["notes"] = self._known["notes"] + [note] * bool(note)


def _distinct(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    said: list[str] = []
    for sentence in sentences:
        if not any(says_the_same(sentence["text"], text) for text in said):
            said.append(sentence["text"])
            yield sentence


def _sentence_of(job: JobRecord) -> str | None:
    is_cut_off = job.finish_reason == "length"
    return prompts.sentence_in(whole_sentences(job.output) if is_cut_off else job.output)
