"""Ridge with more columns than rows, where every leverage may be too near one for a downdate.

The penalised coefficients always lie in the span of the rows. So the columns are rotated to that
span, which leaves the penalty as it is, and a problem with no more columns than rows. Reference:
Hastie and Tibshirani (2004), "Efficient quadratic regularization for expression arrays",
Biostatistics 5.
"""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Stage, Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.single import Fit, Status
from cvglm._splits.splits import Splits

_WORST_CONDITION = 1e6  # of the closed form, which then keeps nine digits


def is_wide(problem: Problem, fit: Fit) -> bool:
    """Whether it has more columns than rows, with one penalty on all but the intercept."""
    n, p = problem.X.shape
    if p <= n or len(fit.basis.kept) < p or not isinstance(problem.X, np.ndarray):
        return False
    penalties = problem.penalty[np.arange(p) != problem.intercept]
    return bool(penalties[0] > 0 and np.all(penalties == penalties[0]))


@dataclass(frozen=True)
class WideRidge:
    """Solves the splits that the anchor could not."""

    problem: Problem  # with a copy of the matrix, since the anchor overwrites it
    fit: Fit

    def completed(
        self, anchor: Anchor, fits: SplitFits, splits: Splits, workers: Workers
    ) -> SplitFits:
        is_left = ~fits.solved & anchor.is_guide_for(splits)[fits.which]
        if splits.has_repeated_rows or not is_left.any():
            return fits
        D, solved, which = fits.D.copy(), fits.solved.copy(), fits.which[is_left]
        if self.problem.family.is_linear:
            found = self._by_residuals(anchor, splits, which)
        else:
            found = self._by_refits(anchor, splits, which, workers)
        solved[is_left] = ~np.isnan(found).any(axis=0)
        D[:, is_left] = np.where(solved[is_left], found, 0)
        return SplitFits(
            fits.family, fits.Z, fits.eta, fits.which, solved, D, whitening=fits.whitening
        )

    def _by_residuals(self, anchor: Anchor, splits: Splits, which: Ints) -> Floats:
        """(p, B), or NaN. The usual closed form, with ``I - H`` as a product and no subtraction."""
        problem, D = self.problem, np.full((len(anchor.Z), len(which)), np.nan)
        roots, is_penalised = np.sqrt(problem.weights), problem.penalty > 0
        # The residuals are orthogonal to the intercept, and these columns span the rest.
        free = np.linalg.qr(roots[:, None] * problem.X[:, ~is_penalised], mode="complete")[0]
        free = free[:, np.count_nonzero(~is_penalised) :]
        scaled = problem.X[:, is_penalised] / np.sqrt(problem.penalty[is_penalised])
        triangle = np.linalg.qr(np.vstack([(scaled.T * roots) @ free, free]), mode="r")
        inverse = np.linalg.inv(triangle)
        if not np.linalg.cond(triangle) < _WORST_CONDITION:
            return D
        factor = free @ inverse  # times its own transpose, this is I - H
        target, largest = (roots * (problem.y - problem.offset)) @ factor, np.abs(factor).max()
        for own, split in zip(D.T, which, strict=True):
            rows = np.flatnonzero(~splits.training_mask(split) & (roots > 0))
            errors, _, _, sizes = np.linalg.lstsq(factor[rows].T, target, rcond=None)
            if len(sizes) == len(rows) and np.all(sizes * _WORST_CONDITION > largest):
                own[:] = -anchor.Z[:, rows] @ (roots[rows] * errors)
        return D

    def _by_refits(self, anchor: Anchor, splits: Splits, which: Ints, workers: Workers) -> Floats:
        """(p, B), or NaN: each split is fitted on the rotated columns."""
        problem, basis = self.problem, self.fit.basis
        is_penalised = problem.penalty > 0
        span = np.linalg.qr(problem.X[:, is_penalised].T)[0]
        free = np.count_nonzero(~is_penalised)
        rotation = np.zeros((len(is_penalised), free + span.shape[1]))
        rotation[~is_penalised, :free], rotation[is_penalised, free:] = 1, span
        narrow = replace(
            problem,
            X=(rotation.T @ problem.X.T).T,
            penalty=problem.penalty.max() * (np.arange(rotation.shape[1]) >= free),
            intercept=0 if free else None,
        )
        shared = (narrow, splits, fit_model(narrow, np.ones(splits.n, dtype=bool)))
        found = np.array(list(workers.map(_coefficients, shared, list(which), Stage.SINGLE_FITS)))
        changes = rotation @ found.T - self.fit.coefficients(problem)[:, None]
        per_displacement = basis.coefficients(basis.transform @ anchor.whitening, problem.intercept)
        return np.asarray(np.linalg.solve(per_displacement, changes))


def _coefficients(shared: tuple[Problem, Splits, Fit], split: int) -> Floats:
    problem, splits, start = shared
    training = splits.training_mask(split)
    if problem.weights[training].any():
        fit = fit_model(problem, training, start=start)
        if fit.status == Status.CONVERGED:
            return fit.coefficients(problem)
    return np.full(problem.X.shape[1], np.nan)
