"""The body of `POST /v1/summaries`, and the jobs that its options make."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from solq.documents.document import Columns
from solq.jobs.lifecycle import Priority
from solq.jobs.request import (
    JobRequest,
    Metadata,
    ModelName,
    ResponseFormat,
    Seed,
    Strict,
    WebhookUrl,
)
from solq.prompting.builder import PromptBuilder
from solq.summaries.tree import SummaryPrompt, SummaryTree

MAX_DOCUMENTS = 200_000
MAX_ID_LENGTH = 2000

ColumnName = Annotated[str, Field(min_length=1, max_length=200)]


class SummaryOptions(Strict):
    model: ModelName | None = None
    instruction: str | None = Field(
        default=None, max_length=20_000, description="What to focus on, or which form to take."
    )
    max_tokens: int | None = Field(
        default=None, ge=1, le=100_000, description="A summary's cap, which also sets its length."
    )
    temperature: float = Field(default=0, ge=0, le=2, description="0 is greedy.")
    seed: Seed | None = None
    response_format: ResponseFormat | None = Field(
        default=None, description="Holds each document's final summary to JSON."
    )
    text_column: ColumnName | None = Field(default=None, description="Guessed when obvious.")
    id_column: ColumnName | None = None
    bare_row_ids: bool | None = Field(
        default=None,
        description="Name a table's rows `ID`, not `FILE#ID`. The default when there is one file.",
    )
    priority: Priority = "low"
    cache: bool = True
    metadata: Metadata | None = None
    webhook_url: WebhookUrl | None = None

    @property
    def columns(self) -> Columns:
        return Columns(self.text_column, self.id_column)

    @property
    def json_keys(self) -> list[str] | None:
        """`None` when the summary is prose."""
        if self.response_format is None or self.response_format.type == "text":
            return None
        schema = self.response_format.json_schema
        properties = schema.definition.get("properties") if schema else None
        return list(properties) if isinstance(properties, dict) else []

    def tree(self, builder: PromptBuilder) -> SummaryTree:
        """Raises `APIError` if this model can't summarize with these options."""
        template_tokens = builder.build(JobRequest(text="a"), 0).size
        return SummaryTree(
            builder.plain_tokenizer,
            builder.card.context_length,
            template_tokens,
            self.instruction,
            self.max_tokens,
            self.json_keys,
        )

    def job_request(self, prompt: SummaryPrompt, *, last: bool) -> JobRequest:
        return JobRequest(
            text=prompt.text,
            max_tokens=prompt.max_tokens,
            temperature=self.temperature,
            seed=self.seed,
            response_format=self.response_format if last else None,
            priority=self.priority,
            cache=self.cache,
        )


class DocumentInput(Strict):
    """Give `text` or `file_id`. A zip or a table becomes many documents."""

    id: Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)] | int | None = Field(
        default=None, description="By default the file's name, or the position from 1."
    )
    text: str | None = None
    file_id: str | None = Field(default=None, max_length=100, description="From `POST /v1/files`.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.text is None) == (self.file_id is None):
            raise ValueError("give exactly one of `text` and `file_id`")
        return self


class SummaryRequest(SummaryOptions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "documents": [{"id": "notice", "text": "The library now opens on Sundays."}],
                    "instruction": "Say who is affected.",
                }
            ]
        }
    )

    documents: list[DocumentInput] = Field(min_length=1, max_length=MAX_DOCUMENTS)
