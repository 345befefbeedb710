"""The Hessians of many fits, and their solves on the columns in use.

A *face* is the set of coefficients that a fit lets move. The others stay at zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints

# Each Hessian's diagonal is raised by this share when it is solved, some thousands of roundings. A
# face with dependent columns then has a solution: a huge step along their null direction if that
# lowers the penalty, and none if not. The optimum is unchanged, since only the steps are damped.
DAMPING = 1e-12
LEAST_DIAGONAL = 1e-200  # for a column that is zero on all training rows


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
        scales = (faces[own] / np.sqrt(diagonals + self.ridges[own] + LEAST_DIAGONAL))[:, :, None]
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
