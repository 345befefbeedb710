"""Each window's Hessian and gradient at the anchor, from running sums over the rows."""

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._glm.linalg import gram
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.constraints import Projection
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.monomials import monomial_count
from cvglm._glm.shortcuts.stacked import inverse_roots, solve_by_roots, triangle_row

_ROWS_FOR_A_PRODUCT = 32  # from this many rows between two ends, a matrix product is quicker


class RunningSums:
    """Sums over the rows before an end that only moves forward.

    A sum is a vector: the lower triangle of the Hessian row by row, and then the gradient.
    """

    def __init__(self, anchor: Anchor) -> None:
        p = len(anchor.Z)
        self._anchor, self._end = anchor, 0
        self._total = np.zeros(monomial_count(p, 2) + p)

    def before(self, ends: Ints) -> Floats:
        """(terms, len(ends)), or a single column if the ends are all the same."""
        self._advance(int(ends[0]))
        if ends[-1] == ends[0]:
            return self._total[:, None]
        sums = np.empty((len(self._total), len(ends)))
        if ends[-1] - ends[0] >= _ROWS_FOR_A_PRODUCT * (len(ends) - 1):
            for place, end in enumerate(ends):
                self._advance(int(end))
                sums[:, place] = self._total
            return sums
        sums[:, ends == self._end] = self._total[:, None]
        first = self._end
        for part in chunks(ends[-1] - first, max(256, 2 * TILE // len(self._total))):
            running = self._terms(slice(first + part.start, first + part.stop))
            running[:, 0] += self._total
            running.cumsum(axis=1, out=running)
            own = slice(*ends.searchsorted((first + part.start, first + part.stop), side="right"))
            running.take(ends[own] - self._end - 1, axis=1, out=sums[:, own], mode="clip")
            self._total, self._end = running[:, -1].copy(), first + part.stop
        return sums

    def _advance(self, end: int) -> None:
        anchor, rows = self._anchor, slice(self._end, end)
        if end > self._end:
            Z = anchor.Z[:, rows]
            triangle = gram(Z.T, anchor.curvature[rows])[np.tri(len(Z), dtype=bool)]
            self._total = self._total + np.append(triangle, Z @ anchor.score[rows])
            self._end = end

    def _terms(self, rows: slice) -> Floats:
        """(terms, rows): what each of these rows adds."""
        anchor = self._anchor
        Z = anchor.Z[:, rows]
        weighted, terms = Z * anchor.curvature[rows], np.empty((len(self._total), Z.shape[1]))
        for a in range(len(Z)):
            np.multiply(Z[: a + 1], weighted[a], out=terms[triangle_row(a)])
        np.multiply(Z, anchor.score[rows], out=terms[-len(Z) :])
        return terms


class WindowHessians:
    """The Hessians of a block of windows, factorised together."""

    def __init__(
        self, anchor: Anchor, to_starts: Floats, to_stops: Floats, sensitivity: Floats
    ) -> None:
        p = len(anchor.Z)
        self.sensitivity = sensitivity
        self._projection: Projection | None = None
        sums = np.subtract(to_stops, to_starts, out=np.empty((len(to_stops), len(sensitivity))))
        if anchor.penalty.any():
            sums[:-p] += anchor.penalty[np.tri(p, dtype=bool), None]
            sums[-p:] -= anchor.penalty_gradient[:, None]
        self._inverse_root = inverse_roots(sums[:-p], p)
        diagonal = np.arange(1, p + 1).cumsum() - 1
        # Two lower bounds on the least eigenvalue: the second is tight near a multiple of I.
        by_trace = 1 / np.einsum("ijb,ijb->b", self._inverse_root, self._inverse_root)
        level, squares = sums[diagonal].mean(axis=0), np.einsum("tb,tb->b", sums[:-p], sums[:-p])
        squares = 2 * squares - np.einsum("tb,tb->b", sums[diagonal], sums[diagonal])
        least = np.maximum(by_trace, level - np.sqrt(np.abs(squares - p * level**2)))
        # A window is a difference of running sums, so its rounding goes by their size.
        self.is_safe: Bools = least > LEAST_EIGENVALUE * to_stops[diagonal].max(axis=0)
        self.amplification: Floats = 1 / least
        self.first_step = self.solve(sums[-p:], slice(None))

    def constrain(self, normals: Floats, targets: Floats) -> None:
        """From now on each window keeps to its own constraints, as ``Constraints.of`` has them."""
        self._projection = Projection(normals, self._free_step)
        self.first_step = self._projection.onto(targets, self.first_step, self._free_step)

    def solve(self, gradient: Floats, which: Ints | slice) -> Floats:
        step = self._free_step(gradient, which)
        if self._projection is None:
            return step
        return self._projection.onto(0.0, step, self._free_step, which)

    def _free_step(self, gradient: Floats, which: Ints | slice) -> Floats:
        return solve_by_roots(self._inverse_root[:, :, which], gradient)
