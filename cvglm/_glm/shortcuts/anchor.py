"""One fit, in the coordinates where its Hessian is the identity.

Every shortcut finds a split's fit as a *displacement* ``d`` from this one: row ``j`` then has the
predictor ``eta[j] + Z[:, j] @ d``. The squared length of ``Z[:, j]``, times the row's curvature, is
its leverage.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.threads import fill_rows
from cvglm._families import Family
from cvglm._glm.descent import Objective
from cvglm._glm.linalg import cholesky_root, column_sums, condition, gram, row_dots
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.constraints import Constraints
from cvglm._glm.shortcuts.rescaled import SplitPenalties
from cvglm._glm.shortcuts.separated import SeparatedRows
from cvglm._glm.single import Fit, Status
from cvglm._glm.tolerances import ROWS_FOR_ONE_MAXIMUM
from cvglm._splits.splits import Splits

# Whitening is off by the squared condition times the rounding. Above this it is done again.
_WHITENED_IN_ONE_PASS = 300.0
# A linear fit is the anchor plus a correction. If a split's mean absolute response is this much
# smaller than the anchor's largest, the two cancel, and too few digits are left.
_LEAST_RELATIVE_RESPONSE = 1e-6


@dataclass(frozen=True)
class Anchor:
    family: Family
    Z: Floats  # (p, n) the whitened design
    squared_norms: Floats  # (n,) of the columns of Z
    eta: Floats  # (n,) as are the next five
    y: Floats
    offset: Floats
    weights: Floats  # zero for separated rows, which have no say in the finite coefficients
    score: Floats  # weighted: minus the derivative of half the deviance in eta
    curvature: Floats  # weighted: the second derivative
    penalty: Floats  # (p, p)
    penalty_gradient: Floats  # (p,)
    beta: Floats  # (p,) in the fit's basis
    whitening: Floats  # (p, p) from a displacement to a change in beta
    cell_count: int  # the first coordinates, of which a row has at most one: a factor's levels
    separated: SeparatedRows | None
    constraints: Constraints | None = None  # if each split fits only a subspace of the columns
    penalties: SplitPenalties | None = None  # if each split has a slightly different one

    @cached_property
    def gradient(self) -> Floats:
        """(p,): the gradient on all rows, which for the fit on all rows is only rounding."""
        return column_sums(self.Z.T, self.score) - self.penalty_gradient

    @cached_property
    def is_convex(self) -> bool:
        """Everywhere, and not just here: a split may have another maximum further off."""
        return self.family.is_convex_for(self.y)

    @cached_property
    def linear_range(self) -> Floats:
        return np.abs(self.family.linear_range(self.eta))

    @cached_property
    def sensitivity(self) -> Floats:
        """(n,): how many linear ranges a displacement of length one can move each predictor."""
        return np.sqrt(self.squared_norms) / self.linear_range

    @cached_property
    def typical_sensitivity(self) -> float:
        return float(np.median(self.sensitivity[:: max(1, len(self.y) // 1000)]))

    @cached_property
    def residual_size(self) -> float:
        """A working residual's usual size in linear ranges, up to 1.

        Tolerances shrink with it, or a model that fits closely would lose the digits of its error.
        """
        size = np.abs(self.score).sum() / np.nansum(np.abs(self.curvature) * self.linear_range)
        return float(np.clip(np.nan_to_num(size, nan=1.0), 1e-4, 1.0))

    @cached_property
    def cell_of_row(self) -> Ints:
        """The cell coordinate that each row has, or ``cell_count`` if it has none."""
        cells = np.full(len(self.y), self.cell_count)
        for cell in range(self.cell_count):
            cells[self.Z[cell] != 0] = cell
        return cells

    def penalty_gradient_at(self, D: Floats) -> Floats:
        """(p, B): at each of these displacements."""
        return self.penalty_gradient[:, None] + self.penalty @ D

    def is_guide_for(self, splits: Splits) -> Bools:
        """(count,): whether going on from this fit gives what a cold start would."""
        guides = np.ones(splits.count, dtype=bool)
        if self.separated is not None:  # each must still be sent to its limit
            guides &= self.separated.are_settled_by(splits)
        if not self.is_convex:
            rows = splits.n if splits.is_partition else splits.training_sizes
            guides &= rows >= ROWS_FOR_ONE_MAXIMUM
        if self.family.is_linear:
            guides &= self._keeps_digits(splits)
        return guides

    def _keeps_digits(self, splits: Splits) -> Bools | bool:
        sizes = self.y - self.offset
        np.abs(sizes, out=sizes)[self.weights == 0] = 0
        least = _LEAST_RELATIVE_RESPONSE * sizes.max()
        if splits.is_leave_one_out and np.count_nonzero(sizes > 4 * least) > len(sizes) // 4 + 1:
            return True  # no single row matters, which spares the sums
        return splits.training_sums(sizes) >= least * splits.training_sizes


def anchor_at(
    problem: Problem, fit: Fit, eta: Floats, leading: Ints | None, fitted: Bools | None = None
) -> Anchor | None:
    """The anchor at a fit whose predictors are ``eta``, or None if it is no ordinary maximum.

    ``fitted`` is the rows that it was fitted to, if not all. ``leading`` columns share no row. The
    problem's matrix is overwritten, to save its memory.
    """
    finite = fit.finite or fit
    if finite.status != Status.CONVERGED:
        return None
    basis, weights, separated = finite.basis, problem.weights, None
    if fit.finite is not None:
        directions = fit.directions(problem.X)
        separated = SeparatedRows.of(basis.escapes(problem.X), directions, weights)
        weights = np.where(directions, 0.0, weights)
    columns, penalty = basis.apply(problem.X, overwrite=True), basis.penalty(problem)
    objective = Objective(columns, problem.y, weights, problem.offset, penalty, fit.family)
    score, curvature = objective.derivatives(eta, observed=True)
    if not weights.all():  # such a row's mean need not even be valid
        score[weights == 0] = curvature[weights == 0] = 0
    is_cell = np.zeros(len(basis.kept), bool) if leading is None else np.isin(basis.kept, leading)
    working_weights = curvature if fitted is None else np.where(fitted, curvature, 0.0)
    whitened = _whiten(columns, working_weights, penalty, fit.hessian, is_cell)
    if whitened is None:
        return None
    whitening, squared_norms = whitened
    if separated is not None:
        # No displacement brings a row back from its limit.
        columns[directions != 0] = squared_norms[directions != 0] = 0
    return Anchor(
        family=fit.family,
        Z=columns.T,
        squared_norms=squared_norms,
        eta=eta,
        y=problem.y,
        offset=problem.offset,
        weights=weights,
        score=score,
        curvature=curvature,
        penalty=whitening.T @ penalty @ whitening,
        penalty_gradient=whitening.T @ penalty @ finite.beta,
        beta=finite.beta,
        whitening=whitening,
        cell_count=int(is_cell.sum()),
        separated=separated,
    )


def _whiten(
    columns: Floats, curvature: Floats, penalty: Floats, hessian: Floats | None, is_cell: Bools
) -> tuple[Floats, Floats] | None:
    """Multiply ``columns`` in place by the inverse root of the Hessian.

    Returns that inverse, and the rows' squared lengths, which cost little while they are in cache.
    """
    squared_norms = np.empty(len(columns))

    def multiply(change: Floats, rows: slice) -> None:
        columns.T[:, rows] = part = change.T @ columns[rows].T
        squared_norms[rows] = row_dots(part.T, part.T)

    # With the cells' columns first, a triangular root leaves them disjoint.
    order, whitening = np.argsort(~is_cell, kind="stable"), np.eye(len(is_cell))
    for _ in range(3):
        if hessian is None:
            hessian = gram(columns, curvature) + whitening.T @ penalty @ whitening
        root = cholesky_root(hessian[order][:, order])
        if root is None:
            return None
        inverse = np.linalg.inv(root)
        change = inverse[np.argsort(order)]
        fill_rows(partial(multiply, change), len(columns))
        whitening, order, hessian = whitening @ change, np.arange(len(order)), None
        if condition(root, inverse) < _WHITENED_IN_ONE_PASS:
            break
    return whitening, squared_norms
