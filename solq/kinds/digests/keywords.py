"""What a digest does by words alone: vectors with no model, and names for themes."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from solq.documents.prose.wrapping import UNSPACED
from solq.kinds.summaries.language import WORD
from solq.kinds.summaries.sentences import has_negation

if TYPE_CHECKING:
    from solq.jobs.embedding import Vectors

_SHORTEST, _LONGEST = 3, 30
_UNSPACED_PAIR = re.compile(f"(?=([{UNSPACED}]{{2}}))")
# A negation such as `didn't`, which would leave `didn`, or a transcript's mark such as `[music]`.
_NO_WORD = re.compile(r"\b\w{1,6}n['’]t\b|[{\[]\w{1,20}[}\]]")
_SHORTEST_SUBJECT = 6
_SHORT_NUMBER = re.compile(r"\b\d{1,3}\b")
_KOREAN_PAIR = re.compile(r"\b[가-힣]{2}\b")
_DIMENSIONS = 100
_FITTED = 5000  # documents, from which the dimensions are found
_AT_ONCE = 2000
_MOST_WORDS = 30_000


def words_of(text: str) -> list[str]:
    """In a script without spaces, each pair of characters counts as a word."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = [
        word
        for word in WORD.findall(_NO_WORD.sub(" ", text.lower()))
        if _SHORTEST <= len(word) <= _LONGEST and not (word in ENGLISH_STOP_WORDS or word < "A")
    ]
    if text.isascii():
        return words
    return words + _UNSPACED_PAIR.findall(text) + _KOREAN_PAIR.findall(text)


def _features_of(text: str) -> list[str]:
    """A negation or a code such as 404 can set a text apart, though it names no subject."""
    words = words_of(text)
    return words and words + _SHORT_NUMBER.findall(text) + ["not"] * has_negation(text)


def subjects_of(text: str) -> set[str]:
    """Its longer words, as short ones are mostly grammar or filler."""
    return {word for word in words_of(text) if len(word) >= _SHORTEST_SUBJECT or not word.isascii()}


def word_vectors(texts: Callable[[], Iterator[str]], lots: Sequence[int]) -> "Vectors":
    """Latent semantic analysis, fitted on one text from each of the lowest lots."""
    import numpy as np
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    last = heapq.nsmallest(_FITTED, set(lots))[-1]
    by_lot: dict[int, str] = {}
    for text, lot in zip(texts(), lots, strict=True):
        if lot <= last:
            by_lot[lot] = min(text, by_lot.get(lot, text))
    fitted = sorted(by_lot.values())
    if not any(map(words_of, fitted)):
        return np.zeros((len(lots), 1), np.float32)
    counter = TfidfVectorizer(analyzer=_features_of, sublinear_tf=True, max_features=_MOST_WORDS)
    counts = counter.fit_transform(fitted)
    if counts.shape[1] <= _DIMENSIONS:
        axes = np.eye(counts.shape[1])
    else:
        with np.errstate(all="ignore"):  # A single text has no variance to explain.
            axes = TruncatedSVD(_DIMENSIONS, random_state=0).fit(counts).components_.T
    vectors, remaining = np.empty((len(lots), axes.shape[1]), np.float32), texts()
    for start in range(0, len(lots), _AT_ONCE):
        vectors[start : start + _AT_ONCE] = counter.transform(islice(remaining, _AT_ONCE)) @ axes
    return vectors


def key_words(themes: Sequence[Iterable[str]], most: int) -> list[list[str]]:
    """For each theme's texts, the words that many of them have and few of the others'."""
    shares: list[dict[str, float]] = []
    for texts in themes:
        counts = [Counter(words_of(text)) for text in texts]
        uses = Counter[str]()
        for own in counts:  # In a long text, a word that comes back counts for more.
            uses.update({word: round(10 * math.log1p(count)) for word, count in own.items()})
        shares.append({word: count / len(counts) for word, count in uses.items()})
    totals = Counter[str]()
    for share in shares:
        totals.update(share)
    return [
        _unlike(sorted(own, key=lambda word: (-(own[word] ** 2) / totals[word], word)), most)
        for own in shares
    ]


def _unlike(ranked: Iterable[str], most: int) -> list[str]:
    """Leaves out `cards` after `card`."""
    chosen: list[str] = []
    for word in ranked:
        if len(chosen) == most:
            break
        if not any(word.startswith(each[:5]) or each.startswith(word[:5]) for each in chosen):
            chosen.append(word)
    return chosen
