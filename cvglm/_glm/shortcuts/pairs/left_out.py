"""Pairs of rows as splits, so that the solvers for any splits can fit them."""

from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._splits.splits import Splits


class LeftOutPairs(Splits):
    """Each split holds out two different rows, and trains on all the others."""

    def __init__(self, n: int, pairs: Ints) -> None:
        self.n, self.count, self._pairs = n, len(pairs), pairs

    @cached_property
    def held_out_sizes(self) -> Ints:
        return np.full(self.count, 2)

    @cached_property
    def training_sizes(self) -> Ints:
        return np.full(self.count, self.n - 2)

    @property
    def row_of_entry(self) -> Ints:
        return self._pairs.ravel()

    def training_rows(self, split: int) -> Ints:
        return np.flatnonzero(self.training_mask(split))

    def training_counts(self, which: Ints) -> Ints:
        counts = np.ones((len(which), self.n), dtype=bool)
        np.put_along_axis(counts, self._pairs[which], False, axis=1)
        return counts

    def left_out(self, which: Ints) -> tuple[Ints, Floats]:
        return self._pairs[which], np.ones((len(which), 2), dtype=bool)

    def training_sums(self, values: Floats) -> Floats:
        return values.sum() - values[self._pairs].sum(axis=1)

    def trains_on_every(self, classes: Ints) -> Bools:
        own = classes[self._pairs]
        left = np.bincount(classes + 1)[own + 1] - 1 - (own == own[:, ::-1])
        return np.all((own < 0) | (left > 0), axis=1)
