"""Splits that are given one by one, with no pattern among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class Split:
    """One split. Its training rows take little memory, since there may be thousands of splits."""

    held_out: Ints  # in increasing order
    # None for all the other rows, a slice for consecutive rows, or else one count for each row.
    training: slice | Ints | None = None

    @classmethod
    def of(cls, counts: Ints, held_out: Ints) -> "Split":
        """From each row's count in training, which must be zero for the held-out rows."""
        rows, most = np.flatnonzero(counts), int(counts.max())
        if most == 1 and len(rows) + len(held_out) == len(counts):
            return cls(held_out)
        if most == 1 and rows[-1] - rows[0] < len(rows):
            return cls(held_out, slice(int(rows[0]), int(rows[-1]) + 1))
        return cls(held_out, counts.astype(np.min_scalar_type(most)))

    def counts(self, n: int) -> Ints:
        if isinstance(self.training, np.ndarray):
            return self.training
        counts = np.zeros(n, dtype=np.uint8)
        counts[self.training or slice(None)] = 1
        counts[self.held_out] = 0
        return counts


class Listed(Splits):
    def __init__(self, n: int, splits: Sequence[Split], *, is_forward: bool = False) -> None:
        """``is_forward`` says that each split's training rows all precede its held-out rows."""
        self.n, self.count = n, len(splits)
        self._splits, self._is_forward = splits, is_forward

    @property
    def time_of_row(self) -> Ints | None:
        return np.arange(self.n) if self._is_forward else None

    @cached_property
    def has_repeated_rows(self) -> bool:
        trainings = (split.training for split in self._splits)
        return any(isinstance(own, np.ndarray) and own.max() > 1 for own in trainings)

    @cached_property
    def held_out_sizes(self) -> Ints:
        return np.array([len(split.held_out) for split in self._splits])

    @cached_property
    def training_sizes(self) -> Ints:
        return np.array(
            [
                self.n - len(s.held_out) if s.training is None else int(s.counts(self.n).sum())
                for s in self._splits
            ]
        )

    @cached_property
    def row_of_entry(self) -> Ints:
        return np.concatenate([split.held_out for split in self._splits])

    def held_out_rows(self, split: int) -> Ints:
        return self._splits[split].held_out

    def training_rows(self, split: int) -> Ints:
        return np.repeat(np.arange(self.n), self._splits[split].counts(self.n))

    def training_counts(self, which: Ints) -> Ints:
        return np.array([self._splits[split].counts(self.n) for split in which])

    def left_out(self, which: Ints) -> tuple[Ints, Floats]:
        if np.ptp(self.held_out_sizes[which]) or any(
            self._splits[split].training is not None for split in which
        ):
            return super().left_out(which)
        rows = np.array([self._splits[split].held_out for split in which])
        return rows, np.ones(rows.shape, dtype=bool)
