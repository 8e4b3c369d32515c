"""Seeded prompts for when no file is given. Speed depends on their length, not their sense."""

import random

_SUBJECTS = (
    "the town council", "a group of farmers", "the harbour board", "the night shift",
    "a visiting engineer", "the school orchestra", "the water company", "a local historian",
)  # fmt: skip
_ACTIONS = (
    "inspected", "voted to repair", "raised money for", "wrote a report on",
    "argued about", "took photographs of", "agreed to insure", "drew new plans for",
)  # fmt: skip
_OBJECTS = (
    "the old bridge", "the public library", "the northern railway", "the flooded market",
    "the lighthouse", "the grain store", "the hospital roof", "the river path",
)  # fmt: skip
_TIMES = (
    "on Monday", "after the storm", "last spring", "before the election",
    "for the third time", "despite the cost", "late in the evening", "within a week",
)  # fmt: skip
# About 750 tokens, the length of a news article.
_SENTENCES_PER_ARTICLE = 56


def made_up_questions(count: int) -> list[str]:
    pairs = [(subject, thing) for subject in _SUBJECTS for thing in _OBJECTS]
    return [f"What did {subject} say about {thing}?" for subject, thing in pairs[:count]]


def made_up_articles(count: int, seed: int = 0) -> list[str]:
    choose = random.Random(seed).choice

    def sentence() -> str:
        parts = (_SUBJECTS, _ACTIONS, _OBJECTS, _TIMES)
        return " ".join(choose(part) for part in parts).capitalize() + "."

    return [" ".join(sentence() for _ in range(_SENTENCES_PER_ARTICLE)) for _ in range(count)]
