"""Splits that move forward in time: each trains on a range of rows, and holds out a later one."""

from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._splits.splits import Splits, consecutive_runs


class Windows(Splits):
    """Split ``k`` trains on ``order[starts[k]:stops[k]]``, where ``order`` is the rows by time.

    It holds out ``order[test_starts[k]:test_stops[k]]``. Neither ``starts`` nor ``stops`` ever
    falls from one split to the next.
    """

    def __init__(
        self, time_of_row: Ints, starts: Ints, stops: Ints, test_starts: Ints, test_stops: Ints
    ) -> None:
        self.n, self.count = len(time_of_row), len(starts)
        self.starts, self.stops = starts, stops
        self.test_starts, self.test_stops = test_starts, test_stops
        self._time_of_row = time_of_row

    @property
    def time_of_row(self) -> Ints:
        return self._time_of_row

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self._time_of_row, kind="stable")

    @cached_property
    def _place_of_row(self) -> Ints:
        return np.argsort(self.order)

    @cached_property
    def held_out_sizes(self) -> Ints:
        return self.test_stops - self.test_starts

    @cached_property
    def training_sizes(self) -> Ints:
        return self.stops - self.starts

    @cached_property
    def row_of_entry(self) -> Ints:
        return self.order[consecutive_runs(self.test_starts, self.held_out_sizes)]

    @property
    def horizon_of_entry(self) -> Ints:
        """How many periods each held-out row lies after its split's last training row."""
        origins = self._time_of_row[self.order[self.stops - 1]]
        return self._time_of_row[self.row_of_entry] - origins[self.split_of_entry]

    def training_rows(self, split: int) -> Ints:
        return np.sort(self.order[self.starts[split] : self.stops[split]])

    def training_counts(self, which: Ints) -> Ints:
        places = self._place_of_row
        return (places >= self.starts[which, None]) & (places < self.stops[which, None])

    def training_sums(self, values: Floats) -> Floats:
        running = np.append(0, values[self.order].cumsum())
        return running[self.stops] - running[self.starts]

    def trains_on_every(self, classes: Ints) -> Bools:
        classes, trains = classes[self.order], np.ones(self.count, dtype=bool)
        for value in np.unique(classes[classes >= 0]):
            places = np.flatnonzero(classes == value)
            trains &= np.searchsorted(places, self.stops) > np.searchsorted(places, self.starts)
        return trains

    def excerpt(self, which: Ints) -> tuple[Ints, "Windows"]:
        """The rows that these splits use, in time order, and the splits among those rows alone."""
        first, last = self.starts[which[0]], self.test_stops[which].max()
        ends = (self.starts, self.stops, self.test_starts, self.test_stops)
        local = Windows(np.arange(last - first), *(end[which] - first for end in ends))
        return self.order[first:last], local
