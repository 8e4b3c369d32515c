"""The body of `POST /v1/maps`, and the job that it makes for a row."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from solq.api_errors import APIError
from solq.documents.document import MAX_CHARACTERS
from solq.documents.exports.table import STATUS_COLUMNS
from solq.documents.options import EncodingName, HeaderRow, SheetName
from solq.documents.tables.records import Record, TableOptions
from solq.documents.tables.table import listing
from solq.documents.tables.values import shown_of
from solq.jobs.lifecycle import Priority
from solq.jobs.request import (
    JobRequest,
    Metadata,
    ModelName,
    ResponseFormat,
    WebhookUrl,
    validated,
)
from solq.jobs.request_template import Piece, RequestTemplate, filled
from solq.jobs.sampling import Sampling
from solq.json_text import Json
from solq.kinds.maps.briefing import KNOWN, briefing_for, scoring_for
from solq.kinds.maps.fields import Shape, schema_for
from solq.kinds.maps.labels import Labels
from solq.kinds.maps.questions import Question, described, pairs_of, pinned, questions_in
from solq.kinds.maps.template import Template
from solq.kinds.summaries.tree import PART_TOKENS, WHOLE_TOKENS
from solq.prompting.grammar import bound_to_row, schema_of
from solq.prompting.quotes import QUOTE
from solq.prompting.schemas import without_unlisted_properties

ROUTE = "/v1/maps"
MAX_ROWS = 200_000
MAX_PROMPT_CHARACTERS = 200_000
MAX_CHECKED_ROWS, MAX_PROMPTS = 10_000, 10
# Raise it when the same options would give another answer, so that no ledger serves the old one.
RECIPE_VERSION = 1
OUTPUT = "output"  # the one column of a map that has no fields
CONFIDENCE = "solq_confidence_"  # and a question's name: its column
EVIDENCE = "solq_evidence_"  # and the name of a field with quotes: the column of their places
PROMPT_COLUMN = "solq_prompt"  # in a check of several
SOURCE_COLUMN = "solq_source"  # in a map that learns
DEFAULT_AGREEMENT = 0.95

Task = Literal["score", "generate"]
Text = Annotated[str, Field(min_length=1, max_length=MAX_PROMPT_CHARACTERS)]
Short = Annotated[str, Field(max_length=20_000)]
Pairs = (
    Annotated[dict[Short, Short], Field(max_length=5000)]
    | Annotated[list[Short], Field(max_length=5000)]
)
FileId = Annotated[str, Field(max_length=100)]


def _as_in_a_job(name: str) -> Any:
    return copy(JobRequest.model_fields[name])


class _Sampling(Sampling):
    max_tokens: int | None = Field(
        default=None, ge=1, le=10_000_000, description="By default, it grows with the row."
    )
    temperature: float = Field(default=0, ge=0, le=2, description="0 is greedy.")
    reasoning: bool = _as_in_a_job("reasoning")
    priority: Priority = "low"
    cache: bool = _as_in_a_job("cache")


class MapOptions(_Sampling):
    prompt: Text | Annotated[list[Text], Field(min_length=1, max_length=MAX_PROMPTS)] = Field(
        description="Each `{{column}}` is replaced by the row's cell. `check` can compare several."
    )
    system: Text | None = None
    fields: list[Short] | None = Field(
        default=None,
        max_length=200,
        description="A short form of `response_format`. Each is a name, or `name:type` with "
        "`text`, `quote`, `date`, `int`, `number`, `bool` or choices between commas. A last `?` "
        "allows null, as a quote and a date always do.",
    )
    response_format: ResponseFormat | None = Field(
        default=None, description="Its fields are described to the model, and bind the output."
    )
    describe: Pairs | None = Field(
        default=None,
        description="What a `FIELD` or `FIELD.CHOICE` means: an object, or a list of `NAME=TEXT`.",
    )
    min_confidence: float | None = Field(
        default=None, ge=0, le=1, description="A row with any below it is flagged `doubtful`."
    )
    labels: Pairs | None = Field(
        default=None,
        description="For a field, the column that holds its right answers, which the model never "
        "sees: an object, or a list of `FIELD=COLUMN`. The batch then has a `/report`.",
    )
    check: int | None = Field(
        default=None,
        ge=1,
        le=MAX_CHECKED_ROWS,
        description="Runs only this many labelled rows, drawn at random by `seed`. Each result "
        "then has its `row` in the table and the number of its `prompt`, both from 0.",
    )
    learn: bool = Field(
        default=False,
        description="Fits a classifier on embeddings for each field of choices and each bool, and "
        "lets it answer where that is safe. Each result then has a `source`, and `sources` by "
        "field: `label`, `learned` or `model`. The batch has a `/report`.",
    )
    agreement: float | None = Field(
        default=None,
        ge=0.5,
        lt=1,
        description="With `learn` and no labels: the share of answers that must equal the "
        f"model's. By default {DEFAULT_AGREEMENT}.",
    )
    embedding_model: ModelName | None = Field(default=None, description="For `learn`.")
    model: ModelName | None = None
    sheet: SheetName | None = None
    header_row: HeaderRow | None = None
    encoding: EncodingName | None = Field(
        default=None, description="That of a file which is not Unicode. By default it is guessed."
    )
    metadata: Metadata | None = None
    webhook_url: WebhookUrl | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.fields and self.response_format:
            raise ValueError("give fields or a schema, not both")
        if self.fields or self.describe:
            _ = self.answer_schema  # It raises for a field or a description that is wrong.
        if not self.label_columns and self.check:
            raise ValueError("`check` needs `labels`, to know the right answers")
        if len(self.prompts) > 1 and not self.check:
            raise ValueError("give one prompt, or `check` to compare several")
        if self.learn and self.check:
            raise ValueError("give `check` or `learn`, not both")
        for name in ("agreement", "embedding_model"):
            if getattr(self, name) and not self.learn:
                raise ValueError(f"`{name}` needs `learn`")
        if self.agreement and self.questions.keys() <= self.label_columns.keys():
            raise ValueError("`agreement` needs a field of choices or a bool that has no labels")
        if self.min_confidence is not None and not self.decided:
            raise ValueError(
                "`min_confidence` needs a field of choices or a bool, and goes with neither "
                "`reasoning` nor a `temperature`"
            )
        return self

    @property
    def prompts(self) -> list[str]:
        return [self.prompt] if isinstance(self.prompt, str) else self.prompt

    @cached_property
    def answer_schema(self) -> Json | None:
        schema = schema_for(self.fields) if self.fields else schema_of(self.response_format)
        if schema and "properties" in schema and not self.fields:
            schema = without_unlisted_properties(schema)  # They would have no column.
        return described(schema, self.describe or ())

    @cached_property
    def answer_fields(self) -> dict[str, Shape]:
        return self.answer_shape.fields

    @cached_property
    def questions(self) -> dict[str, Question]:
        """The fields that have a column of confidence."""
        return questions_in(self.answer_schema)

    @cached_property
    def decided(self) -> dict[str, Question]:
        """Those that are scored. A model that is to think first or to sample must write them."""
        return self.questions if self.is_greedy and not self.reasoning else {}

    @cached_property
    def tasks(self) -> list[Task]:
        """Of a row's jobs, in their order."""
        of_fields: list[Task] = [
            "score" if name in self.decided else "generate" for name in self.answer_fields
        ]
        return [*dict.fromkeys(of_fields)] or ["generate"]

    @cached_property
    def answer_shape(self) -> Shape:
        return Shape(self.answer_schema)

    @cached_property
    def quoted(self) -> list[str]:
        """The answer's columns that hold quotes."""
        shapes = self.answer_fields or {OUTPUT: self.answer_shape}
        return [name for name, shape in shapes.items() if shape.holds(QUOTE)]

    @cached_property
    def needs_grounding(self) -> bool:
        return self.answer_shape.holds(QUOTE, "date")

    @cached_property
    def whole_tokens(self) -> int | None:
        """The most tokens of a row that is asked whole. Free text may fill the context."""
        if self.answer_schema is None:
            return None
        return PART_TOKENS if self.quoted else WHOLE_TOKENS

    def writing(self, schema: Json | None) -> "MapOptions":
        """The same sampling for another schema, or for free text. Its prompt is a stand-in."""
        given = self.model_dump(include={*_Sampling.model_fields}, exclude_unset=True)
        bound = self.job_fields(schema).get("response_format")
        return MapOptions.model_validate(given | {"prompt": "a", "response_format": bound})

    @cached_property
    def label_columns(self) -> dict[str, str]:
        """By field."""
        if not self.labels:
            return {}
        return pairs_of(self.labels, self.answer_fields or [OUTPUT], "labels", "a field")

    @cached_property
    def added_columns(self) -> list[str]:
        """Those that follow the status columns."""
        confidences = [CONFIDENCE + name for name in self.questions]
        places = [EVIDENCE + name for name in self.quoted]
        prompt = [PROMPT_COLUMN] * (len(self.prompts) > 1)
        return [*confidences, *places, *prompt, *self.source_columns]

    @cached_property
    def source_columns(self) -> dict[str, str | None]:
        """Each with its field. The first is the whole row's, and is enough for a single field."""
        if not self.learn:
            return {}
        fields = self.answer_fields if len(self.answer_fields) > 1 else ()
        return {SOURCE_COLUMN: None, **{f"{SOURCE_COLUMN}_{name}": name for name in fields}}

    @property
    def promised_agreement(self) -> float:
        return self.agreement or DEFAULT_AGREEMENT

    def job_fields(self, schema: Json | None) -> Json:
        """All of a request that writes to this schema, but its messages."""
        given = self.model_dump(include={*_Sampling.model_fields}, exclude_unset=True)
        given |= self.model_dump(include={"max_tokens", "temperature", "priority"})
        if not self.temperature:  # It then only draws rows, whose answers a full run is to reuse.
            given.pop("seed", None)
        if schema is not None:
            named = {"name": "row", "schema": schema}
            given["response_format"] = {"type": "json_schema", "json_schema": named}
        return given

    def request_for(self, task: Task) -> JobRequest:
        """For a row of nothing. Raises `APIError`."""
        if task == "score":
            fields = self.model_dump(include={"priority", "temperature"})
            fields |= self.model_dump(include={"cache"}, exclude_unset=True)
            fields["score"] = scoring_for(self.decided)
        else:
            fields = self.job_fields(self.answer_schema)
        return validated(JobRequest, fields | {"text": "a"}).greedy_if_possible()

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(self.encoding, self.sheet, self.header_row)

    def smallest_requests(self) -> list[JobRequest]:
        """Raises `APIError` if no row could run."""
        whole = validated(JobRequest, self.job_fields(self.answer_schema) | {"text": "a"})
        bound_to_row(whole, ["a"])
        return [self.request_for(task) for task in self.tasks]

    def labels_in(self, columns: Sequence[str]) -> Labels:
        return Labels(self.label_columns, self.questions, columns)

    def templates(self, columns: Sequence[str]) -> list["RowTemplate"]:
        """One for each prompt. Raises `APIError` unless the options suit these columns."""
        return [self.template(columns, at) for at in range(len(self.prompts))]

    def template(self, columns: Sequence[str], prompt: int = 0) -> "RowTemplate":
        template = RowTemplate(self, columns, self.prompts[prompt])
        if not template.places:
            message = f"The prompt names no column, as {{{{name}}}} would. {listing(columns)}"
            raise APIError(400, "unknown_column", message, "prompt")
        taken = {*STATUS_COLUMNS, *self.added_columns, *map(str.strip, columns)}
        for name in self.answer_fields or [OUTPUT]:
            if name in taken:
                message = (
                    f"The answer's column {name!r} clashes with a column of the table or of solq. "
                    f"Give the answer a field of another name. {listing(columns)}"
                )
                raise APIError(400, "column_clash", message, "fields" if self.fields else None)
        for name, at in self.labels_in(columns).places.items():
            if at in template.places:
                message = (
                    f"The column {columns[at]!r} holds the labels of {name!r}, so the model must "
                    "not see it. Take it out of the prompt."
                )
                raise APIError(400, "label_in_prompt", message, "prompt")
        return template


class RowTemplate:
    """Makes the requests for a row, under one prompt."""

    def __init__(self, options: MapOptions, columns: Sequence[str], prompt: str) -> None:
        self.options = options
        user = Template(prompt, columns, "prompt")
        system = Template(options.system or "", columns, "system")
        # The columns that the model sees, in the order of their first use.
        self.places = [*dict.fromkeys(user.places + system.places)]
        gaps = {place: at for at, place in enumerate(self.places)}
        self._prompt, self._system = user.pieces(gaps), system.pieces(gaps)
        self.columns = [columns[place] for place in self.places]
        self.most_uses = max(Counter(user.places + system.places).values(), default=1)  # of a cell
        self._made: dict[tuple[Task | None, bool, bool], RequestTemplate] = {}
        self._after_row: str | None = None

    def writing(self, schema: Json | None, after_row: str | None = None) -> Self:
        """The same prompt, for another schema or for free text. `after_row` says what to answer."""
        other = copy(self)
        other.options, other._made, other._after_row = self.options.writing(schema), {}, after_row
        return other

    @property
    def shared_start(self) -> str:
        """The text with which the messages of all rows begin."""
        turns = self._template(self.options.tasks[0], has_system=True).turns
        pieces = (piece for _, its_pieces in turns for piece in its_pieces)
        return "".join(map(str, takewhile(lambda piece: isinstance(piece, str), pieces)))

    def texts(self, record: Record) -> dict[int, str]:
        return {at: shown_of(record.cells[at]) for at in self.places}

    def checked_texts(self, record: Record) -> list[str]:
        """The texts for a request's gaps. Raises `APIError` if the row can't run."""
        if record.fault:
            raise APIError(400, "bad_row", record.fault)
        texts = list(self.texts(record).values())
        size = self._template(self.options.tasks[0], has_system=True).characters(texts)
        if size > MAX_CHARACTERS:
            message = f"The row's prompt has {size:,} characters. The limit is {MAX_CHARACTERS:,}."
            raise APIError(400, "too_large", message)
        if not filled(self._prompt, texts).strip():
            raise APIError(400, "empty_row", "The row's cells leave the prompt empty.")
        return texts

    def for_task(
        self, task: Task | None, texts: Sequence[str], sees_answers: bool = False
    ) -> RequestTemplate:
        """With `sees_answers`, it has one more gap, for the answers of the row's first job."""
        return self._template(task, bool(filled(self._system, texts)), sees_answers)

    def after_scoring(self, texts: Sequence[str], chosen: Json) -> RequestTemplate:
        """For the job that writes the whole answer, in which these fields are settled."""
        assert self.options.answer_schema
        template = self.for_task("generate", texts)
        bound = self.options.job_fields(pinned(self.options.answer_schema, chosen))
        return replace(
            template, options=template.options | {"response_format": bound["response_format"]}
        )

    def request(self, record: Record) -> JobRequest:
        """That of the row's first job. Raises `APIError`."""
        texts = self.checked_texts(record)
        return self.for_task(self.options.tasks[0], texts).request(texts)

    def shown(self, record: Record) -> list[Json]:
        """All that the row's jobs read, and how each scored answer starts. Raises `APIError`."""
        texts, tasks = self.checked_texts(record), self.options.tasks
        messages = self.for_task(tasks[0], texts).messages(texts)
        scoring = self.for_task("score", texts).example.score if "score" in tasks else None
        questions = scoring.questions if scoring else ()
        return messages + [{"role": "assistant", "content": each.opening} for each in questions]

    def messages(self, record: Record) -> list[Json]:
        """Those that ask for all fields at once, and so hold all that the row's jobs are told.

        A ledger knows a row by them, as it did in every release. Raises `APIError`.
        """
        texts = self.checked_texts(record)
        return self.for_task(None, texts).messages(texts)

    def _template(
        self, task: Task | None, has_system: bool, sees_answers: bool = False
    ) -> RequestTemplate:
        """What all rows share comes first, so that the model computes it once."""
        if made := self._made.get((task, has_system, sees_answers)):
            return made
        options = self.options
        briefing = briefing_for(options.answer_schema, options.decided if task else {})
        system = self._system if has_system else []
        if briefing.system:
            system = [*system, "\n\n" * bool(system) + briefing.system]
        turns: list[tuple[str, Sequence[Piece]]] = [("system", system)] if system else []
        turns += [(each["role"], [each["content"]]) for each in briefing.examples]
        row: list[Piece] = [*filter(None, [briefing.before_row]), *self._prompt]
        row.append(self._after_row or briefing.after_row)
        if sees_answers:
            row += [KNOWN, len(self.places)]
        turns.append(("user", row))
        stored = options.request_for(task).as_stored() if task else {}
        stored.pop("text", None)
        made = self._made[task, has_system, sees_answers] = RequestTemplate(stored, turns)
        return made


class MapRequest(MapOptions):
    """Give `rows` or `file_id`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "rows": [{"review": "The soup was cold."}, {"review": "Lovely staff."}],
                    "prompt": "Review: {{review}}\nIs this guest pleased?",
                    "fields": ["pleased:bool"],
                }
            ]
        }
    )

    rows: list[dict[str, Any]] | None = Field(
        default=None, min_length=1, max_length=MAX_ROWS, fail_fast=True
    )
    file_id: FileId | Annotated[list[FileId], Field(min_length=1, max_length=10_000)] | None = (
        Field(default=None, description="A table from `POST /v1/files`, or several to be joined.")
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.rows is None) == (self.file_id is None):
            raise ValueError("give exactly one of `rows` and `file_id`")
        return self
