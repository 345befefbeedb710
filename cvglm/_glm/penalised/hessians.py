"""The Hessians of many fits, held as matrices or, with many columns, as the rows behind them.

A *face* is the set of coefficients that a fit lets move. The others stay at zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints

# Each Hessian's diagonal is raised by this share when it is solved, some thousands of roundings. A
# face with dependent columns then has a solution: a huge step along their null direction if that
# lowers the penalty, and none if not. The optimum is unchanged, since only the steps are damped.
DAMPING = 1e-12
_LEAST_DIAGONAL = 1e-200  # for a column that is zero on all training rows


@dataclass(frozen=True)
class Hessians(ABC):
    ridges: Floats  # (B, p): the penalty's part, which is diagonal

    def with_ridges(self, ridges: Floats) -> "Hessians":
        return replace(self, ridges=ridges)

    @abstractmethod
    def __getitem__(self, fits: Ints | Bools) -> "Hessians": ...

    @property
    @abstractmethod
    def diagonals(self) -> Floats:
        """(B, p)"""

    @abstractmethod
    def times(self, steps: Floats) -> Floats:
        """(B, p): each Hessian times its own step."""

    @abstractmethod
    def on_columns(self, columns: Ints) -> Floats:
        """(B, m, m): each fit's block for its own (B, m) columns, without the ridge."""

    @abstractmethod
    def half_rows(self, columns: Ints) -> Floats:
        """(B, width): for one column of each fit, what its row of the Hessian is made from."""

    @abstractmethod
    def from_halves(self, halves: Floats) -> Floats:
        """(B, p): whole rows, from any combination of such halves."""

    @abstractmethod
    def entries(self, halves: Floats, columns: Ints) -> Floats:
        """(B, m): of the rows for (B, m, width) halves, only the entries in each fit's column."""

    def most_entering(self, sizes: Ints) -> Ints | None:
        """How many columns may join faces of these sizes at once, if not all that want to."""
        return None

    def solve(self, faces: Bools, sides: Floats) -> Floats:
        """(B, p, r): solves each face's block for the ``sides`` (B, p, r). Zero off the face."""
        size = int(faces.sum(axis=1).max())
        solutions = np.zeros(sides.shape)
        if not size:
            return solutions
        # Each face's columns come first, and smaller faces are padded with an identity matrix.
        columns = np.argsort(~faces, axis=1, kind="stable")[:, :size]
        own = (np.arange(len(faces))[:, None], columns)
        blocks = self.on_columns(columns)
        diagonals = np.einsum("ijj->ij", blocks)
        scales = (faces[own] / np.sqrt(diagonals + self.ridges[own] + _LEAST_DIAGONAL))[:, :, None]
        blocks *= scales
        blocks *= scales.transpose(0, 2, 1)
        diagonals[:] = 1 + DAMPING
        solutions[own] = solve_each(blocks, sides[own] * scales) * scales
        return solutions


def solve_each(matrices: Floats, sides: Floats) -> Floats:
    """NaN throughout if one is exactly singular, which damping leaves only after an overflow."""
    try:
        return np.linalg.solve(matrices, sides)
    except np.linalg.LinAlgError:
        return np.full(sides.shape, np.nan)


@dataclass(frozen=True)
class MatrixHessians(Hessians):
    matrices: Floats  # (B, p, p)

    def __getitem__(self, fits: Ints | Bools) -> "MatrixHessians":
        return MatrixHessians(self.ridges[fits], self.matrices[fits])

    @property
    def diagonals(self) -> Floats:
        return np.einsum("ijj->ij", self.matrices) + self.ridges

    def times(self, steps: Floats) -> Floats:
        return (self.matrices @ steps[:, :, None])[:, :, 0] + self.ridges * steps

    def on_columns(self, columns: Ints) -> Floats:
        count, p = self.ridges.shape
        rows = (np.arange(count)[:, None] * p + columns) * p
        return self.matrices.take(rows[:, :, None] + columns[:, None, :])

    def half_rows(self, columns: Ints) -> Floats:
        return self.matrices[np.arange(len(columns)), columns]

    def from_halves(self, halves: Floats) -> Floats:
        return halves

    def entries(self, halves: Floats, columns: Ints) -> Floats:
        return halves[np.arange(len(columns)), :, columns]


@dataclass(frozen=True)
class RowHessians(Hessians):
    """``Z @ diag(working_weights[k]) @ Z.T``, which is never formed for all columns."""

    Z: Floats  # (p, n)
    working_weights: Floats  # (B, n)

    def __getitem__(self, fits: Ints | Bools) -> "RowHessians":
        return RowHessians(self.ridges[fits], self.Z, self.working_weights[fits])

    @cached_property
    def diagonals(self) -> Floats:
        return self.working_weights @ np.square(self.Z).T + self.ridges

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
        return np.array([self._solve_over_rows(k, faces[k], sides[k]) for k in range(len(faces))])

    def _solve_over_rows(self, fit: int, face: Bools, sides: Floats) -> Floats:
        """By Woodbury's identity, for a face with more columns than there are rows."""
        ridges, roots = self.ridges[fit], np.sqrt(self.working_weights[fit])
        shrunk, free = (np.flatnonzero(face & own) for own in (ridges > 0, ridges == 0))
        widths = ridges[shrunk, None] ** -0.5
        V, F = self.Z[shrunk], self.Z[free] * roots
        V *= widths
        kernel = V.T @ V * roots * roots[:, None] + np.eye(len(roots))
        scaled = sides[shrunk] * widths
        both = solve_each(kernel, np.hstack([roots[:, None] * (V.T @ scaled), F.T]))
        moves, of_free = np.hsplit(both, [sides.shape[1]])
        among_free = F @ of_free
        among_free += np.diag(DAMPING * among_free.diagonal() + _LEAST_DIAGONAL)
        solution = np.zeros(sides.shape)
        solution[free] = solve_each(among_free, sides[free] - F @ moves)
        moves = moves + of_free @ solution[free]
        solution[shrunk] = (scaled - V @ (roots[:, None] * moves)) * widths
        return solution


def is_wide(rows: int, columns: int) -> bool:
    """Whether Hessians are better held as rows. A small matrix is quick whatever its rank."""
    return columns > max(rows, 100)
