"""A digest's documents, which stay in their groups' items, and their vectors."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from solq.batches.records import BatchRecord
from solq.json_text import Json
from solq.kinds.digests.keywords import word_vectors
from solq.kinds.vectors import load_vectors
from solq.store.batches import read as read_batches
from solq.store.db.database import Database

if TYPE_CHECKING:
    from solq.jobs.embedding import Vectors

_STRETCHES, _STRETCH_CHARACTERS = 6, 1000
_NUMBER = re.compile(r"\d+")
_MOST_CODES = 12


def gist(text: str) -> str:
    """What a document is grouped by: all of it, or even stretches from its start to its end."""
    if len(text) <= _STRETCHES * _STRETCH_CHARACTERS:
        return text
    starts = (at * len(text) // _STRETCHES for at in range(_STRETCHES))
    return "\n".join(text[start : start + _STRETCH_CHARACTERS] for start in starts)


def lots_of(texts: Iterable[str]) -> list[int]:
    """A hash that repeats share: texts that differ only in case, spacing or a running number.

    Where a wording comes with only a few numbers, they are codes or ratings, and tell texts apart.
    """
    wordings, exact = list[int](), list[int]()
    for text in texts:
        plain = " ".join(text.casefold().split())
        wording = _NUMBER.sub("0", plain)
        exact.append(_hash(plain))
        wordings.append(exact[-1] if wording == plain else _hash(wording))
    variants = Counter(dict(zip(exact, wordings, strict=True)).values())
    pairs = zip(wordings, exact, strict=True)
    return [wording if variants[wording] > _MOST_CODES else own for wording, own in pairs]


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=6).digest())


def unique_ids(ids: Iterable[str]) -> Iterator[str]:
    """Two tables, or two members of a zip, may share an id. The second becomes `ID (2)`."""
    taken, uses = set[str](), Counter[str]()
    for given in ids:
        name = given
        while name in taken:
            uses[given] += 1
            name = f"{given} ({uses[given] + 1})"
        taken.add(name)
        yield name


class Pile:
    """The documents that were read, each known by its row: its place among them."""

    def __init__(self, database: Database, batch: BatchRecord, parts: Sequence[Json]) -> None:
        """A part has the id of a group's `item`, and the `job_ids` that embedded it, if any."""
        self._database, self._batch, self._parts = database, batch, parts

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def ids(self) -> list[str]:
        """No two are the same."""
        return self._index[0]

    @property
    def labels(self) -> list[str]:
        return self._index[1]

    @cached_property
    def lots(self) -> list[int]:
        return lots_of(self._every_text())

    def texts(self, rows: Iterable[int]) -> dict[int, str]:
        wanted = set(rows)
        return {row: text for row, text in enumerate(self._every_text()) if row in wanted}

    def gists(self) -> Iterator[str]:
        return map(gist, self._every_text())

    @cached_property
    def vectors(self) -> "Vectors":
        """Of length 1, or 0 for a document with no words."""
        import numpy as np

        if job_ids := [each for part in self._parts for each in part["job_ids"]]:
            vectors = load_vectors(self._database, job_ids, len(self))
        else:
            vectors = word_vectors(self.gists, self.lots)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-9)[:, None]
        return vectors

    def _groups(self) -> Iterator[Json]:
        own = {part["item"] for part in self._parts}
        listed = read_batches.every_item(self._database, self._batch, is_table=False)
        return (item.input for item in listed if item.id in own)

    def _every_text(self) -> Iterator[str]:
        return (text for group in self._groups() for text in group["texts"])

    @cached_property
    def _index(self) -> tuple[list[str], list[str]]:
        ids, labels = list[str](), list[str]()
        for group in self._groups():
            ids += group["ids"]
            labels += group.get("labels") or [""] * len(group["ids"])
        return [*unique_ids(ids)], labels
