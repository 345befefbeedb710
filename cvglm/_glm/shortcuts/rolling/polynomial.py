"""The scores of a window's rows as a polynomial in the displacement, so they need not be visited.

The constant and linear terms are the running sums. The higher ones are small, a hundredth of the
linear term or less, so they are worked out in single precision, which is twice as quick and leaves
an error near 1e-9. docs/methods.md derives the bound on the remainder.
"""

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.monomials import (
    monomial_count,
    multiplicities,
    pair_products,
    raise_degree,
)
from cvglm._glm.shortcuts.outlying import OutlyingRows
from cvglm._glm.shortcuts.stacked import symmetric
from cvglm._glm.shortcuts.taylor import RANGE, expand_scores

_LARGEST_TENSOR = 100_000  # elements; building a larger one costs more than it saves
_OUTLYING = 2.0  # times the typical row's sensitivity
_NEGLIGIBLE = 1e-20  # a coefficient this small would underflow in single precision, which is slow


def degree_for(p: int) -> int | None:
    """The highest degree that is affordable with ``p`` coefficients."""
    sizes = {degree: monomial_count(p, 2) * monomial_count(p, degree - 1) for degree in (4, 3)}
    return next((degree for degree, size in sizes.items() if size <= _LARGEST_TENSOR), None)


class ScorePolynomial:
    """The terms of degree two and up in the sum of ``z * score(eta + z @ d)`` over some rows.

    Over many rows, the term of degree ``k`` is ``A @ d``, where the symmetric matrix ``A`` is a
    tensor times the monomials of degree ``k - 1`` in ``d``.
    """

    def __init__(self, anchor: Anchor, degree: int) -> None:
        p, norms = len(anchor.Z), np.sqrt(anchor.squared_norms)
        self.outlying = OutlyingRows(anchor, _OUTLYING)  # these are not expanded
        is_expanded = anchor.weights > 0
        is_expanded[self.outlying.rows] = False
        self._degree = degree
        # Rows and displacements are scaled to length one at most, to suit single precision.
        self._radius = RANGE / anchor.sensitivity[is_expanded].max()
        longest = norms[is_expanded].max()
        self._Z = (anchor.Z * (is_expanded / longest)).astype(np.float32)
        expansion = expand_scores(anchor, degree)
        remainder = expansion.remainder * (norms / longest) ** (degree - 2)
        scales = longest**2 * (longest * self._radius) ** np.arange(1, degree + 1)
        scaled = np.vstack([*expansion.coefficients.values(), remainder]) * scales[:, None]
        scaled = np.where((np.abs(scaled) < _NEGLIGIBLE) | ~is_expanded, 0, scaled).astype(
            np.float32
        )
        self._coefficients = scaled[:-1]  # (degree - 1, n), from the quadratic up
        self._multiplicities = np.concatenate([multiplicities(p, k) for k in range(1, degree)])
        self._tensor = np.zeros((monomial_count(p, 2), len(self._multiplicities)))
        self._rows = slice(0, 0)
        self._bound = np.zeros((len(self._tensor), len(self._tensor)))
        for rows in chunks(len(norms), 2048):
            pairs = pair_products(self._Z[:, rows])
            pairs *= np.sqrt(scaled[-1, rows])
            self._bound += pairs @ pairs.T

    def move_to(self, rows: slice) -> None:
        """Sum the tensor over these rows, which neither start nor stop before the last ones did."""
        if rows.start >= self._rows.stop:
            self._tensor[:], self._rows = 0, slice(rows.start, rows.start)
        self._tensor += self._sum(self._rows.stop, rows.stop)
        self._tensor -= self._sum(self._rows.start, rows.start)
        self._rows, self._ready = rows, (self._tensor * self._multiplicities).astype(np.float32)

    def _sum(self, start: int, stop: int) -> Floats:
        total = np.zeros_like(self._tensor)
        for part in chunks(stop - start, max(256, 6 * TILE // total.shape[1])):
            rows, column = slice(start + part.start, start + part.stop), 0
            monomials = self._monomials(self._Z[:, rows])
            for coefficient, own in zip(self._coefficients[:, rows], monomials, strict=True):
                total[:, column : column + len(own)] += (monomials[1] * coefficient) @ own.T
                column += len(own)
        return total

    def _monomials(self, Z: Floats) -> list[Floats]:
        monomials = [Z]
        for degree in range(2, self._degree):
            monomials.append(raise_degree(Z, monomials[-1], degree))
        return monomials

    def at(self, D: Floats, others: Ints, is_counted: Bools) -> Floats:
        """(p, B): over the tensor's rows, and those ``others`` that ``is_counted`` (B, others)."""
        scaled = np.ascontiguousarray(D / self._radius, dtype=np.float32)
        matrices = self._ready @ np.concatenate(self._monomials(scaled))
        total = np.einsum("ijb,jb->ib", symmetric(matrices, len(D)), scaled)
        Z, coefficients = self._Z.take(others, axis=1), self._coefficients.take(others, axis=1)
        moves = scaled.T @ Z
        moves *= is_counted
        values = moves * coefficients[-1]
        for coefficient in coefficients[-2::-1]:  # Horner's rule
            values += coefficient
            values *= moves
        values *= moves
        return (total + Z @ values.T).astype(float) * self._radius

    def error(self, D: Floats) -> Floats:
        """(B,): a bound on the length of what the polynomial leaves out."""
        scaled = D / self._radius
        length, pairs = row_norms(scaled.T), pair_products(scaled).T * multiplicities(len(D), 2)
        bound = length ** (self._degree - 3) * row_dots(pairs @ self._bound, pairs) * self._radius
        return np.where(length <= 1, bound, np.inf)
