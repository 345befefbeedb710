"""Many splits' fits, held as displacements from the anchor."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._glm.linalg import gram, quadratic_forms, row_dots
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class Limit:
    """Rows that a split's fit sends to infinity, and the predictor that stands for that."""

    rows: Ints
    eta: float


@dataclass
class SplitFits:
    """Split ``which[k]`` gives row ``j`` the predictor ``eta[j] + Z[:, j] @ D[:, k]``."""

    family: Family
    Z: Floats  # (p, n)
    eta: Floats  # (n,)
    which: Ints  # (B,)
    solved: Bools  # (B,): the rest are to be fitted one by one, and their displacement is zero
    displacements: Floats
    limits: dict[int, Limit] = field(default_factory=dict)  # by place in ``which``
    dispersions: Floats | None = None  # (B,), once they are known: see ``_glm.dispersion``
    whitening: Floats | None = None  # (p, p), as in ``Anchor``; None for a single fit

    @classmethod
    def of_one(cls, family: Family, eta: Floats, split: int) -> "SplitFits":
        """A single fit, which is its own anchor."""
        no_columns = np.empty((0, len(eta)))
        return cls(family, no_columns, eta, np.array([split]), np.ones(1, bool), np.empty((0, 1)))

    @property
    def D(self) -> Floats:
        """(p, B)"""
        return self.displacements

    @property
    def rank(self) -> int:
        return len(self.Z)

    def moves(self, places: Ints) -> Floats:
        """(len(places), n): what these splits' displacements do to every row's predictor."""
        return self.D[:, places].T @ self.Z

    def predictors(self, places: Ints) -> Floats:
        """(len(places), n): these splits' predictors at every row."""
        eta = self.moves(places)
        eta += self.eta
        for own, place in zip(eta, places, strict=True):
            if place in self.limits:
                own[self.limits[place].rows] = self.limits[place].eta
        return eta

    def held_out(self, splits: Splits) -> tuple[Ints, Floats]:
        """The entries of the solved splits, and each one's predictor."""
        place_of_split = np.full(splits.count, -1)
        place_of_split[self.which[self.solved]] = np.flatnonzero(self.solved)
        if splits.is_partition and 4 * len(self.which) > splits.count:
            # The entries are the rows, so the design is read straight through.
            places = place_of_split[splits.split_of_entry]
            eta = self.eta + self._moves(slice(None), places)
            entries = np.flatnonzero(places >= 0)
            eta = eta if len(entries) == len(eta) else eta[entries]
        else:
            entries = splits.entries_of(self.which[self.solved])
            rows, places = splits.rows_of(entries), splits.split_of_entry[entries]
            eta = self.eta.take(rows) + self._moves(rows, place_of_split.take(places))
        for place, limit in self.limits.items():
            if self.solved[place]:  # only leave-one-out has limits, and there an entry is a row
                eta[entries == splits.entries(self.which[place])[0]] = limit.eta
        return entries, eta

    def _moves(self, rows: Ints | slice, places: Ints) -> Floats:
        """What the displacement at each of ``places`` does to the row beside it."""
        moves, (count, n) = np.empty(len(places)), (len(self.which), len(self.eta))
        if not isinstance(rows, slice) and 16 * len(places) > count * n:
            # With many rows to a split, one product over all rows beats gathering them.
            for block in chunks(count, max(1, 16 * TILE // n)):
                own = slice(*places.searchsorted((block.start, block.stop)))
                everywhere = self.D[:, block].T @ self.Z
                moves[own] = everywhere.take((places[own] - block.start) * n + rows[own])
            return moves
        for part in chunks(len(places)):
            Z = self.Z[:, part] if isinstance(rows, slice) else self.Z.take(rows[part], axis=1)
            D = self.D.take(places[part], axis=1, mode="clip")  # clipping skips the range check
            moves[part] = row_dots(Z.T, D.T)
        return moves

    def on_rows(self, rows: Bools) -> "SplitFits":
        if rows.all():
            return self
        Z, eta = self.Z.compress(rows, axis=1), self.eta[rows]
        return SplitFits(
            self.family,
            Z,
            eta,
            self.which,
            self.solved,
            self.D,
            self._limits_on(rows),
            self.dispersions,
            self.whitening,
        )

    def _limits_on(self, rows: Bools) -> dict[int, Limit]:
        new_position = rows.cumsum() - 1
        return {
            place: Limit(new_position[limit.rows[rows[limit.rows]]], limit.eta)
            for place, limit in self.limits.items()
        }

    def linear_sums(self, weights: Floats) -> Floats:
        """(B,): the weighted sum of the moves that each split makes to the rows' predictors."""
        return (self.Z @ weights) @ self.D

    def square_sums(self, weights: Floats) -> Floats:
        """(B,): the same for the squares of those moves."""
        return quadratic_forms(self.D.T, gram(self.Z.T, weights))

    def squared_error_changes(self, errors: Floats, weights: Floats) -> Floats:
        """(B,): what those moves add to the weighted sum of the anchor's squared ``errors``."""
        return 2 * self.linear_sums(weights * errors) + self.square_sums(weights)


@dataclass(kw_only=True)
class LeverageFits(SplitFits):
    """Leave-one-out for a linear model, where row ``i``'s displacement is a multiple of its own z.

    ``displacements`` holds just the multiples, so nothing the size of the design is made.
    """

    squared_norms: Floats  # (n,): of the columns of Z
    whitened_under: Floats | None  # the weights under which Z's rows are orthonormal

    @cached_property
    def D(self) -> Floats:
        return self.Z * self.displacements

    def held_out(self, splits: Splits) -> tuple[Ints, Floats]:
        eta = self.eta + self.squared_norms * self.displacements
        return (
            (self.which, eta) if self.solved.all() else (self.which[self.solved], eta[self.solved])
        )

    def linear_sums(self, weights: Floats) -> Floats:
        return (self.Z @ weights) @ self.Z * self.displacements

    def square_sums(self, weights: Floats) -> Floats:
        return quadratic_forms(self.Z.T, gram(self.Z.T, weights)) * self.displacements**2

    def squared_error_changes(self, errors: Floats, weights: Floats) -> Floats:
        if self.whitened_under is None or not np.array_equal(weights, self.whitened_under):
            return super().squared_error_changes(errors, weights)
        # Under the fit's own weights its errors are orthogonal to the design.
        return self.squared_norms * self.displacements**2
