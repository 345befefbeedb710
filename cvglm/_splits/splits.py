"""A sequence of splits of the rows into training rows and held-out rows."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm.exceptions import CVGLMError

# A result holds about 30 bytes for each held-out prediction, and a little more for each repeat.
_MOST_ENTRIES = 300_000_000
_MOST_REPEATS = 100_000


class Splits(ABC):
    """``count`` splits of ``n`` rows, numbered from zero.

    An *entry* is one held-out row of one split, so there is one prediction for each entry. A
    subclass says which rows train, and what the entries are. It may override the other methods
    where its structure makes them cheaper.
    """

    n: int
    count: int
    is_partition = False  # each row is held out once, and trains in every other split

    @abstractmethod
    def training_rows(self, split: int) -> Ints:
        """In increasing order. A row that counts twice appears twice."""

    @property
    @abstractmethod
    def held_out_sizes(self) -> Ints:
        """(count,): how many rows each split holds out."""

    @property
    @abstractmethod
    def row_of_entry(self) -> Ints:
        """The held-out rows, split after split."""

    @cached_property
    def split_of_entry(self) -> Ints:
        return np.repeat(np.arange(self.count, dtype=np.int32), self.held_out_sizes)

    @property
    def entry_count(self) -> int:
        return int(self.held_out_sizes.sum())

    @property
    def labels(self) -> pd.Index:
        """What the user knows each split by."""
        return pd.RangeIndex(1, self.count + 1)

    @property
    def time_of_row(self) -> Ints | None:
        """Each row's place in time, if every split trains on the past and holds out the future."""
        return None

    def time_with_whole_groups(self, groups: Ints | None) -> Ints | None:
        """``time_of_row``, with all of a group's rows at the time of its first."""
        times = self.time_of_row
        if times is None or groups is None:
            return times
        firsts = np.full(groups.max() + 1, times.max())
        np.minimum.at(firsts, groups, times)
        return firsts[groups]

    @property
    def is_leave_one_out(self) -> bool:
        return self.is_partition and self.count == self.n

    @property
    def has_repeated_rows(self) -> bool:
        """Whether some split trains on a row more than once."""
        return False

    @cached_property
    def training_sizes(self) -> Ints:
        return np.array([len(self.training_rows(split)) for split in range(self.count)])

    @cached_property
    def first_entries(self) -> Ints:
        """(count,): how many entries the earlier splits have."""
        return self.held_out_sizes.cumsum() - self.held_out_sizes

    def entries(self, split: int) -> Ints:
        return self.first_entries[split] + np.arange(self.held_out_sizes[split])

    def entries_of(self, which: Ints) -> Ints:
        """The entries of several splits, split after split."""
        return consecutive_runs(self.first_entries[which], self.held_out_sizes[which])

    def rows_of(self, entries: Ints) -> Ints:
        return self.row_of_entry[entries]

    def held_out_rows(self, split: int) -> Ints:
        return self.rows_of(self.entries(split))

    def at_entries(self, values: Floats) -> Floats:
        """From a value for each row to one for each entry."""
        return values[self.row_of_entry]

    def training_counts(self, which: Ints) -> Ints:
        """(len(which), n): how many times each of these splits trains on each row."""
        counts = [np.bincount(self.training_rows(split), minlength=self.n) for split in which]
        return np.array([c.astype(np.min_scalar_type(c.max())) for c in counts])

    def training_mask(self, split: int) -> Bools:
        return self.training_counts(np.array([split]))[0] > 0

    @property
    def left_out_sizes(self) -> Ints:
        """(count,): at most how many rows ``left_out`` has for each split."""
        return np.where(self.has_repeated_rows, self.n, self.n - self.training_sizes)

    def left_out(self, which: Ints) -> tuple[Ints, Floats]:
        """What these splits take away from the whole data: rows and shares, both (len(which), m).

        A row's share is one less its count in training: 1 for a row that is left out, and negative
        for one that is repeated. Splits with fewer than ``m`` such rows are padded with share 0.
        """
        counts = self.training_counts(which)
        changed = [np.flatnonzero(own != 1) for own in counts]
        width = max(1, *map(len, changed))
        rows, shares = np.zeros((len(which), width), dtype=int), np.zeros((len(which), width))
        for place, own in enumerate(changed):
            rows[place, : len(own)], rows[place, len(own) :] = own, own[-1] if len(own) else 0
            shares[place, : len(own)] = 1.0 - counts[place].take(own)
        return rows, shares

    def training_sums(self, values: Floats) -> Floats:
        """(count,): the sum of a value for each row over each split's training rows."""
        return np.array([values[self.training_rows(k)].sum() for k in range(self.count)])

    def trains_on_every(self, classes: Ints) -> Bools:
        """(count,): whether training has a row of each class. Class -1 is not asked for."""
        wanted = np.unique(classes[classes >= 0])
        return np.array(
            [np.isin(wanted, classes[self.training_rows(k)]).all() for k in range(self.count)]
        )


def consecutive_runs(starts: Ints, lengths: Ints) -> Ints:
    """``arange(start, start + length)`` for each pair, joined."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def refuse_too_many(entry_count: int, remedy: str, repeats: int = 1) -> None:
    """Say at once that the predictions would not fit in memory."""
    if repeats > _MOST_REPEATS:
        raise CVGLMError(f"repeats can be at most {_MOST_REPEATS:,}. A hundred is plenty.")
    if entry_count > _MOST_ENTRIES:
        raise CVGLMError(
            f"These splits would make more than {_MOST_ENTRIES:,} held-out predictions, which is "
            f"the most that a result can hold. {remedy}"
        )
