"""The notifications that a commit publishes. They are only hints, since SQL holds the state."""

from collections.abc import Iterable
from dataclasses import dataclass, field

CANCELLATIONS = "cancellations"
_WATCHED = "/followed"


def ending(job_id: str) -> str:
    """The topic for a job's end. The job's id alone is the topic for every change."""
    return f"{job_id}/end"


def watched(job_id: str) -> str:
    """The topic that shows a job's worker that a client is streaming the job's tokens."""
    return job_id + _WATCHED


def watched_jobs(topics: Iterable[str]) -> set[str]:
    return {topic.removesuffix(_WATCHED) for topic in topics if topic.endswith(_WATCHED)}


@dataclass
class Notifications:
    topics: set[str] = field(default_factory=set)
    job_tickets: set[tuple[str, int]] = field(default_factory=set)  # model and priority
    chore_tickets: set[str] = field(default_factory=set)  # kind

    def __bool__(self) -> bool:
        return bool(self.topics or self.job_tickets or self.chore_tickets)
