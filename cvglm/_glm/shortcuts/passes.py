"""One pass over the rows for a block of splits: each split's exact gradient at its displacement."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._splits.partition import Partition
from cvglm._splits.splits import Splits


class Counts(Protocol):
    """How often each of a block's splits trains on each row. Both methods work in place."""

    def hide(self, moves: Floats, rows: slice) -> None:
        """Keep left-out rows at the anchor, where their means are valid."""

    def weigh(self, scores: Floats, rows: slice) -> None:
        """Multiply by the counts."""


@dataclass(frozen=True)
class DenseCounts:
    counts: Ints  # (B, rows)

    def hide(self, moves: Floats, rows: slice) -> None:
        moves *= self.counts[:, rows] > 0

    def weigh(self, scores: Floats, rows: slice) -> None:
        scores *= self.counts[:, rows]


class FoldCounts:
    """The folds of a partition leave out each row at most once, so those places are listed."""

    def __init__(self, fold_of_row: Ints, fold_count: int, folds: Ints) -> None:
        place_of_fold = np.zeros(fold_count, dtype=np.int32)
        place_of_fold[folds] = np.arange(1, len(folds) + 1)
        places = place_of_fold[fold_of_row]
        self._rows = np.flatnonzero(places)
        self._places = places[self._rows] - 1

    def hide(self, moves: Floats, rows: slice) -> None:
        first, last = self._rows.searchsorted((rows.start, rows.stop))
        moves[self._places[first:last], self._rows[first:last] - rows.start] = 0

    def weigh(self, scores: Floats, rows: slice) -> None:
        self.hide(scores, rows)


@dataclass(frozen=True)
class ExactRows:
    """Rows whose scores are evaluated exactly. Those with no weight are left out."""

    family: Family
    Z: Floats  # (p, rows)
    eta: Floats
    y: Floats
    weights: Floats | None  # None where all are one
    positions: Ints | slice  # among the anchor's rows

    @classmethod
    def select(cls, anchor: Anchor, rows: Ints | slice, Z: Floats) -> "ExactRows":
        """The anchor's ``rows``, which have the coordinates ``Z``."""
        if not (has_weight := anchor.weights[rows] > 0).all():
            rows, Z = np.arange(len(anchor.y))[rows][has_weight], Z.compress(has_weight, axis=1)
        weights = anchor.weights[rows]
        is_plain = np.all(weights == 1)
        eta, y = anchor.eta[rows], anchor.y[rows]
        return cls(anchor.family, Z, eta, y, None if is_plain else weights, rows)

    def counts(self, splits: Splits, which: Ints) -> Counts:
        if isinstance(splits, Partition):
            return FoldCounts(splits.fold_of_row[self.positions], splits.count, which)
        return DenseCounts(splits.training_counts(which)[:, self.positions])

    def gradients(self, D: Floats, counts: Counts | None) -> Floats:
        """(p, B): each split's sum of scores times rows, or NaN if a training mean is invalid."""
        total, family = np.zeros_like(D.T), self.family
        for rows in chunks(len(self.y), max(TILE, 1024 * len(D)) // D.shape[1]):
            Z = self.Z[:, rows]
            eta = D.T @ Z
            if counts is not None:
                counts.hide(eta, rows)
            eta += self.eta[rows]
            if family.is_bounded:
                is_valid = family.is_valid(eta.min(axis=1)) & family.is_valid(eta.max(axis=1))
                total[~is_valid] = np.nan
            scores = family.score(self.y[rows], eta)
            if counts is not None:
                counts.weigh(scores, rows)
            total += scores @ (Z if self.weights is None else Z * self.weights[rows]).T
        return total.T
