"""Sums the orders of pairs by row, so that the pairs themselves need not be kept."""

from dataclasses import dataclass, field

import numpy as np

from cvglm._common.arrays import Floats, Ints

NO_PAIRS = np.empty((0, 2), dtype=int)


@dataclass
class Tally:
    """The pair of rows ``(i, j)`` counts ``successes[i] * failures[j]``."""

    successes: Floats  # (n,), as are the next four
    failures: Floats
    as_success: Floats  # for row i, the sum over j of the pair's order times failures[j]
    as_failure: Floats  # for row j, the sum over i of the pair's order times successes[i]
    tied: Floats  # for row i, the sum of failures[j] over the pairs that are tied
    open_pairs: list[Ints] = field(default_factory=list)  # each (count, 2): those with no order

    @classmethod
    def empty(cls, successes: Floats, failures: Floats) -> "Tally":
        return cls(successes, failures, *np.zeros((3, len(successes))))

    @property
    def first(self) -> Ints:
        """The rows that count as a success."""
        return np.flatnonzero(self.successes)

    @property
    def second(self) -> Ints:
        return np.flatnonzero(self.failures)

    def add(self, pairs: Ints, orders: Floats) -> None:
        """``pairs`` is (count, 2), and an order is NaN if the training rows leave it open."""
        (first, second), n = pairs.T, len(self.successes)
        self.tied += np.bincount(first, (orders == 0) * self.failures[second], n)
        if (is_open := np.isnan(orders)).any():
            self.open_pairs.append(pairs[is_open])
            orders = np.where(is_open, 0.0, orders)
        self.as_success += np.bincount(first, orders * self.failures[second], n)
        self.as_failure += np.bincount(second, orders * self.successes[first], n)

    def add_part(self, part: "Tally", representative: Ints, first: Ints, second: Ints) -> None:
        """Add the pairs of these rows, from a tally that has each row at its representative."""
        self.as_success[first] += part.as_success[representative[first]]
        self.tied[first] += part.tied[representative[first]]
        self.as_failure[second] += part.as_failure[representative[second]]
        # A row with a twin is never left open, since the twin stays in training.
        self.open_pairs += part.open_pairs


def all_pairs(first: Ints, second: Ints) -> Ints:
    """(count, 2): each of some rows with each of some others."""
    return np.column_stack([np.repeat(first, len(second)), np.tile(second, len(first))])
