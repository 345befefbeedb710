"""Splits in which each row is held out once, and all the other rows train."""

from functools import cached_property

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints, order_by_class
from cvglm._splits.splits import Splits


class Partition(Splits):
    """Each split is a fold, and none is empty. The entries are the rows, in their own order."""

    is_partition = True

    def __init__(self, fold_of_row: Ints, count: int, labels: pd.Index | None = None) -> None:
        self.n, self.count = len(fold_of_row), count
        # K folds may be repeated a hundred times, so their arrays are narrow.
        self._index_type = np.int32 if count < self.n < 2**31 else np.intp
        self.fold_of_row: Ints = fold_of_row.astype(self._index_type, copy=False)
        self._labels = labels

    @property
    def labels(self) -> pd.Index:
        return super().labels if self._labels is None else self._labels

    @cached_property
    def held_out_sizes(self) -> Ints:
        if self.is_leave_one_out:  # a view of one number, in place of a million copies of it
            return np.broadcast_to(1, self.count)
        return np.bincount(self.fold_of_row, minlength=self.count)

    @cached_property
    def training_sizes(self) -> Ints:
        if self.is_leave_one_out:
            return np.broadcast_to(self.n - 1, self.count)
        return self.n - self.held_out_sizes

    @property
    def left_out_sizes(self) -> Ints:
        return self.held_out_sizes

    @property
    def entry_count(self) -> int:
        return self.n

    @property
    def row_of_entry(self) -> Ints:
        return np.arange(self.n)

    @cached_property
    def split_of_entry(self) -> Ints:
        return self.fold_of_row

    @cached_property
    def _rows_by_fold(self) -> Ints:
        if np.all(self.fold_of_row[1:] > self.fold_of_row[:-1]):  # each row is its own fold
            return self.fold_of_row
        return order_by_class(self.fold_of_row, self.count).astype(self._index_type, copy=False)

    def entries(self, split: int) -> Ints:
        start = self.first_entries[split]
        return self._rows_by_fold[start : start + self.held_out_sizes[split]]

    def entries_of(self, which: Ints) -> Ints:
        return self._rows_by_fold[which if self.is_leave_one_out else super().entries_of(which)]

    def rows_of(self, entries: Ints) -> Ints:
        return entries

    def at_entries(self, values: Floats) -> Floats:
        return values

    def training_rows(self, split: int) -> Ints:
        return np.flatnonzero(self.fold_of_row != split)

    def training_counts(self, which: Ints) -> Ints:
        return self.fold_of_row != which[:, None]

    def left_out(self, which: Ints) -> tuple[Ints, Floats]:
        if self.is_leave_one_out:
            return self._rows_by_fold[which, None], np.ones((len(which), 1), dtype=bool)
        sizes = self.held_out_sizes[which, None]
        places = np.arange(sizes.max())
        rows = self._rows_by_fold[self.first_entries[which, None] + np.minimum(places, sizes - 1)]
        return rows, places < sizes

    def training_sums(self, values: Floats) -> Floats:
        return values.sum() - np.bincount(self.fold_of_row, values, self.count)

    def trains_on_every(self, classes: Ints) -> Bools:
        trains = np.ones(self.count, dtype=bool)
        first, last = self.fold_ranges(classes, classes >= 0)
        trains[first[first == last]] = False  # such a class is wholly inside one fold
        return trains

    def fold_ranges(self, classes: Ints, rows: Bools) -> tuple[Ints, Ints]:
        """The first and last fold in which each class has one of ``rows``; inverted if none."""
        first, last = np.full(classes.max() + 1, self.count), np.full(classes.max() + 1, -1)
        np.minimum.at(first, classes[rows], self.fold_of_row[rows])
        np.maximum.at(last, classes[rows], self.fold_of_row[rows])
        return first, last
