"""Cross-products of a coded design, in which the levels' own block is diagonal.

No row has two levels, so the matrix is zero off the diagonal, but for a border. Eliminating the
levels leaves the *Schur complement*, which is only as large as the other columns: the cross-product
of those columns, each centred within every level.

Reference: Golub and Van Loan (2013), Matrix Computations, 4th edition, section 3.2.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.coded import CodedMatrix


@dataclass(frozen=True)
class Arrow:
    """The symmetric matrix ``[[diag(levels), border], [border.T, corner]]``.

    It has ``L`` levels and then ``r`` other columns, as in ``CodedMatrix.order``.
    """

    levels: Floats  # (L,)
    border: Floats  # (L, r)
    corner: Floats  # (r, r)

    __array_ufunc__ = None  # so that ``vector @ arrow`` comes here

    @classmethod
    def of_diagonal(cls, diagonal: Floats, level_count: int) -> "Arrow":
        levels, others = diagonal[:level_count], diagonal[level_count:]
        return cls(levels, np.zeros((level_count, len(others))), np.diag(others))

    def diagonal(self) -> Floats:
        return np.concatenate([self.levels, self.corner.diagonal()])

    def __add__(self, other: "Arrow") -> "Arrow":
        return Arrow(
            self.levels + other.levels, self.border + other.border, self.corner + other.corner
        )

    def __matmul__(self, values: Floats) -> Floats:
        """(p,) from (p,), or (p, k) from (p, k)."""
        own, others = values[: len(self.levels)], values[len(self.levels) :]
        upper = (own.T * self.levels).T + self.border @ others
        return np.concatenate([upper, self.border.T @ own + self.corner @ others])

    def __rmatmul__(self, vector: Floats) -> Floats:
        return self @ vector

    def restricted(self, levels: Ints, others: Ints) -> "Arrow":
        """Some of the levels, and some of the other columns, each counted from zero."""
        border, corner = self.border[levels][:, others], self.corner[others][:, others]
        return Arrow(self.levels[levels], border, corner)

    def eliminated(self) -> "Elimination":
        """A level that is not positive counts by its size, so that a step still leads downhill."""
        pivots = np.abs(self.levels) + 1e-300
        means = self.border / pivots[:, None]
        return Elimination(pivots, means, self.corner - self.border.T @ means)


@dataclass(frozen=True)
class Elimination:
    pivots: Floats  # (L,)
    means: Floats  # (L, r): of the other columns within each level, shrunk by any penalty
    schur: Floats  # (r, r)

    def solve(self, values: Floats, solve_schur: Callable[[Floats], Floats]) -> Floats:
        """The arrow's inverse times ``values``, which are (p,) or (p, k)."""
        own, others = values[: len(self.pivots)], values[len(self.pivots) :]
        others = solve_schur(others - self.means.T @ own)
        return np.concatenate([(own.T / self.pivots).T - self.means @ others, others])


def coded_gram(X: CodedMatrix, weights: Floats) -> Arrow:
    """``X.T @ diag(weights) @ X``, with its columns in ``X.order``."""
    level_count, q = X.blocks[0].width, X.dense.shape[1]
    r = X.shape[1] - level_count
    others, dense = np.zeros((X.shape[1], r)), slice(r - q, r)  # the border above the corner
    weighted = X.dense.T * weights
    starts = np.cumsum([0, *(block.width for block in X.blocks)])
    diagonals = []
    for place, block in enumerate(X.blocks):
        own, scaled = slice(starts[place], starts[place + 1]), block.scaled(weights)
        diagonals.append(block.sums(block.scaled(scaled)))
        for column, values in enumerate(weighted, dense.start):
            others[own, column] = block.sums(block.scaled(values))
        for later, start in zip(X.blocks[place + 1 :], starts[place + 1 :], strict=False):
            shape = (block.width + 1, later.width + 1)
            cells = block.codes * shape[1] + later.codes
            table = np.bincount(cells, later.scaled(scaled), shape[0] * shape[1]).reshape(shape)
            others[own, start - level_count :][:, : later.width] = table[:-1, :-1]
    upper = others[level_count:]
    corner = upper + upper.T + np.diag(np.concatenate([*diagonals[1:], np.zeros(q)]))
    corner[dense, dense] = weighted @ X.dense
    return Arrow(diagonals[0], others[:level_count], corner)
