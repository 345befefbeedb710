"""One penalised fit, and the smooth problem that it solves while its signs stay as they are."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._glm.basis import Basis, find_basis
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.single import Fit, Status


@dataclass(frozen=True, kw_only=True)
class PenalisedFit(Fit):
    """``beta`` is (p,), on the problem's own columns.

    The basis is those columns as they are. Only a free one can be aliased, or leave a prediction
    open, since the penalty determines the others.
    """

    is_free: Bools  # (p,)
    finite: "PenalisedFit | None" = None
    ridges: Floats  # (p,): as ``Problem.penalty``, for the squared part of the penalty

    @property
    def is_used(self) -> Bools:
        """(p,): the free columns that are not aliased, and the others that are not zero."""
        is_used = (self.beta != 0 if self.finite is None else self.finite.is_used) | self.is_free
        is_used[self.basis.aliased] = False
        return is_used

    def predictor(self, problem: Problem) -> Floats:
        if self.finite is not None:
            return super().predictor(problem)
        return problem.X @ self.beta + problem.offset

    def coefficients(self, problem: Problem) -> Floats:
        return self.beta if self.finite is None else super().coefficients(problem)

    def anchor(self, problem: Problem, eta: Floats) -> Anchor | None:
        """On the columns in use. Its gradient leaves out the absolute values, which are linear."""
        if self.status != Status.CONVERGED:
            return None
        used = np.flatnonzero(self.is_used)
        X, ridges = _no_wider_than_tall(problem.X[:, used], self.ridges[used])
        intercept = 0 if len(used) and used[0] == problem.intercept else None
        smooth = replace(problem, X=np.asfortranarray(X), penalty=ridges, intercept=intercept)
        basis = find_basis(smooth, problem.weights)
        fit = Fit(self.family, basis, np.zeros(len(basis.kept)), self.status)
        return anchor_at(smooth, fit, eta, None)

    def degrees_of_freedom(self, problem: Problem, eta: Floats) -> float:
        """The trace of the hat matrix. For the lasso it is the rank of the columns in use."""
        if (anchor := self.anchor(problem, eta)) is None:
            return float(self.is_used.sum())
        return float(anchor.curvature @ anchor.squared_norms)


def _no_wider_than_tall(X: Floats, ridges: Floats) -> tuple[Floats, Floats]:
    """The same ridge regression, with at most as many penalised columns as there are rows."""
    is_free = ridges == 0
    if np.count_nonzero(ridges) <= len(X):
        return X, ridges
    triangle = np.asarray(np.linalg.qr((X[:, ~is_free] / np.sqrt(ridges[~is_free])).T, mode="r"))
    return np.hstack([X[:, is_free], triangle.T]), np.append(ridges[is_free], np.ones(len(X)))


def on_all_columns(basis: Basis, is_free: Bools) -> Basis:
    """The basis of a ``PenalisedFit``, from that of a fit of the free columns alone."""
    p, free = len(is_free), np.flatnonzero(is_free)
    centre, scale, null = np.zeros(p), np.ones(p), np.zeros((p, basis.null.shape[1]))
    centre[free], scale[free], null[free] = basis.centre, basis.scale, basis.null
    kept = np.delete(np.arange(p), free[basis.aliased])
    unused = np.empty((p, 0))  # an identity basis needs no transform, which would be (p, p)
    return Basis(centre, unused, kept, null, scale, basis.condition, True, unused)
