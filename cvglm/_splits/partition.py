"""An assignment of rows to folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Ints


@dataclass(frozen=True)
class Partition:
    """Folds are numbered from 0 to ``count - 1``, and none is empty."""

    fold_of_row: Ints
    count: int

    @property
    def is_leave_one_out(self) -> bool:
        return self.count == len(self.fold_of_row)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.fold_of_row, minlength=self.count)

    @cached_property
    def _order(self) -> Ints:
        narrow = self.fold_of_row.astype(np.int16) if self.count < 2**15 else self.fold_of_row
        return np.argsort(narrow, kind="stable")  # a radix sort on 16 bits

    @cached_property
    def _starts(self) -> Ints:
        return self.sizes.cumsum() - self.sizes

    def rows(self, fold: int) -> Ints:
        return self._order[self._starts[fold] : self._starts[fold] + self.sizes[fold]]

    def fold_ranges(self, classes: Ints, rows: Bools) -> tuple[Ints, Ints]:
        """The first and last fold in which each class has one of ``rows``; inverted if none."""
        first, last = np.full(classes.max() + 1, self.count), np.full(classes.max() + 1, -1)
        np.minimum.at(first, classes[rows], self.fold_of_row[rows])
        np.maximum.at(last, classes[rows], self.fold_of_row[rows])
        return first, last

    def padded_rows(self, folds: Ints) -> tuple[Ints, Bools]:
        """The folds' rows as a rectangle, and which of its entries are not padding."""
        if self.is_leave_one_out:
            return self._order[folds, None], np.ones((len(folds), 1), dtype=bool)
        sizes = self.sizes[folds, None]
        places = np.arange(sizes.max())
        return self._order[
            self._starts[folds, None] + np.minimum(places, sizes - 1)
        ], places < sizes
