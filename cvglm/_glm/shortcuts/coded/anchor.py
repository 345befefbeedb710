"""A coded fit on all rows, with the change of coordinates that makes its Hessian the identity."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.coded import CodedMatrix
from cvglm._families import Family
from cvglm._glm.arrow import Arrow
from cvglm._glm.descent import Objective
from cvglm._glm.linalg import cholesky_root, gram, row_dots, row_norms
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status

# Whitening is off by the squared condition times the rounding, so beyond this it is no guide.
_WORST_CONDITION = 1e5


@dataclass(frozen=True)
class Whitening:
    """The inverse Hessian is ``diag(of_levels**2) + common @ common.T``, with zeros to fill."""

    of_levels: Floats  # (L,): from a level's own coordinate to a change in its coefficient
    common: Floats  # (p, r): from the common coordinates to a change in all the coefficients

    @classmethod
    def of(cls, hessian: Arrow) -> "Whitening | None":
        elimination = hessian.eliminated()
        if not np.all(hessian.levels > 0) or (root := cholesky_root(elimination.schur)) is None:
            return None
        inverse = np.linalg.inv(root)
        if np.any(np.sqrt(hessian.corner.diagonal()) * row_norms(inverse) > _WORST_CONDITION):
            return None
        return cls(hessian.levels**-0.5, np.vstack([-elimination.means @ inverse, inverse]))

    def parts(self) -> tuple[Any, Floats]:
        """The same two, as matrices with ``p`` rows. The first is sparse."""
        from scipy.sparse import dia_array

        shape = (len(self.common), len(self.of_levels))
        return dia_array((self.of_levels[None], [0]), shape).tocsr(), self.common


@dataclass(frozen=True)
class CodedAnchor:
    """As ``Anchor``, but the design stays coded, and is whitened a few rows at a time."""

    family: Family
    X: CodedMatrix  # on the fit's basis; zero in rows that are at a limit, and so cannot move
    whitening: Whitening
    eta: Floats  # (n,) as are the next five
    y: Floats
    offset: Floats
    weights: Floats  # zero for separated rows
    score: Floats  # weighted, as is the next
    curvature: Floats
    penalty: Arrow
    beta: Floats  # (p,)

    @classmethod
    def at(cls, problem: Problem, fit: Fit, eta: Floats) -> "CodedAnchor | None":
        """None if the fit, whose predictors are ``eta``, is no ordinary maximum."""
        finite = fit.innermost
        if finite.status != Status.CONVERGED:
            return None
        X, weights = finite.basis.apply(problem.X), problem.weights
        if fit.finite is not None:
            is_finite = fit.directions(problem.X) == 0
            X, weights = _only_at(X, is_finite), weights * is_finite
        penalty = finite.basis.penalty(problem)
        objective = Objective(X, problem.y, weights, problem.offset, penalty, fit.family)
        score, curvature = objective.derivatives(eta, observed=True)
        score[weights == 0] = curvature[weights == 0] = 0  # such a row's mean need not be valid
        if (whitening := Whitening.of(gram(X, curvature) + penalty)) is None:
            return None
        rows = (eta, problem.y, problem.offset, weights, score, curvature)
        return cls(fit.family, X, whitening, *rows, penalty, finite.beta)

    @property
    def level_of_row(self) -> Ints:
        """(n,): ``L`` for a row that has none, as in a reference level."""
        return self.X.blocks[0].codes

    @cached_property
    def own(self) -> Floats:
        """(n,): each row's coordinate for its own level."""
        levels = self.X.blocks[0]
        return levels.scaled(levels.spread(self.whitening.of_levels))

    def common(self, rows: Ints | slice) -> Floats:
        """(rows, r): their common coordinates."""
        return self.X[rows] @ self.whitening.common

    @cached_property
    def common_squares(self) -> Floats:
        """(n,): the squared lengths of those."""
        p, r = self.whitening.common.shape
        parts = (self.common(rows) for rows in chunks(len(self.y), max(p, 4 * TILE // (r + 1))))
        return np.concatenate([row_dots(part, part) for part in parts])

    @cached_property
    def squared_norms(self) -> Floats:
        """(n,): times the curvature, the leverage."""
        return self.common_squares + self.own**2


def _only_at(X: CodedMatrix, rows: Bools) -> CodedMatrix:
    """With zeros in the other rows."""
    blocks = (replace(own, codes=np.where(rows, own.codes, own.width)) for own in X.blocks)
    return CodedMatrix(tuple(blocks), X.dense * rows[:, None], X.dense_columns)
