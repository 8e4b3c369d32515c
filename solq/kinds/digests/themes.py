"""Which documents make up each theme, and which of them stand for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from solq.json_text import Json
from solq.kinds.digests.allowance import SHOWN, Allowance
from solq.kinds.digests.clustering import STRAY, Rows, nearest, sample_of, spread, themes_of
from solq.kinds.digests.keywords import key_words
from solq.kinds.digests.options import OTHER, DigestOptions
from solq.kinds.digests.pile import Pile, gist

# Earlier themes are kept until the changes since they were found reach this share of the pile.
# The same goes for the documents that stand for a theme.
_MOST_CHANGE = 0.2
_NEIGHBOURS = 3000
_QUOTES = 3  # of a theme that no model writes about
_NAMING_SAMPLE, _KEY_WORDS = 200, 3
_BLANK = "(blank)"  # for the rows with no group, where the table has an `Other` of its own


@dataclass(frozen=True)
class Grouping:
    """A theme has its `rows`, a `label` or None, and whether it is `other`.

    The rows that are `shown` stand for it, in a list for each of its parts. `memory`
    is for the next digest of much the same documents.
    """

    themes: list[Json]
    memory: Json


def grouping(
    pile: Pile, options: DigestOptions, relevant: Sequence[int] | None, earlier: Json | None
) -> Grouping:
    """The largest theme comes first, and `Other` last. `earlier` is a grouping's `memory`."""
    every = np.arange(len(pile))
    rows = every if relevant is None else np.array(relevant, np.intp)
    changes, names = 0, list[str]()
    if options.group_by:
        names = sorted({*pile.labels} - {""})
        numbers = {name: at for at, name in enumerate(names)}
        found = np.array([numbers.get(label, STRAY) for label in pile.labels])
    else:
        found = np.full(len(pile), STRAY)
        if len(worded := np.intersect1d(rows, np.flatnonzero(pile.vectors.any(axis=1)))):
            found[worded] = themes_of(pile.vectors, pile.lots, worded, options.themes)
        if earlier and (kept := _as_before(pile, rows, found[rows], earlier, options.themes)):
            found[rows], changes = kept
    leftover = _BLANK if OTHER in names else OTHER
    is_relevant = np.isin(every, rows)
    themes, remembered = list[Json](), list[Json]()
    sentences = Allowance.among(len({*found[is_relevant].tolist()} - {STRAY})).sentences
    for number in np.unique(found).tolist():
        own = np.flatnonzero(found == number)
        telling = own[is_relevant[own]]
        parts = sentences if options.effort == "high" and number != STRAY else _QUOTES
        shown, size = _shown(pile, telling, parts, earlier) if len(telling) else ([], 0)
        label = leftover if number == STRAY else names[number] if names else None
        themes.append(
            {"rows": own.tolist(), "shown": shown, "label": label, "other": number == STRAY}
        )
        lots: Json = {"lots": sorted({pile.lots[row] for row in telling.tolist()})}
        lots["shown"] = [[pile.lots[row] for row in part] for part in shown]
        remembered.append(lots | {"size": size, "other": number == STRAY})
    themes.sort(key=lambda theme: (theme["other"], -len(theme["rows"]), theme["rows"][0]))
    return Grouping(themes, {"themes": remembered, "changes": changes})


def _as_before(
    pile: Pile, rows: Rows, fresh: Rows, earlier: Json, wanted: int | None
) -> tuple[Rows, int] | None:
    """Old documents keep their themes. Also gives the changes so far; None if they are too many."""
    before = {
        lot: STRAY if theme["other"] else at
        for at, theme in enumerate(earlier["themes"])
        for lot in theme["lots"]
    }
    lots = [pile.lots[row] for row in rows.tolist()]
    changes = earlier["changes"] + len(before.keys() ^ set(lots))
    is_new = np.array([lot not in before for lot in lots])
    found = np.array([before.get(lot, STRAY) for lot in lots])
    if changes > _MOST_CHANGE * len(before) or (found == STRAY).all():
        return None
    settled = sample_of(pile.lots, rows[found != STRAY], _NEIGHBOURS)
    joining = is_new & (fresh != STRAY)
    places, _ = nearest(pile.vectors, rows[joining], settled)
    found[joining] = [before[pile.lots[row]] for row in settled[places].tolist()]
    # Where most of a fresh theme had no theme before, the news is a theme of its own.
    had_none = is_new | (found == STRAY)
    for theme in np.unique(fresh[joining]).tolist():
        if had_none[own := fresh == theme].mean() > 0.5:
            found[own & had_none] = len(earlier["themes"]) + theme
    if wanted and len({*found.tolist()} - {STRAY}) != wanted:
        return None
    return found, changes


def _shown(pile: Pile, rows: Rows, parts: int, earlier: Json | None) -> tuple[list[list[int]], int]:
    """Also gives the number of documents from which they were chosen."""
    first = {pile.lots[row]: row for row in reversed(rows.tolist())}
    for theme in earlier["themes"] if earlier and len(rows) > SHOWN else ():
        is_alike = abs(len(rows) - theme["size"]) <= _MOST_CHANGE * theme["size"]
        is_there = all(lot in first for part in theme["shown"] for lot in part)
        if is_alike and is_there and len(theme["shown"]) <= parts:
            return [[first[lot] for lot in part] for part in theme["shown"]], theme["size"]
    chosen = spread(pile.vectors, pile.lots, rows, parts)
    return [[first[pile.lots[row]] for row in part] for part in chosen], len(rows)


def distinct_names(pile: Pile, themes: Sequence[Json]) -> list[str]:
    """Key words name a theme that has no `label` or `name`, and tell apart two of one name."""
    given = [theme["label"] or theme["name"] for theme in themes]
    open_to_change = [at for at, theme in enumerate(themes) if not theme["label"]]
    taken = {OTHER.casefold()}
    if len({(given[at] or OTHER).casefold() for at in open_to_change} - taken) == len(
        open_to_change
    ):
        return given
    own_rows = (np.array(themes[at]["rows"]) for at in open_to_change)
    samples = [sample_of(pile.lots, rows, _NAMING_SAMPLE).tolist() for rows in own_rows]
    texts = pile.texts(chain.from_iterable(samples))
    words = key_words([[gist(texts[row]) for row in sample] for sample in samples], _KEY_WORDS)
    for at, own in zip(open_to_change, words, strict=True):
        name, listed = given[at], ", ".join(own)
        choices = [name, f"{name} ({listed})" * bool(own)] if name else [listed.capitalize()]
        numbered = f"{name or listed.capitalize() or 'Theme'} {at + 1}"
        given[at] = next((it for it in choices if it and it.casefold() not in taken), numbered)
        taken.add(given[at].casefold())
    return given
