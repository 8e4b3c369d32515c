"""The kinds of batch. Code that treats them differently asks this table."""

from dataclasses import dataclass

from solq.chores import (
    ADVANCE_MAP,
    ADVANCE_REQUEST,
    ADVANCE_SUMMARY,
    FILL_BATCH,
    FILL_MAP,
    START_MAP,
    START_REQUEST,
    START_SUMMARY,
)

SUMMARIES_ENDPOINT = "/v1/summaries"
MAPS_ENDPOINT = "/v1/maps"


@dataclass(frozen=True)
class BatchKind:
    endpoints: tuple[str, ...]  # a batch's stored endpoint identifies its kind
    start_chore: str  # gives an item its first jobs
    advance_chore: str  # runs once an item's jobs have all ended
    result_id_prefix: str
    has_result_files: bool  # its results can also be read as OpenAI's output and error files
    fill_chore: str | None = None  # makes the items from an uploaded file


KINDS = (
    BatchKind(
        endpoints=(SUMMARIES_ENDPOINT,),
        start_chore=START_SUMMARY,
        advance_chore=ADVANCE_SUMMARY,
        result_id_prefix="item",
        has_result_files=False,
    ),
    BatchKind(
        endpoints=("/v1/chat/completions", "/v1/completions", "/v1/responses"),
        start_chore=START_REQUEST,
        advance_chore=ADVANCE_REQUEST,
        result_id_prefix="batch_req",
        has_result_files=True,
        fill_chore=FILL_BATCH,
    ),
    BatchKind(
        endpoints=(MAPS_ENDPOINT,),
        start_chore=START_MAP,
        advance_chore=ADVANCE_MAP,
        result_id_prefix="item",
        has_result_files=False,
        fill_chore=FILL_MAP,
    ),
)
KIND_OF_ENDPOINT = {endpoint: kind for kind in KINDS for endpoint in kind.endpoints}
