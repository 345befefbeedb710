"""Splits that each hold out two rows, and train on all the others."""

from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._splits.splits import Splits


class Pairs(Splits):
    def __init__(self, n: int, pairs: Ints) -> None:
        """``pairs`` is (count, 2), with two different rows in each."""
        self.n, self.count, self.pairs = n, len(pairs), pairs

    @cached_property
    def held_out_sizes(self) -> Ints:
        return np.full(self.count, 2)

    @cached_property
    def training_sizes(self) -> Ints:
        return self.n - self.held_out_sizes

    @property
    def row_of_entry(self) -> Ints:
        return self.pairs.ravel()

    def training_rows(self, split: int) -> Ints:
        return np.delete(np.arange(self.n), self.pairs[split])

    def training_counts(self, which: Ints) -> Ints:
        counts = np.ones((len(which), self.n), dtype=bool)
        np.put_along_axis(counts, self.pairs[which], False, axis=1)
        return counts

    def left_out(self, which: Ints) -> tuple[Ints, Floats]:
        return self.pairs[which], np.ones((len(which), 2), dtype=bool)

    def training_sums(self, values: Floats) -> Floats:
        return values.sum() - values[self.pairs].sum(axis=1)
