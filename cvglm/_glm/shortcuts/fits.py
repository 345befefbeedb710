"""Many folds' fits, held as displacements from the fit on all rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._glm.linalg import gram, quadratic_forms, row_dots
from cvglm._splits.partition import Partition


@dataclass
class FoldFits:
    """Fold ``folds[k]`` gives row ``j`` the predictor ``eta[j] + Z[:, j] @ D[:, k]``."""

    family: Family
    Z: Floats
    eta: Floats
    folds: Ints
    solved: Bools  # the rest are for the safeguarded solver, and their displacement is zero
    separated: Bools  # by losing their own rows
    displacements: Floats

    @property
    def D(self) -> Floats:
        return self.displacements

    def held_out(self, partition: Partition) -> tuple[Ints, Floats]:
        """The rows of the solved folds, and their predictors from the fits without them."""
        place = np.full(partition.count, -1)
        place[self.folds[self.solved]] = np.flatnonzero(self.solved)
        places = place[partition.fold_of_row]
        eta = self.eta.copy()
        for rows in chunks(len(eta)):
            own = self.D.take(places[rows], axis=1, mode="clip")  # clipping skips the range check
            eta[rows] += row_dots(self.Z[:, rows].T, own.T)
        rows_solved = np.flatnonzero(places >= 0)
        return rows_solved, eta[rows_solved]

    def on_rows(self, rows: Bools) -> "FoldFits":
        if rows.all():
            return self
        Z, eta = self.Z.compress(rows, axis=1), self.eta[rows]
        return FoldFits(self.family, Z, eta, self.folds, self.solved, self.separated, self.D)

    def linear_sums(self, weights: Floats) -> Floats:
        """For each fold, the weighted sum of the moves that it makes to the rows' predictors."""
        return (self.Z @ weights) @ self.D

    def square_sums(self, weights: Floats) -> Floats:
        """The same for the squares of those moves."""
        return quadratic_forms(self.D.T, gram(self.Z.T, weights))


@dataclass
class LeverageFits(FoldFits):
    """Leave-one-out for a linear model: row ``i``'s displacement is its own ``z_i``, stretched.

    ``displacements`` holds just the stretches, so nothing the size of the design is made.
    """

    squared_norms: Floats
    unit_weights: Floats | None  # those under which ``Z`` is orthonormal

    @cached_property
    def D(self) -> Floats:
        return self.Z * self.displacements

    def held_out(self, partition: Partition) -> tuple[Ints, Floats]:
        eta = self.eta + self.squared_norms * self.displacements
        return self.folds[self.solved], eta[self.solved]

    def linear_sums(self, weights: Floats) -> Floats:
        return (self.Z @ weights) @ self.Z * self.displacements

    def square_sums(self, weights: Floats) -> Floats:
        forms = self.squared_norms
        if self.unit_weights is None or not np.array_equal(weights, self.unit_weights):
            forms = quadratic_forms(self.Z.T, gram(self.Z.T, weights))
        return forms * self.displacements**2
