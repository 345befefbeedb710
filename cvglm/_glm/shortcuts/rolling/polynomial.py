"""The scores of the rows that a block's windows share, as a polynomial in the displacement.

The constant and linear terms are the running sums. The higher ones are small, a hundredth of the
linear term or less, so their tensors are built in single precision, which is twice as quick and
leaves an error near 1e-9. The bound on the remainder is that of ``moments``, at a higher degree.
"""

import numpy as np

from cvglm._common.arrays import TILE, Floats, chunks
from cvglm._glm.linalg import gram, quadratic_forms, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.monomials import monomial_count, multiplicities, raise_degree
from cvglm._glm.shortcuts.taylor import RANGE, expand_scores

_LARGEST_TENSOR = 50_000  # elements; building a larger one costs more than it saves
_NEGLIGIBLE = 1e-20  # a coefficient this small would underflow in single precision, which is slow


def degree_for(p: int) -> int | None:
    """The highest degree that is affordable with ``p`` coefficients."""
    sizes = {degree: monomial_count(p, 2) * monomial_count(p, degree - 1) for degree in (4, 3, 2)}
    return next((degree for degree, size in sizes.items() if size <= _LARGEST_TENSOR), None)


class ScorePolynomial:
    """The terms of degree two and up in the sum of ``z * score(eta + z @ d)`` over some rows.

    The term of degree ``k`` is ``A @ d``, where the symmetric matrix ``A`` is a tensor times the
    monomials of degree ``k - 1`` in ``d``.
    """

    def __init__(self, anchor: Anchor, degree: int) -> None:
        p, norms = len(anchor.Z), row_norms(anchor.Z.T)
        expansion, has_weight = expand_scores(anchor, degree), anchor.weights > 0
        self._degree = degree
        self._radius = RANGE / anchor.sensitivity[has_weight].max()
        self._bound = gram(anchor.Z.T, expansion.remainder * norms**degree)
        # Rows and displacements are scaled to length one at most, to suit single precision.
        longest = norms[has_weight].max()
        self._Z = (anchor.Z * (has_weight / longest)).astype(np.float32)
        powers = np.arange(2, degree + 1)[:, None]
        scaled = expansion.coefficients[2:] * longest**2 * (longest * self._radius) ** (powers - 1)
        self._coefficients = np.where(np.abs(scaled) < _NEGLIGIBLE, 0, scaled).astype(np.float32)
        self._multiplicities = np.concatenate([multiplicities(p, k) for k in range(1, degree)])
        self._tensor = np.zeros((monomial_count(p, 2), len(self._multiplicities)))
        self._rows = slice(0, 0)
        self._pair_of = np.zeros((p, p), dtype=int)
        self._pair_of[np.tri(p, dtype=bool)] = np.arange(len(self._tensor))
        self._pair_of = np.maximum(self._pair_of, self._pair_of.T)

    def move_to(self, rows: slice) -> None:
        """Cover these rows, which neither start nor stop before the last ones did."""
        if rows.start >= self._rows.stop:
            self._tensor[:], self._rows = 0, slice(rows.start, rows.start)
        self._add(self._rows.stop, rows.stop, 1)
        self._add(self._rows.start, rows.start, -1)
        self._rows = rows
        self._ready = (self._tensor * self._multiplicities).astype(np.float32)

    def _add(self, start: int, stop: int, sign: int) -> None:
        for part in chunks(stop - start, max(256, 4 * TILE // self._tensor.shape[1])):
            rows = slice(start + part.start, start + part.stop)
            monomials = self._monomials(self._Z[:, rows], max(self._degree - 1, 2))
            pairs, column = monomials[1], 0
            for coefficient, own in zip(self._coefficients[:, rows], monomials, strict=False):
                self._tensor[:, column : column + len(own)] += (
                    pairs * (sign * coefficient)
                ) @ own.T
                column += len(own)

    @staticmethod
    def _monomials(Z: Floats, degree: int) -> list[Floats]:
        monomials = [Z]
        for own in range(2, degree + 1):
            monomials.append(raise_degree(Z, monomials[-1], own))
        return monomials

    def at(self, D: Floats) -> Floats:
        """(p, B)"""
        scaled = np.ascontiguousarray(D / self._radius, dtype=np.float32)
        matrices = self._ready @ np.concatenate(self._monomials(scaled, self._degree - 1))
        return np.einsum("ijb,jb->ib", matrices[self._pair_of], scaled) * np.float64(self._radius)

    def error(self, D: Floats) -> Floats:
        """(B,): a bound on the length of what the polynomial leaves out."""
        length = row_norms(D.T)
        bound = length ** (self._degree - 1) * quadratic_forms(D.T, self._bound)
        return np.where(length <= self._radius, bound, np.inf)
