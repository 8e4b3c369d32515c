"""The rule by which the answers of a long row's sections become one, field by field. No I/O."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from solq.jobs.scoring import MAX_CHOICE_CHARACTERS
from solq.json_text import Json
from solq.kinds.maps.fields import Shape
from solq.prompting.quotes import QUOTE

ACCEPTED = 0.5  # the support at which a fact stands
ABSENT = "not mentioned"
_LONGEST_NAME = 1000


@dataclass
class Found:
    """One answer for one field. Its field names are stored as JSON."""

    value: Any
    place: Any = None  # as in `evidence`
    section: int = 0
    is_verbatim: bool = False  # It is a text that stands in its section.
    is_rewritten: bool = False  # The model made it from several answers.
    probabilities: list[float] | None = None  # of the field's choices
    support: float | None = None  # the probability that the check gave it

    @property
    def is_given(self) -> bool:
        return self.value is not None and self.value != ""


def chosen(choices: Sequence[Any], found: Sequence[Found]) -> Found:
    """A bool is true if any section says so. Of other choices, the likeliest on average wins."""
    found = [each for each in found if each.value is not None] or found  # Null abstains.
    spellings = [*map(repr, choices)]  # since 1 == True
    scored = [each.probabilities for each in found if each.probabilities]
    if {*spellings} - {"None"} == {"True", "False"}:
        yes = spellings.index("True")
        return max(found, key=lambda it: (it.value is True, (it.probabilities or [0] * 3)[yes]))
    if len(scored) < len(found):
        ((commonest, _),) = Counter(repr(each.value) for each in found).most_common(1)
        return Found(next(each.value for each in found if repr(each.value) == commonest))
    means = [fmean(column) for column in zip(*scored, strict=True)]
    return Found(choices[means.index(max(means))], probabilities=means)


def joined(shape: Shape, lists: Sequence[Found]) -> Found | None:
    """In order, without what an earlier section has listed. None unless that fits the schema."""
    if not shape.item or shape.keyword("prefixItems") is not None:
        return None
    if not all(isinstance(each.value, list) for each in lists):
        return None
    items, places, seen = [], [], set[str]()
    for each in lists:
        for item, place in zip(each.value, each.place or [None] * len(each.value), strict=True):
            if _key(item) not in seen:
                items.append(item)
                places.append(place)
        seen.update(map(_key, each.value))
    most = shape.keyword("maxItems")
    fits = most is None or len(items) <= most or len(lists) == 1
    return Found(items, places if any(places) else None) if fits else None


def are_facts(shape: Shape, found: Sequence[Found]) -> bool:
    """A fact stands in one place, and can be checked there. Anything else has to be rewritten."""
    if any(each.is_rewritten or isinstance(each.value, list | dict) for each in found):
        return False
    if shape.format in (QUOTE, "date") or shape.kind in ("int", "number"):
        return True
    return all(each.is_verbatim for each in found)


def request_for_words(name: str, shape: Shape, key: str) -> str:
    """In a long text, a small model finds more by a question than by a list of fields."""
    question = shape.meaning or f"What is the {name.replace('_', ' ') or 'answer'}?"
    return (
        f"\n\nQuestion: {question}\nAnswer in JSON, with {json.dumps(key, ensure_ascii=False)}: "
        f'the words of the text above that answer it, or "{ABSENT}".'
    )


def check_of(name: str, shape: Shape, fact: Found) -> Json:
    """The `score` of a job that weighs this value of a field, every token of it, against none.

    Asked only whether a value is right, a small model agrees to any sentence of the text. But it
    finds unlikely what a grammar forced on it. Each of the two wordings mends slips of the other.
    """
    key, value = name[:_LONGEST_NAME] or "answer", fact.value
    value = value[:MAX_CHOICE_CHARACTERS] if isinstance(value, str) else value
    said = [f"{shape.kind_in_words()}, or null if there is none", *filter(None, [shape.meaning])]
    text = f"\n\nAnswer in JSON with this field:\n- {key}: {'. '.join(said)}"
    questions = [{"name": key, "text": text, "choices": [value, None]}]
    if fact.is_verbatim and value != ABSENT:
        text = request_for_words(name, shape, "answer")
        questions.append({"text": text, "choices": [value, ABSENT]})
    return {"questions": questions}


def support_in(result: Json) -> float:
    """From a check's result. An upstream may tell no probabilities."""
    return fmean(
        each["probabilities"][0] if each["probabilities"] else each["choice"] not in (None, ABSENT)
        for each in result["answers"]
    )


def best_supported(shape: Shape, checked: Sequence[Found]) -> Found:
    best = max(checked, key=lambda each: each.support or 0)
    return best if (best.support or 0) >= ACCEPTED or not shape.is_nullable else Found(None)


def distinct(found: Sequence[Found]) -> list[Found]:
    """The first of each value."""
    firsts: dict[str, Found] = {}
    for each in found:
        firsts.setdefault(_key(each.value), each)
    return [*firsts.values()]


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
