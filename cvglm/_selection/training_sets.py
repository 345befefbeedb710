"""The training sets that are searched together."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class TrainingSets:
    """Each is all ``n`` rows, less those that one of the splits ``which`` holds out.

    Without ``splits`` there is a single set, of all the rows.
    """

    n: int
    splits: Splits | None = None
    which: Ints = field(default_factory=lambda: np.zeros(1, dtype=int))

    @property
    def count(self) -> int:
        return len(self.which)

    @cached_property
    def _left_out(self) -> tuple[Ints, Ints]:
        """The rows, set after set, and where each set's rows start."""
        assert self.splits is not None
        sizes = self.splits.held_out_sizes[self.which]
        return self.splits.rows_of(self.splits.entries_of(self.which)), sizes.cumsum() - sizes

    @property
    def leave_out_one_row(self) -> bool:
        return self.splits is not None and len(self._left_out[0]) == self.count

    def left_out_sums(self, values: Floats) -> Floats:
        """From (..., n) to (..., m): the sum over the rows that each set lacks."""
        if self.splits is None:
            return np.zeros((*values.shape[:-1], 1))
        rows, starts = self._left_out
        values = values.take(rows, axis=-1)
        return values if self.leave_out_one_row else np.add.reduceat(values, starts, axis=-1)

    def sums(self, values: Floats) -> Floats:
        """The same over the rows that each set has."""
        return values.sum(axis=-1, keepdims=True) - self.left_out_sums(values)

    def masks(self, places: Ints) -> Bools:
        """(len(places), n): the rows of some of the sets."""
        masks = np.ones((len(places), self.n), dtype=bool)
        if self.splits is not None:
            which = self.which[places]
            owners = np.repeat(np.arange(len(places)), self.splits.held_out_sizes[which])
            masks[owners, self.splits.rows_of(self.splits.entries_of(which))] = False
        return masks
