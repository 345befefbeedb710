"""The slopes of leave-one-out folds near the fit on all rows: expanded, or from all the rows.

The expansion and its bound are those of ``shortcuts.moments``. The bound carries over because an
error in the slopes moves the minimum of a penalised quadratic no further than that of a plain one.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._glm.linalg import gram
from cvglm._glm.penalised.downdate import column_dots
from cvglm._glm.penalised.sums import weighted_scores
from cvglm._glm.shortcuts.monomials import multiplicities, pair_products
from cvglm._glm.shortcuts.taylor import expand

_FOLDS_PER_PASS = 128
_WORK_OF_A_LINK = 150  # in floating-point operations that a matrix product does in the same time


@dataclass(frozen=True)
class Neighbourhood:
    """The fit on all rows.

    Folds are given by the ``rows`` that they leave out, those rows' ``own`` columns of ``Z``, and
    their displacements ``D`` from here. The last two are (p, B), as are the slopes.
    """

    family: Family
    Z: Floats  # (p, n)
    y: Floats  # (n,) as are the next two
    weights: Floats
    eta: Floats

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        """Each row's weighted score and curvature."""
        score, curvature = self.family.derivatives(self.y, self.eta, observed=True)
        return self._weighted(score), self._weighted(np.maximum(curvature, 0))

    def _weighted(self, values: Floats) -> Floats:
        return np.where(self.weights > 0, values * self.weights, 0)

    @cached_property
    def hessian(self) -> Floats:
        return gram(self.Z.T, self.derivatives[1])

    @cached_property
    def _slopes(self) -> Floats:
        return self.Z @ self.derivatives[0]

    @cached_property
    def linear_range(self) -> Floats:
        return np.abs(self.family.linear_range(self.eta))

    def first_order(self, rows: Ints, own: Floats, D: Floats) -> Floats:
        """The slopes, without the penalty. This is exact for a linear model."""
        score, curvature = self.derivatives
        if not D.any():
            return self._slopes[:, None] - own * score[rows]
        slopes = own * (curvature[rows] * column_dots(own, D) - score[rows])
        slopes -= self.hessian @ D
        return np.add(slopes, self._slopes[:, None], out=slopes)

    @property
    def is_worth_expanding(self) -> bool:
        """Whether the second order costs a fold under half as much as a pass over the rows."""
        p, n = self.Z.shape
        return 2 * p**3 < n * (4 * p + _WORK_OF_A_LINK)

    @cached_property
    def _expansion(self) -> tuple[Floats, Floats, Floats]:
        """Each score's quadratic coefficient and remainder, and the (pairs, p) tensor."""
        p, n = self.Z.shape
        parts = [
            expand(partial(self.family.score, self.y[r]), self.eta[r], self.linear_range[r])
            for r in chunks(n)
        ]
        quadratic = self._weighted(np.concatenate([part.coefficients[2] for part in parts]))
        remainder = self._weighted(np.concatenate([part.remainder for part in parts]))
        tensor = sum(
            pair_products(self.Z[:, r]) @ (self.Z[:, r] * quadratic[r]).T
            for r in chunks(n, self._rows_at_once)
        )
        return quadratic, remainder, tensor * multiplicities(p, 2)[:, None]

    @property
    def _rows_at_once(self) -> int:
        return max(64, 2 * TILE // len(self.Z) ** 2)

    def second_order(self, rows: Ints, own: Floats, D: Floats) -> Floats:
        (quadratic, _, tensor), slopes = self._expansion, self.first_order(rows, own, D)
        slopes -= own * (quadratic[rows] * column_dots(own, D) ** 2)
        for part in chunks(len(rows), self._rows_at_once):
            slopes[:, part] += tensor.T @ pair_products(D[:, part])
        return slopes

    def remainder_matrix(self, squared_norms: Floats) -> Floats:
        """``M``: the remainder is no longer than ``d`` times ``d @ M @ d``, when whitened."""
        return gram(self.Z.T, self._expansion[1] * squared_norms)

    def exact(self, rows: Ints, own: Floats, D: Floats) -> Floats:
        slopes, used = np.zeros(D.shape[::-1]), np.flatnonzero(D.any(axis=1))
        moves = np.column_stack([D[used].T, np.ones(len(rows))])
        for part in chunks(len(self.y), TILE // 2 // min(len(rows), _FOLDS_PER_PASS)):
            y, weights = self.y[part], self.weights[part]
            Z, weighted = np.vstack([self.Z[used, part], self.eta[part]]), self.Z[:, part] * weights
            for block in chunks(len(rows), _FOLDS_PER_PASS):
                eta = moves[block] @ Z
                if self.family.is_bounded:
                    scores = weighted_scores(self.family, y, eta, np.sign(weights))
                else:
                    scores = self.family.score(y, eta)
                places = rows[block] - part.start
                folds = np.flatnonzero((places >= 0) & (places < len(y)))
                scores[folds, places[folds]] = 0
                slopes[block] += scores @ weighted.T
        return np.ascontiguousarray(slopes.T)
