import random

import numpy as np

from solq_engine.backends.cuda.tiles import MAX_PARTS, make_tiles
from solq_engine.backends.torch.inputs import Layout


def tiles_of(queries, keys, per_tile=16, spare=66):
    layout = Layout(np.cumsum([0, *queries]), np.array(keys), np.arange(len(keys) + 1))
    return make_tiles(layout, per_tile, spare)


def test_tiles_cover_each_query_once_and_decodes_always_fit_the_same_grid():
    generator = random.Random(0)
    for _ in range(300):
        size, spare = generator.choice([1, 2, 7, 256]), generator.choice([1, 17, 528])
        queries = generator.choices(generator.choice([[1], [1, 1, 2, 16, 17, 100]]), k=size)
        keys = [count + int(2 ** generator.uniform(-1, 20)) for count in queries]
        tiles = tiles_of(queries, keys, spare=spare).tolist()
        covered = []
        for index, (count, row, position, chunk, part, parts) in enumerate(tiles):
            if count and not part:
                covered += [(row + n, position + n, chunk) for n in range(count)]
                assert parts <= MAX_PARTS and (parts == 1 or queries[chunk] == 1)
                siblings = [[count, row, position, chunk, n, parts] for n in range(parts)]
                assert tiles[index : index + parts] == siblings
        wanted = [(p, n) for n, end in enumerate(keys) for p in range(end - queries[n], end)]
        assert covered == [(row, *place) for row, place in enumerate(wanted)]
        if max(queries) == 1:
            assert len(tiles) == len(tiles_of(queries, [1] * size, spare=spare))


def test_a_long_decode_is_split_even_in_a_full_batch_or_beside_a_prefill():
    assert tiles_of([1] * 256, [100_000] + [200] * 255)[:, 5].max() == MAX_PARTS
    assert tiles_of([1, 500], [2048, 500])[0, 5] == 8
    assert tiles_of([1] * 256, [2000] * 256)[:, 5].max() == 1
