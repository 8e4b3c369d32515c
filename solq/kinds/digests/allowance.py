"""How much the model reads and writes for a digest. No bound here grows with the pile."""

import math
from dataclasses import dataclass

from solq.batches.eta import Work

MOST_FOUND = 24  # themes, when nobody says how many
SHOWN = 12  # documents of a theme, at most
SOURCES = 4  # documents of one sentence, or themes of one sentence of the overview
ASKED = 120  # documents, of which the model says whether an instruction is about them

# In tokens.
SHORT_TEXT = 120  # A longer document is read in an excerpt.
GLIMPSE = 60  # of each document, for its theme's name
NAME_TOKENS, SENTENCE_TOKENS = 24, 64  # that the model may write
CHECK_TOKENS = 150  # that it usually reads to check one sentence
_REQUEST_TOKENS = 30


@dataclass(frozen=True)
class Allowance:
    """Each theme's share of the model's work, which shrinks as there are more of them."""

    sentences: int
    tokens: int  # of the excerpts that the model reads for each sentence

    @classmethod
    def among(cls, themes: int) -> "Allowance":
        if themes <= 12:
            return cls(3, 900 if themes <= 4 else 360)
        return cls(2 if themes <= 30 else 1, 240)


def most_themes(documents: int) -> int:
    return min(MOST_FOUND, round(1.3 * math.sqrt(documents)))


def usual_work(documents: int, tokens: int, themes: int | None, instruction: str | None) -> Work:
    """For a dry run. The documents have so many `tokens` in all."""
    themes = min(themes or most_themes(documents), documents)
    share, usual = Allowance.among(themes), tokens / documents
    sentences = min(documents, themes * share.sentences) + 2  # Those are the overview's.
    read = sentences * (min(share.tokens, SOURCES * usual) + _REQUEST_TOKENS + CHECK_TOKENS)
    read += min(documents, themes * SHOWN) * min(usual, GLIMPSE) + themes * _REQUEST_TOKENS
    if instruction:
        read += min(ASKED, documents) * (min(usual, SHORT_TEXT) + _REQUEST_TOKENS)
    return Work(themes + sentences, read, (themes * NAME_TOKENS + sentences * SENTENCE_TOKENS) / 2)
