"""The rounds of a row that is too long to be asked whole. No I/O.

Every section is asked first, and for a quote, the passages that share its words. Then the model
checks each fact that was found against the passage that holds it, and rewrites the answers that
are no facts into one. `merging.py` has the rule.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from solq.api_errors import APIError
from solq.batches.records import Continue
from solq.jobs.records import JobRecord, NewJob
from solq.jobs.request import JobRequest, validated
from solq.json_text import Json
from solq.kinds.maps import merging
from solq.kinds.maps.evidence import grounded, place_of
from solq.kinds.maps.merging import Found
from solq.kinds.maps.planner import Planner
from solq.kinds.maps.questions import has_separate_fields, spelled, without
from solq.kinds.maps.results import Answer, answer_of, with_usage
from solq.kinds.maps.sections import Sections, Span, cut
from solq.kinds.summaries.splitting import split
from solq.kinds.summaries.tree import MIN_ROOM, SEAM_TOKENS
from solq.prompting.builder import BUILTIN, PromptBuilder
from solq.prompting.quotes import QUOTE

PROGRESS = "long_row"  # its key in an item's progress
_MOST_JOBS_A_SECTION, _MOST_JOBS_A_ROUND = 64, 2000
_CHECK_TOKENS = 128
_NOTES = "Notes on each section of a longer text, in order:"
_WHOLE = ""  # in place of a field's name, for an answer that has no separate fields


@dataclass
class Ask:
    """What one job is for. Its field names are stored as JSON."""

    # `write` and `score` ask a section, `insist` does so and allows no null that the schema lacks.
    purpose: Literal["write", "score", "insist", "check", "rewrite"]
    names: list[str]
    section: int = 0
    about: list[int] = field(default_factory=list)  # which of the field's answers so far
    passage: Span | None = None  # the only part of the section that is shown

    def spans_in(self, sections: Sections) -> Sequence[Span]:
        return [self.passage] if self.passage else sections.spans[self.section]


@dataclass
class _State:
    asks: list[Ask]  # The first ones are in the current round.
    found: dict[str, list[Found]]  # for each field that is not settled
    settled: dict[str, Found]
    answer: Answer  # its usage, flags and sections so far


class LongRows:
    """Takes the long rows of one prompt through their rounds."""

    def __init__(self, planner: Planner, builder: PromptBuilder) -> None:
        self._planner, self._builder = planner, builder
        self._options = options = planner.template.options
        self._has_fields = has_separate_fields(options.answer_schema)
        whole = {_WHOLE: options.answer_shape}
        self._shapes = options.answer_fields if self._has_fields else whole
        self._planners: dict[tuple[tuple[str, ...] | None, bool], Planner] = {}

    def first(self, texts: Sequence[str], whole_tokens: int = 0) -> Continue | None:
        """None for a row of up to `whole_tokens`, or if cutting can't help."""
        if self._room < MIN_ROOM:
            return None
        tokenizer, columns = self._builder.plain_tokenizer, self._planner.template.columns
        sections, tokens = cut(tokenizer, columns, texts, self._room)
        if len(sections.spans) < 2 or tokens <= min(whole_tokens, self._room):
            return None
        asks = [ask for at in range(len(sections.spans)) for ask in self._asks_of(at)]
        asks += self._close_looks(sections)
        answer = Answer(sections=[{"spans": spans, "output": None} for spans in sections.spans])
        return self._round(sections, _State(asks, {name: [] for name in self._shapes}, {}, answer))

    def next(
        self, texts: Sequence[str], stored: Json, jobs: Sequence[JobRecord]
    ) -> Continue | Answer:
        """`stored` is the item's progress under the key `PROGRESS`."""
        columns = self._planner.template.columns
        spans = [section["spans"] for section in stored["answer"]["sections"]]
        sections = Sections(columns, texts, spans, stored["capacity"])
        state = _State(
            [Ask(**each) for each in stored["asks"]],
            {name: [Found(**it) for it in each] for name, each in stored["found"].items()},
            {name: Found(**each) for name, each in stored["settled"].items()},
            Answer(**stored["answer"]),
        )
        state.answer = with_usage(state.answer, jobs)
        for ask, job in zip(state.asks, jobs, strict=False):
            if not state.answer.error:
                self._take(sections, state, ask, job)
        if state.answer.error:
            return state.answer
        del state.asks[: len(jobs)]
        if not state.asks:
            state.asks = [
                ask for name in [*state.found] for ask in self._merge(sections, state, name)
            ]
        return self._round(sections, state) if state.asks else self._merged(state)

    # Asking.

    def _asks_of(self, section: int) -> Iterator[Ask]:
        """A small model that is asked for many fields at once falls into giving null for all.

        The built-in engine computes a section once for all its jobs. An upstream may charge each.
        """
        if decided := [*self._options.decided]:
            yield Ask("score", decided, section)
        written = [name for name in self._shapes if name not in self._options.decided]
        jobs = _MOST_JOBS_A_SECTION if self._builder.card.engine == BUILTIN else 1
        size = math.ceil(len(written) / jobs) or 1
        for start in range(0, len(written), size):
            yield Ask("write", written[start : start + size], section)

    def _close_looks(self, sections: Sections) -> Iterator[Ask]:
        """A small model overlooks in a whole section what it finds in one passage."""
        is_builtin = self._has_fields and self._builder.card.engine == BUILTIN
        names = [name for name, it in self._shapes.items() if is_builtin and it.format == QUOTE]
        queries = [f"{name.replace('_', ' ')} {self._shapes[name].meaning or ''}" for name in names]
        for name, passages in zip(names, sections.closest(queries) if names else (), strict=True):
            yield from (Ask("write", [name], section, passage=span) for section, span in passages)

    def _round(self, sections: Sections, state: _State) -> Continue:
        jobs = [self._job(sections, state, ask) for ask in state.asks[:_MOST_JOBS_A_ROUND]]
        later = len(state.asks) - len(jobs)
        stored = {"capacity": sections.capacity, **asdict(state)}
        tokens = later * jobs[-1].prompt_tokens
        return Continue(jobs, {PROGRESS: stored}, later_jobs=later, later_tokens=tokens)

    def _job(self, sections: Sections, state: _State, ask: Ask) -> NewJob:
        found = [state.found[ask.names[0]][at] for at in ask.about]
        if ask.purpose == "check":
            return self._check(sections, ask.names[0], *found)
        if ask.purpose == "rewrite":
            notes = (self._note(sections, ask.names[0], each)[0] for each in found)
            return self._job_on(sections.with_notes("\n\n".join([_NOTES, *notes])), ask)
        return self._job_on(sections.shown(ask.spans_in(sections)), ask)

    def _job_on(self, texts: Sequence[str], ask: Ask) -> NewJob:
        if ask.purpose == "score":
            return self._planner.job("score", texts)
        return self._planner_for(ask.names, ask.purpose == "write").job("generate", texts)

    def _planner_for(self, names: Sequence[str] | None, allows_null: bool = False) -> Planner:
        """One that asks for just these fields, or with None, for free text."""
        if names and not self._has_fields:
            return self._planner
        key = names if names is None else tuple(names), allows_null
        if key not in self._planners:
            schema = self._schema_of(names, allows_null) if names else None
            after_row = None
            if names and len(names) == 1 and (shape := self._shapes[names[0]]).format == QUOTE:
                after_row = merging.request_for_words(names[0], shape, names[0])
            self._planners[key] = self._planner.writing(schema, after_row)
        return self._planners[key]

    def _schema_of(self, names: Sequence[str], allows_null: bool) -> Json:
        assert self._options.answer_schema
        schema = without(self._options.answer_schema, self._shapes.keys() - {*names})
        for name, part in schema["properties"].items():
            if allows_null and not self._shapes[name].is_nullable:
                schema["properties"][name] = {"anyOf": [part, {"type": "null"}]}
        return schema | {"type": "object", "required": [*names], "additionalProperties": False}

    def _check(self, sections: Sections, name: str, fact: Found) -> NewJob:
        """The user's prompt is shown too, since it may be what says which fact is wanted."""
        spans = sections.spans[fact.section]
        texts = sections.around(fact.value, spans) if fact.is_verbatim else sections.shown(spans)
        messages = self._planner_for(None).template.for_task("generate", texts).messages(texts)
        score = merging.check_of(name, self._shapes[name], fact)
        given = self._options.model_dump(include={"priority", "cache"}) | {"temperature": 0}
        request = validated(JobRequest, given | {"messages": messages, "score": score})
        return NewJob(request, self._planner.owner, self._planner.model)

    def _note(self, sections: Sections, name: str, found: Found) -> tuple[str, int]:
        """It is cut so that any two fit a prompt, and so rewriting ends. Also gives its tokens."""
        text = f"{name}: " * bool(name) + spelled(found.value)
        part = split(self._builder.plain_tokenizer, text, sections.capacity // 2 - SEAM_TOKENS)[0]
        return text[: part.end], part.tokens + SEAM_TOKENS

    @cached_property
    def _room(self) -> int:
        """The tokens that a prompt has for a row's texts. As many again are left for the answer."""
        template, fixed = self._planner.template, 0
        texts = ["a"] * len(template.places)
        for ask in self._asks_of(0):
            shared = self._job_on(texts, ask).template
            assert shared
            try:
                fixed = max(fixed, self._builder.build(shared.request(texts), 0).size)
            except APIError:
                return 0  # The row's own job then says what is wrong.
        left = self._builder.card.context_length - fixed - _CHECK_TOKENS
        return (left - (self._options.max_tokens or left // 2)) // template.most_uses

    # Merging.

    def _take(self, sections: Sections, state: _State, ask: Ask, job: JobRecord) -> None:
        """Notes what a job has answered."""
        if ask.purpose == "check":
            assert job.result
            state.found[ask.names[0]][ask.about[0]].support = merging.support_in(job.result)
            return
        part = answer_of(self._options, [job])
        state.answer.error, flags = part.error, [*state.answer.flags, *part.flags]
        values = part.output if self._has_fields else {_WHOLE: part.output}
        if not isinstance(values, dict):
            return
        is_rewritten = ask.purpose == "rewrite"
        sources = sections.whole if is_rewritten else sections.sources(ask.spans_in(sections))
        for name in ask.names:
            shape, value = self._shapes[name], values.get(name)
            if shape.format == QUOTE and value == merging.ABSENT:  # even if the text has such words
                value = None
            value, place, its_flags = grounded(shape, value, sources)
            flags += its_flags
            found = Found(value, place, ask.section, probabilities=part.probabilities.get(name))
            if ask.purpose == "insist":
                state.settled[name] = found
                del state.found[name]
            elif is_rewritten:  # It stands for all the answers that it was made from.
                found.is_rewritten = True
                for at in ask.about:
                    state.found[name][at] = found if at == ask.about[0] else Found(None)
            else:
                found.is_verbatim = isinstance(value, str) and bool(place_of(value, sources))
                if ask.passage:
                    state.found[name] += [found] * (found not in state.found[name])
                    continue
                state.found[name].append(found)
                own = state.answer.sections[ask.section]
                own["output"] = (own["output"] or {}) | {name: value} if name else value
        state.answer.flags = [*dict.fromkeys(flags)]

    def _merge(self, sections: Sections, state: _State, name: str) -> list[Ask]:
        """Settles a field, or returns what must be asked first."""
        shape, question = self._shapes[name], self._options.questions.get(name)
        state.found[name] = found = [
            each for each in state.found[name] if question or each.is_given
        ]
        if self._options.answer_schema is None:
            settled = Found("\n\n".join(each.value.strip() for each in found))
        elif question or (found and shape.listed_values()):
            settled = merging.chosen([value for value, _ in shape.listed_values()], found)
        elif not found:
            settled = Found(None)
        elif any(each.support is not None for each in found):
            settled = merging.best_supported(shape, found)
        elif listed := merging.joined(shape, found):
            settled = listed
        elif len(merging.distinct(found)) == 1 and not (
            shape.is_nullable and merging.are_facts(shape, found)
        ):
            settled = found[0]
        elif merging.are_facts(shape, found):
            return [Ask("check", [name], about=[at]) for at in range(len(found))]
        else:
            state.found[name] = found = merging.distinct(found)
            groups = self._groups(sections, name, found)
            return [Ask("rewrite", [name], about=group) for group in groups if len(group) > 1]
        if settled.value is None and not shape.is_nullable and name in self._required:
            return [Ask("insist", [name])]
        state.settled[name] = settled
        del state.found[name]
        return []

    def _groups(self, sections: Sections, name: str, found: Sequence[Found]) -> list[list[int]]:
        groups: list[list[int]] = [[]]
        used = 0
        for at, each in enumerate(found):
            size = self._note(sections, name, each)[1]
            if len(groups[-1]) > 1 and used + size > sections.capacity:
                groups.append([])
                used = 0
            groups[-1].append(at)
            used += size
        return groups

    @cached_property
    def _required(self) -> Sequence[str]:
        schema = self._options.answer_schema or {}
        return [*schema.get("required", ())] if self._has_fields else [_WHOLE]

    def _merged(self, state: _State) -> Answer:
        answer = state.answer
        settled = {name: state.settled[name] for name in self._shapes}
        output = {
            name: each.value
            for name, each in settled.items()
            if each.value is not None or self._shapes[name].is_nullable or name in self._required
        }
        places: Any = {name: each.place for name, each in settled.items() if each.place}
        answer.output = output if self._has_fields else output[_WHOLE]
        answer.places = places if self._has_fields else places.get(_WHOLE)
        answer.probabilities = {name: settled[name].probabilities for name in self._options.decided}
        return answer
