"""Cuts splits into blocks that are solved together.

Each split is padded to the most left-out rows in its block, so a block has splits of like size.
"""

from collections.abc import Callable

import numpy as np

from cvglm._common.arrays import TILE, Ints
from cvglm._glm.shortcuts.anchor import Anchor

SPLITS_PER_PASS = 128  # enough for the matrix products to run at full speed
# Left-out rows, summed over a block's splits: to stay in the cache, and to bound the memory.
_ROWS_IN_CACHE, _MOST_ROWS = TILE // 8, 4_000_000


def small_blocks(anchor: Anchor, places: Ints, sizes: Ints) -> list[Ints]:
    """For splits that need no pass over the rows. They leave out ``sizes`` rows each."""
    return _cut(anchor, places, sizes, lambda largest: _ROWS_IN_CACHE // largest + 1)


def blocks_for_passes(anchor: Anchor, places: Ints, sizes: Ints) -> list[Ints]:
    p, n = anchor.Z.shape

    def most(largest: int) -> int:
        return min(
            64 * TILE // max(p * min(largest, p), 1),  # the inverses
            max(16, _ROWS_IN_CACHE // largest) if anchor.family.is_linear else SPLITS_PER_PASS,
            max(n, _MOST_ROWS) * 2 // largest,
        )

    return _cut(anchor, places, sizes, most)


def _cut(anchor: Anchor, places: Ints, sizes: Ints, most: Callable[[int], int]) -> list[Ints]:
    """``most`` gives the number of splits in a block from the largest size in it."""
    if np.any(sizes[1:] < sizes[:-1]):
        order = np.argsort(sizes, kind="stable")
        places, sizes = places[order], sizes[order]
    limit = len(places)
    if anchor.constraints is not None:  # each split has a normal for each
        limit = max(16, 4 * TILE // (anchor.constraints.count * len(anchor.Z)))
    blocks, start = [], 0
    while start < len(places):
        largest = max(2 * int(sizes[start]) - 1, 1)
        count = min(max(most(largest), 1), limit)
        stop = start + int(sizes[start : start + count].searchsorted(largest, side="right"))
        blocks.append(places[start:stop])
        start = stop
    return blocks
