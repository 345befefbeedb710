"""A well-conditioned basis for a design's columns, with the aliased ones left out.

Most designs are used as they are, after one look at their Gram matrix. The others are centred and
orthogonalised by a QR decomposition, which does not square their condition number.

Reference: Golub and Van Loan (2013), Matrix Computations, 4th edition, chapter 5.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.coded import CodedMatrix, Matrix
from cvglm._glm.linalg import Symmetric, cholesky_root, condition, gram
from cvglm._glm.problem import Problem
from cvglm._glm.tolerances import (
    ALIASED,
    EXTREME_SIZE,
    GRAM_REVEALS_RANK,
    OFF_THE_SPAN,
    UNEQUAL_WEIGHTS,
    WELL_CONDITIONED,
)


@dataclass(frozen=True)
class Basis:
    """The columns ``(X - centre) @ transform``, which span what the training rows' ``X`` spans."""

    centre: Floats  # (p,)
    transform: Floats  # (p, rank)
    kept: Ints  # (rank,) the columns that are not aliased
    null: Floats  # (p, p - rank): centred combinations that are zero on the training rows
    scale: Floats  # (p,) typical sizes of the columns
    condition: float  # of the columns, before they were orthogonalised
    is_identity: bool  # the basis is the columns as they are
    cross: Symmetric  # (p, p): the original columns' Gram matrix, under ``basis_weights``

    def apply(self, X: Matrix, *, overwrite: bool = False) -> Matrix:
        """The basis at the rows of ``X``. It is ``X`` itself where that needs no change.

        With ``overwrite`` the result takes the place of ``X``, unless that is read-only.
        """
        if self.is_identity:
            return X
        overwrite = overwrite and X.flags.writeable
        Z = X[:, : len(self.kept)] if overwrite else np.empty((len(X), len(self.kept)), order="F")
        for rows in chunks(len(X)):
            Z[rows] = (self.transform.T @ (X[rows] - self.centre).T).T
        return Z

    def penalty(self, problem: Problem) -> Symmetric:
        """The problem's penalty matrix in this basis."""
        return (self.transform.T * problem.penalty) @ self.transform

    def coordinates(self, centred: Floats) -> Floats:
        """(rank,): from coefficients on the centred columns, less any on aliased ones."""
        return np.linalg.solve(self.transform[self.kept], centred[self.kept])

    def escapes(self, X: Matrix) -> Floats:
        """(n, p - rank): how far each row lies off the training rows' span, less rounding."""
        involved = np.flatnonzero(self.null.any(axis=1))
        null, escapes = self.null[involved], np.empty((len(X), self.null.shape[1]))
        for rows in chunks(len(X)):
            part = X[rows][:, involved]
            centred = part - self.centre[involved]
            rounding = 10 * ALIASED * (np.abs(part) + self.scale[involved])
            noise = (OFF_THE_SPAN * np.abs(centred) + rounding) @ np.abs(null)
            moves = centred @ null
            escapes[rows] = np.where(np.abs(moves) > noise, moves, 0.0)
        return escapes

    def unseen(self, X: Matrix) -> Bools:
        """The rows whose prediction the training rows leave open."""
        if not self.null.size:
            return np.zeros(len(X), dtype=bool)
        return np.any(self.escapes(X) != 0, axis=1)

    def moves_along(self, X: Matrix, escape: Floats) -> tuple[Floats, Floats]:
        """(n,) each: ``escapes(X) @ escape``, and the sum of its terms' sizes."""
        escapes = self.escapes(X)
        return escapes @ escape, np.abs(escapes) @ np.abs(escape)

    def coefficients(self, centred: Floats, intercept: int | None) -> Floats:
        """From coefficients on the centred columns to those on the original ones."""
        coefficients = centred.copy()
        if intercept is not None:
            coefficients[intercept] -= self.centre @ centred
        return coefficients

    def for_columns_times(self, sizes: Floats) -> "Basis":
        """The same basis, for a design whose columns are ``sizes`` times as large."""
        transform, null = self.transform / sizes[:, None], self.null / sizes[:, None]
        centre, scale = self.centre * sizes, self.scale * sizes
        return replace(
            self, centre=centre, transform=transform, null=null, scale=scale, is_identity=False
        )

    @property
    def aliased(self) -> Ints:
        """The columns that are left out, in the order of ``null``."""
        return np.delete(np.arange(len(self.centre)), self.kept)


def find_basis(problem: Problem, weights: Floats, leading: Ints | None = None) -> Basis:
    """The basis that the rows with positive ``weights`` and the penalty determine.

    ``leading`` columns have no row in common. Unless aliased, they stay as they are up to scale.
    """
    X, p = problem.X, problem.X.shape[1]
    if isinstance(X, CodedMatrix):
        from cvglm._glm.coded_rank import find_coded_basis  # which builds on this module

        return find_coded_basis(problem, weights)
    leading = np.empty(0, dtype=int) if leading is None else leading
    weights = basis_weights(weights)
    count = max(weights.sum(), 1.0)
    cross = gram(X, weights)
    if (sizes := _extreme_sizes(X, cross.diagonal() + problem.penalty)) is not None:
        scaled = replace(problem, X=X / sizes, penalty=problem.penalty / sizes / sizes)
        return find_basis(scaled, weights, leading).for_columns_times(sizes)
    centre = np.zeros(p)
    norms = np.sqrt(cross.diagonal() + problem.penalty)
    kept, null = np.flatnonzero(norms), np.eye(p)[:, norms == 0]
    root = cholesky_root((cross + np.diag(problem.penalty))[kept][:, kept])
    conditioning = np.inf if root is None else condition(root, np.linalg.inv(root))
    if root is None or conditioning > GRAM_REVEALS_RANK:
        if problem.intercept is not None:
            centre = nearly_constant_means(X, weights, norms)
            centre[[problem.intercept, *leading]] = 0
        blocks = chunks(len(X), max(4096, 8 * p))
        parts = ((X[rows] - centre) * np.sqrt(weights[rows, None]) for rows in blocks)
        whole = householder_root(np.diag(np.sqrt(problem.penalty)), parts)
        kept, null, conditioning = independent_columns(whole, norms)
        root = whole[:, kept]
    is_leading = np.isin(kept, leading) if len(leading) else np.zeros(len(kept), dtype=bool)
    order = np.argsort(~is_leading, kind="stable")
    transform = np.zeros((p, len(kept)))
    is_identity = conditioning <= WELL_CONDITIONED and len(kept) == p and not centre.any()
    if conditioning <= WELL_CONDITIONED:
        transform[kept, np.arange(len(kept))] = 1
    else:
        # The leading columns are orthogonal already, so their block of the root is diagonal.
        root = triangle(root[:, order])
        diagonal = is_leading.sum()
        root[:diagonal, :diagonal] *= np.eye(diagonal)
        transform[kept[order][:, None], order] = np.linalg.inv(root)
    return Basis(
        centre, transform, kept, null, norms / np.sqrt(count), conditioning, is_identity, cross
    )


def basis_weights(weights: Floats) -> Floats:
    """1 for each training row, unless the weights differ enough to spoil the condition."""
    is_used, largest = weights > 0, weights.max(initial=0.0)
    is_unequal = np.any(is_used & (weights < largest / UNEQUAL_WEIGHTS))
    return weights / largest if is_unequal else is_used.astype(float)


def _extreme_sizes(X: Floats, squares: Floats) -> Floats | None:
    """What to divide the columns by, if some are too large or small to square."""
    is_usual = (squares > EXTREME_SIZE**-4) & (squares < EXTREME_SIZE**4)
    if is_usual.all():
        return None
    sizes = np.ones(len(squares))
    for column in np.flatnonzero(~is_usual):
        size = np.abs(X[:, column]).max(initial=0.0)
        sizes[column] = size if 0 < size < 1 / EXTREME_SIZE or EXTREME_SIZE < size < np.inf else 1
    return None if np.all(sizes == 1) else sizes


def nearly_constant_means(X: Floats, weights: Floats, norms: Floats) -> Floats:
    """The means of columns that are nearly constant, such as timestamps, and 0 for the others.

    For them the subtraction is exact, while it would turn a dummy's zeros into rounded numbers.
    """
    count = max(weights.sum(), 1.0)
    means = weights @ X / count
    return np.where(np.abs(means) * np.sqrt(count) < 0.9 * norms, 0.0, means)


def triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def householder_root(root: Floats, parts: Iterable[Floats]) -> Floats:
    """(p, p): the ``R`` of the QR decomposition of the rows of ``root`` and of all ``parts``."""
    for part in parts:
        root = triangle(np.vstack([part, root]))
    return root


def independent_columns(root: Floats, norms: Floats) -> tuple[Ints, Floats, float]:
    """Keep each column that the earlier ones do not reproduce, as R does.

    Gives the kept columns, the null space as in ``Basis``, and the kept columns' condition.
    A residual counts as rounding by the size of the terms that cancelled in it, so the test holds
    for a small difference of large columns too.
    """
    p = len(norms)
    kept: list[int] = []
    null = []
    orthonormal, inverse = np.zeros((p, p)), np.zeros((p, p))
    for column in range(p):
        Q = orthonormal[: len(kept)]
        residual, combination = root[:, column].copy(), np.eye(1, p, column)[0]
        for _ in range(2):  # Gram-Schmidt is stable on its second pass
            shares = Q @ residual
            residual -= shares @ Q
            combination -= shares @ inverse[: len(kept)]
        length = np.linalg.norm(residual)
        terms = np.abs(combination) * norms
        if length > ALIASED * np.linalg.norm(terms):
            orthonormal[len(kept)], inverse[len(kept)] = residual / length, combination / length
            kept.append(column)
        else:
            # A term that is only rounding would take a far outlier in its column off the span.
            is_rounding = terms < ALIASED * np.linalg.norm(terms)
            combination[:column][is_rounding[:column]] = 0
            null.append(combination)
    conditioning = condition(root, inverse.T)
    return np.array(kept, dtype=int), np.reshape(null, (len(null), p)).T, conditioning


def disjoint_columns(X: Floats) -> Ints:
    """Columns that share no row, such as a factor's dummies, the rarest first."""
    sample = X[:: max(1, len(X) // 64)]
    candidates = np.flatnonzero(np.any(sample == 0, axis=0))
    supports = {column: X[:, column] != 0 for column in candidates}
    taken, chosen = np.zeros(len(X), dtype=bool), []
    for column in sorted(supports, key=lambda column: np.count_nonzero(supports[column])):
        if supports[column].any() and not (taken & supports[column]).any():
            taken |= supports[column]
            chosen.append(column)
    return np.sort(np.array(chosen, dtype=int))
