"""Cuts a step's attention into tiles, which the attention kernel runs side by side.

A tile is a run of one chunk's queries. A decode has only one query, so a long one is split over its
keys instead, into parts that are consecutive tiles. The kernel reads all of this from memory, and
so one CUDA graph serves contexts of any length.
"""

import numpy as np

from solq_engine.backends.torch.inputs import Integers, Layout

# A tile holds its number of queries, the row and the position of the first one, where its chunk's
# block table starts, which part it is, and of how many.
FIELDS = 6
MAX_PARTS = 32
SHORTEST_PART = 256  # With fewer keys than this, a part would save less than its merging costs.


def make_tiles(layout: Layout, queries_per_tile: int, spare_tiles: int) -> Integers:
    """Returns (tiles, FIELDS). Splitting adds at most `spare_tiles`, shared out by length."""
    queries, keys = np.diff(layout.query_starts), layout.key_lengths
    decoding = queries == 1
    part_length = max(SHORTEST_PART, -(-int(keys[decoding].sum()) // spare_tiles))
    parts = np.where(decoding, np.minimum(-(-keys // part_length), MAX_PARTS), 1)
    counts = parts * -(-queries // queries_per_tile)

    chunk = np.repeat(np.arange(len(counts)), counts)
    run, part = np.divmod(np.arange(len(chunk)) - (counts.cumsum() - counts)[chunk], parts[chunk])
    first = run * queries_per_tile
    fields = [
        np.minimum(queries[chunk] - first, queries_per_tile),
        layout.query_starts[chunk] + first,
        (keys - queries)[chunk] + first,
        layout.page_starts[chunk],
        part,
        parts[chunk],
    ]
    # Empty tiles give all decode steps of one size the same grid, as a graph requires.
    most = min(len(keys) + spare_tiles, len(keys) * MAX_PARTS)
    tiles = np.zeros((most if decoding.all() else len(chunk), FIELDS), np.int32)
    tiles[: len(chunk)] = np.stack(fields, axis=1)
    return tiles
