"""Bootstrap resamples, drawn as R draws them."""

from collections.abc import Iterator

import numpy as np

from cvglm._common.arrays import Ints, chunks
from cvglm._splits.listed import Listed, Split
from cvglm._splits.partition import Partition
from cvglm._splits.r_random import RRandom
from cvglm._splits.splitter import Sample

_MOST_DRAWN = 1 << 22  # rows, over all the resamples of a block; this bounds the memory


class Resamples(Listed):
    """Each split trains on the rows that were drawn, as often as they were. None holds out any."""

    def __init__(self, n: int, drawn: list[Ints]) -> None:
        self.drawn = drawn  # in the order of drawing, which random folds of a resample depend on
        none = np.empty(0, dtype=int)
        counts = (np.bincount(rows, minlength=n) for rows in drawn)
        super().__init__(n, [Split(none, c.astype(np.min_scalar_type(c.max()))) for c in counts])


def draw_resamples(sample: Sample, count: int, stream: RRandom) -> Iterator[Resamples]:
    """Successive ``sample(n, replace=TRUE)`` of the rows, or of whole groups, in blocks."""
    units = sample.group_count
    by_group = None if sample.groups is None else Partition(sample.groups, units)
    for block in chunks(count, _MOST_DRAWN // sample.n):
        drawn = [stream.sample(units, replace=True) - 1 for _ in range(block.start, block.stop)]
        yield Resamples(sample.n, drawn if by_group is None else [*map(by_group.entries_of, drawn)])
