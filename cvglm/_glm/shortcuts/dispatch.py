"""The way in to the shortcuts that start from the fit on all rows, whatever the family."""

from dataclasses import replace

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.theta import solve_splits_with_theta
from cvglm._glm.shortcuts.wide import WideRidge, is_wide
from cvglm._glm.single import Fit
from cvglm._splits.splits import Splits


class FullFitSolver:
    """Solves any splits of a problem from its fit on all rows. It may overwrite the matrix."""

    def __init__(self, problem: Problem, fit: Fit, eta: Floats, leading: Ints | None) -> None:
        self._with_theta = (problem, fit, leading) if problem.family.estimates_theta else None
        self._wide = None
        if not self._with_theta and is_wide(problem, fit):
            self._wide = WideRidge(replace(problem, X=problem.X.copy()), fit)
        self.anchor = None if self._with_theta else anchor_at(problem, fit, eta, leading)

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool = False
    ) -> SplitFits | None:
        """The fits of the splits ``which``, in increasing order, or None if none can be solved."""
        if self._with_theta is not None and not is_precise:
            return solve_splits_with_theta(*self._with_theta, splits, which, workers)
        if self.anchor is None:
            return None
        fits = solve_splits(self.anchor, splits, which, workers, is_precise=is_precise)
        if self._wide is None or is_precise:
            return fits
        return self._wide.completed(self.anchor, fits, splits, workers)
