"""Hessians for a design with more columns than rows, which are held as the rows behind them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import gram
from cvglm._glm.penalised.hessians import DAMPING, LEAST_DIAGONAL, Hessians, solve_each

_FEW_COLUMNS = 100  # a matrix of so many is quick whatever its rank


def is_wide(rows: int, columns: int) -> bool:
    return columns > max(rows, _FEW_COLUMNS)


class Rows:
    """A wide design, and the products of it that serve from one step and lambda to the next."""

    def __init__(self, Z: Floats) -> None:
        self.Z = Z  # (p, n)
        self._kernels: dict[int, tuple[Floats, Floats]] = {}

    @cached_property
    def squares(self) -> Floats:
        return np.square(self.Z)

    def kernel(self, fit: int, weights: Floats) -> Floats:
        """(n, n): ``Z.T @ diag(weights) @ Z``, from this fit's last one if few columns differ.

        Along a path the weights only change by one factor, but for the columns that join or leave.
        """
        before, kernel = self._kernels.get(fit, (0 * weights, np.zeros(())))
        shared = int((before * weights).argmax())
        factor = weights[shared] / before[shared] if before[shared] else 0.0
        changes = weights - factor * before
        is_changed = np.abs(changes) > DAMPING * weights
        if 2 * is_changed.sum() > np.count_nonzero(weights):
            factor, changes, is_changed = 0.0, weights, weights > 0
        kernel = factor * kernel + gram(self.Z[is_changed], changes[is_changed])
        self._kernels[fit] = (np.where(is_changed, weights, factor * before), kernel)
        return kernel


@dataclass(frozen=True)
class RowHessians(Hessians):
    """``Z @ diag(working_weights[k]) @ Z.T``, which is never formed for all columns."""

    rows: Rows
    fits: Ints  # (B,): the numbers by which ``rows`` knows them
    working_weights: Floats  # (B, n)

    @property
    def Z(self) -> Floats:
        return self.rows.Z

    def __getitem__(self, fits: Ints | Bools) -> "RowHessians":
        return RowHessians(
            self.ridges[fits], self.rows, self.fits[fits], self.working_weights[fits]
        )

    @cached_property
    def diagonals(self) -> Floats:
        return self.working_weights @ self.rows.squares.T + self.ridges

    def times(self, steps: Floats) -> Floats:
        return (steps @ self.Z * self.working_weights) @ self.Z.T + self.ridges * steps

    def on_columns(self, columns: Ints) -> Floats:
        parts = self.Z[columns]
        parts *= np.sqrt(self.working_weights)[:, None, :]
        return parts @ parts.transpose(0, 2, 1)

    def half_rows(self, columns: Ints) -> Floats:
        return self.Z[columns] * self.working_weights

    def from_halves(self, halves: Floats) -> Floats:
        return halves @ self.Z.T

    def entries(self, halves: Floats, columns: Ints) -> Floats:
        return (halves @ self.Z[columns][:, :, None])[:, :, 0]

    def most_entering(self, sizes: Ints) -> Ints:
        """Most columns that want to join would soon leave, and the lasso has room for few."""
        most = np.maximum(sizes // 2, 8)
        if self.ridges.any():
            return most
        return np.clip((np.count_nonzero(self.working_weights, axis=1) - sizes) // 2, 1, most)

    def solve(self, faces: Bools, sides: Floats) -> Floats:
        if faces.sum(axis=1).max() <= self.Z.shape[1] or not self.ridges.any():
            return super().solve(faces, sides)
        return self._solve_over_rows(faces, sides)

    def _solve_over_rows(self, faces: Bools, sides: Floats) -> Floats:
        """By Woodbury's identity, for faces with more columns than there are rows."""
        (count, p, width), n = sides.shape, self.Z.shape[1]
        roots = np.sqrt(self.working_weights)[:, :, None]
        variances = np.where(faces & (self.ridges > 0), 1 / self.ridges, 0)
        free = np.flatnonzero((faces & (self.ridges == 0)).any(axis=0))
        F = self.Z[free].T * roots * faces[:, None, free]  # (B, n, free)
        kernels = np.array(
            [self.rows.kernel(*own) for own in zip(self.fits, variances, strict=True)]
        )
        kernels *= roots * roots.transpose(0, 2, 1)
        kernels += np.eye(n)
        scaled = (sides * variances[:, :, None]).transpose(0, 2, 1)  # (B, width, p)
        at_rows = (scaled.reshape(-1, p) @ self.Z).reshape(count, width, n).transpose(0, 2, 1)
        both = solve_each(kernels, np.concatenate([roots * at_rows, F], axis=2))
        moves, of_free, F = both[:, :, :width], both[:, :, width:], F.transpose(0, 2, 1)
        among_free = F @ of_free
        diagonals = np.einsum("ijj->ij", among_free)
        diagonals += DAMPING * diagonals + LEAST_DIAGONAL
        on_free = solve_each(among_free, sides[:, free] * faces[:, free, None] - F @ moves)
        moves = (roots * (moves + of_free @ on_free)).transpose(0, 2, 1)
        back = (moves.reshape(-1, n) @ self.Z.T).reshape(count, width, p)
        solutions = (scaled - back * variances[:, None, :]).transpose(0, 2, 1)
        solutions[:, free] = on_free
        return solutions
