"""What a committed transaction has to tell. All of it is hints: SQL holds the truth."""

from collections.abc import Iterable
from dataclasses import dataclass, field

CANCELLATIONS = "cancellations"
_FOLLOWED = "/followed"


def ending(job_id: str) -> str:
    """The topic for those who wait for a job's end. Its id is the topic for every change."""
    return f"{job_id}/end"


def followed(job_id: str) -> str:
    """Tells the job's worker that someone is reading its tokens as they come."""
    return job_id + _FOLLOWED


def followed_jobs(topics: Iterable[str]) -> set[str]:
    return {topic.removesuffix(_FOLLOWED) for topic in topics if topic.endswith(_FOLLOWED)}


@dataclass
class News:
    topics: set[str] = field(default_factory=set)
    job_tickets: set[tuple[str, int]] = field(default_factory=set)  # model and priority
    chore_tickets: set[str] = field(default_factory=set)  # kind

    def __bool__(self) -> bool:
        return bool(self.topics or self.job_tickets or self.chore_tickets)
