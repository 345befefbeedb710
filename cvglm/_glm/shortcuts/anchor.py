"""The fit on all rows, in the coordinates where its Hessian is the identity.

Every fast path finds a fold's fit as a displacement ``d`` from this one: row ``j`` then has the
predictor ``eta[j] + Z[:, j] @ d``. Rows and folds run along the last axis from here on.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._glm.descent import Objective
from cvglm._glm.linalg import cholesky_root, condition, gram, row_norms
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status
from cvglm._splits.partition import Partition

_ROWS_FOR_ONE_MAXIMUM = 100
_WHITENED_IN_ONE_PASS = 300.0  # condition; the error is its square times the rounding


@dataclass(frozen=True)
class Anchor:
    family: Family
    Z: Floats  # (p, n)
    eta: Floats
    y: Floats
    weights: Floats  # zero for separated rows, which have no say in the finite part
    score: Floats
    curvature: Floats
    penalty: Floats  # (p, p)
    pull: Floats  # (p,) the penalty's gradient
    beta: Floats  # (p,) in the fit's basis
    whitening: Floats  # (p, p) from a displacement to a change in beta
    cell_count: int  # the first coordinates, of which a row has at most one
    escape_class: Ints | None  # separated rows that leave together share one; -1 for the rest

    @cached_property
    def gradient(self) -> Floats:
        """What rounding left of the full fit's gradient."""
        return self.Z @ self.score - self.pull

    @cached_property
    def is_convex(self) -> bool:
        return bool(self.curvature.min() >= -1e-10 * self.curvature.max())

    @cached_property
    def linear_range(self) -> Floats:
        return np.abs(self.family.linear_range(self.eta))

    @cached_property
    def reach(self) -> Floats:
        """The most that a displacement of length one moves each predictor, in units."""
        return row_norms(self.Z.T) / self.linear_range

    @cached_property
    def typical_reach(self) -> float:
        return float(np.median(self.reach[:: max(1, len(self.y) // 1000)]))

    @cached_property
    def noise(self) -> float:
        """A residual's usual size in units, up to 1. Tolerances shrink with it."""
        size = np.abs(self.score).sum() / np.nansum(np.abs(self.curvature) * self.linear_range)
        return float(np.clip(np.nan_to_num(size, nan=1.0), 1e-4, 1.0))

    @cached_property
    def cell_of_row(self) -> Ints:
        """The cell coordinate that each row has, or ``cell_count`` if it has none."""
        cells = np.full(len(self.y), self.cell_count)
        for cell in range(self.cell_count):
            cells[self.Z[cell] != 0] = cell
        return cells

    def keeps_separation(self, partition: Partition) -> Bools:
        """The folds whose training rows still send every separated row to its limit."""
        keeps = np.ones(partition.count, dtype=bool)
        if self.escape_class is not None:
            first, last = partition.fold_ranges(self.escape_class, self.escape_class >= 0)
            keeps[first[first == last]] = False
        return keeps


def anchor_at(problem: Problem, fit: Fit, leading: Ints | None) -> Anchor | None:
    """The anchor at a full fit, or ``None`` where no fold can be solved from it.

    The problem's matrix is overwritten, to save its memory.
    """
    finite = fit.finite or fit
    if finite.status != Status.CONVERGED:
        return None
    basis, family = finite.basis, fit.family
    eta, weights, escape_class = fit.predictor(problem), problem.weights, None
    if fit.finite is not None:
        directions = fit.directions(problem.X)
        escape_class = _escape_classes(basis.escapes(problem.X), directions, weights)
        weights = np.where(directions, 0.0, weights)
    columns = basis.apply(problem.X, overwrite=True)
    penalty = basis.penalty(problem)
    objective = Objective(columns, problem.y, weights, problem.offset, penalty, family)
    score, curvature = objective.derivatives(eta, observed=True)
    if not weights.all():
        score[weights == 0] = curvature[weights == 0] = 0

    # With the disjoint columns first, a triangular whitening leaves them disjoint.
    is_cell = (
        np.zeros(len(basis.kept), dtype=bool) if leading is None else np.isin(basis.kept, leading)
    )
    order = np.argsort(~is_cell, kind="stable")
    whitening = np.eye(len(order))
    Z = columns.T
    for attempt in range(3):
        hessian = fit.hessian
        if hessian is None or attempt:
            hessian = gram(columns, curvature) + whitening.T @ penalty @ whitening
        root = cholesky_root(hessian[order][:, order])
        if root is None:
            return None
        inverse = np.linalg.inv(root)
        change = inverse[np.argsort(order)]
        for rows in chunks(len(eta)):
            Z[:, rows] = change.T @ columns[rows].T
        whitening, order = whitening @ change, np.arange(len(order))
        if condition(root, inverse) < _WHITENED_IN_ONE_PASS:
            break
    if escape_class is not None:
        Z[:, directions != 0] = 0
    anchor = Anchor(
        family=family,
        Z=Z,
        eta=eta,
        y=problem.y,
        weights=weights,
        score=score,
        curvature=curvature,
        penalty=whitening.T @ penalty @ whitening,
        pull=whitening.T @ penalty @ finite.beta,
        beta=finite.beta,
        whitening=whitening,
        cell_count=int(is_cell.sum()),
        escape_class=escape_class,
    )
    # On few rows, a fold may well have another maximum than the one next to this fit.
    return anchor if len(eta) >= _ROWS_FOR_ONE_MAXIMUM or anchor.is_convex else None


def _escape_classes(escapes: Floats, directions: Floats, weights: Floats) -> Ints:
    leaving = (directions != 0) & (weights > 0)
    headings = escapes[leaving] / (np.abs(escapes[leaving]).max(axis=0) + 1e-300)
    headings /= row_norms(headings)[:, None]
    classes = np.full(len(directions), -1)
    classes[leaving] = np.unique(headings.round(7) + 0.0, axis=0, return_inverse=True)[1].ravel()
    return classes
