"""The body of `POST /v1/digests`, and a digest's limits."""

from dataclasses import replace
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from solq.api_errors import APIError
from solq.defaults import Work
from solq.documents.document import Columns
from solq.jobs.lifecycle import Priority
from solq.jobs.request import ModelName, WebhookUrl
from solq.kinds.documents import ColumnName, Documents, ReadingOptions
from solq.kinds.summaries.options import Effort

ROUTE = "/v1/digests"
OTHER = "Other"
MAX_THEMES = 200
LARGEST_PILE = 1_000_000
# Raise it when the same documents and options would get a different digest.
RECIPE_VERSION = 3


class DigestOptions(ReadingOptions):
    model: ModelName | None = Field(default=None, description="It writes, at the effort `high`.")
    embedding_model: ModelName | None = None
    effort: Effort = Field(
        default="high",
        description="`low` groups by words, and `medium` by embeddings. Both quote, and name a "
        "theme by its key words. `high` also has the model write, and check each sentence.",
    )
    instruction: str | None = Field(
        default=None,
        max_length=1000,
        description="What to look for. At the effort `high`, the documents that have nothing to "
        "say on it go to `Other`.",
    )
    themes: int | None = Field(
        default=None,
        ge=1,
        le=MAX_THEMES,
        description="How many there are beside `Other`. By default the documents decide.",
    )
    group_by: ColumnName | None = Field(
        default=None, description="A table's column, whose values are then the themes."
    )
    previous: str | None = Field(
        default=None,
        max_length=100,
        description="The id of an earlier digest of much the same documents. If that batch is "
        "still there, the themes that have changed little keep their words.",
    )
    priority: Priority = "low"
    cache: bool = True
    webhook_url: WebhookUrl | None = None

    @model_validator(mode="after")
    def _groups_in_one_way(self) -> Self:
        if self.themes and self.group_by:
            raise ValueError("`group_by` decides the themes, so leave out `themes`")
        self.instruction = (self.instruction or "").strip() or None
        return self

    @property
    def columns(self) -> Columns:
        return replace(super().columns, label=self.group_by)

    @property
    def work(self) -> Work | None:
        """Which default its batch's own model is."""
        works: dict[Effort, Work] = {"medium": "embeddings", "high": "written_summaries"}
        return works.get(self.effort)


class DigestRequest(DigestOptions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "documents": [{"text": "The lamp flickers."}, {"text": "My parcel is late."}],
                    "instruction": "What do customers complain about?",
                }
            ]
        }
    )

    documents: Documents

    @model_validator(mode="after")
    def _names_the_model_that_runs(self) -> Self:
        if self.effort != "high":
            self.model = self.embedding_model if self.effort == "medium" else None
        if self.group_by and not any(each.file_id for each in self.documents):
            raise ValueError("`group_by` names a column, so it needs a table as a file")
        return self


def check_size(documents: int, labels: set[str], group_by: str | None) -> None:
    """`labels` are the documents' values in the column of `group_by`."""
    if documents > LARGEST_PILE:
        message = f"A digest takes up to {LARGEST_PILE:,} documents, and these are {documents:,}."
        raise APIError(400, "too_large", f"{message} Split them.", "documents")
    if group_by and documents and not 0 < (values := len(labels - {""})) <= MAX_THEMES:
        message = (
            f"The column {group_by!r} has {values:,} different values, and `group_by` needs from 1 "
            f"to {MAX_THEMES}. Choose another column of a table, or leave it out."
        )
        raise APIError(400, "invalid_request", message, "group_by")
