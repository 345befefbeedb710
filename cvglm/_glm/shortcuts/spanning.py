"""Solves splits that each have their own columns, in one wider design that spans them all."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import column_norms, gram
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.constraints import Constraints, Term
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.rolling.plan import FEWEST_EXPANDED
from cvglm._glm.shortcuts.rolling.polynomial import degree_for
from cvglm._glm.shortcuts.rolling.stretch import local_anchor, solve_stretch
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE
from cvglm._glm.shortcuts.theta import across_alphas
from cvglm._glm.single import Fit, Status
from cvglm._glm.training import TrainingSet
from cvglm._splits.splits import Splits
from cvglm._splits.windows import Windows

# The wider design is worse conditioned than a split's own. Beyond this its rounding could show.
_WORST_CONDITION = 1e7


class Miss(NamedTuple):
    """The most by which a design column differs from each split's own."""

    column: int
    sizes: Floats  # (count,)


class NarrowFit(NamedTuple):
    """An ordinary design's fit, at all rows."""

    fit: Fit
    eta: Floats
    directions: Floats  # in which it separates each row, or zero
    fitted: Bools  # the rows that it was fitted to


@dataclass(frozen=True)
class SpanningDesign:
    problem: Problem
    fit: Fit  # not a maximum, but a point near every split's
    leading: Ints | None
    constraints: list[list[Term]]  # that hold each split to its own columns
    misses: list[Miss]

    @classmethod
    def near(
        cls,
        narrow: NarrowFit,
        problem: Problem,
        leading: Ints | None,
        constraints: list[list[Term]],
        misses: list[Miss],
    ) -> "SpanningDesign | None":
        """None if the rows do not determine the constrained columns well enough."""
        if (fit := _nearest_fit(narrow, problem, leading)) is None:
            return None
        basis = fit.innermost.basis
        tied = [term.column for terms in constraints for term in terms]
        if basis.null[tied].any() or basis.condition > _WORST_CONDITION:
            return None
        return cls(problem, fit, leading, constraints, misses)

    def solve(self, splits: Splits, which: Ints, workers: Workers) -> SplitFits | None:
        """For a partition. It may overwrite the matrix."""
        if (anchor := self._anchor(which[0], None)) is None:
            return None
        solve = partial(solve_splits, splits=splits, which=which, workers=workers)
        if not self.problem.family.estimates_theta:
            return self._without_misses(solve(anchor), splits, anchor)[0]
        anchor_for = partial(self._anchor, which[0])
        fits = across_alphas(self.fit, anchor_for, solve, splits, which, workers)
        return fits and self._without_misses(fits, splits, anchor)[0]

    def solve_stretch(self, windows: Windows, fitted: Bools) -> tuple[SplitFits, Floats] | None:
        """For rolling windows near the ``fitted`` rows. The answer is as ``_without_misses``."""
        if (found := local_anchor(self.problem, self.fit, fitted, windows)) is None:
            return None
        anchor, is_served = self._constrained(found[0], windows.count // 2), found[1]
        has_polynomial = windows.count >= FEWEST_EXPANDED and not anchor.family.is_linear
        degree = degree_for(len(anchor.Z)) if has_polynomial else None
        fits, _ = solve_stretch(anchor, windows, is_served, degree)
        return self._without_misses(fits, windows, anchor)

    def _anchor(self, typical: int, alpha: float | None) -> Anchor | None:
        problem, fit = self.problem, self.fit
        eta = fit.predictor(problem)
        if problem.family.estimates_theta:
            problem = replace(problem, X=problem.X.copy(order="F"))
            fit = fit if alpha is None else replace(fit, family=fit.family.with_alpha(alpha))
        anchor = anchor_at(problem, fit, eta, self.leading)
        return anchor and self._constrained(anchor, typical)

    def _constrained(self, anchor: Anchor, typical: int) -> Anchor:
        if not self.constraints:  # the splits' columns happen to be the same
            return anchor
        constraints = Constraints.on(self.constraints, self._coefficients(anchor), typical)
        return replace(anchor, constraints=constraints)

    def _coefficients(self, anchor: Anchor) -> Floats:
        """As ``Constraints.on`` takes them."""
        return self.fit.innermost.basis.transform @ np.column_stack([anchor.whitening, anchor.beta])

    def _without_misses(
        self, fits: SplitFits, splits: Splits, anchor: Anchor
    ) -> tuple[SplitFits, Floats]:
        """Gives up the splits whose columns are too far off, and says by what multiple each is."""
        error, lengths = np.zeros(len(fits.which)), column_norms(fits.D)
        coefficients = self._coefficients(anchor)
        for column, sizes in self.misses:
            slopes, at_anchor = coefficients[column, :-1], coefficients[column, -1]
            error += sizes[fits.which] * (abs(at_anchor) + np.linalg.norm(slopes) * lengths)
        # A linear model has no finite linear range, so the size of a residual is its only scale.
        residual = np.abs(anchor.score).sum() / np.abs(anchor.curvature).sum()
        scales = np.fmin(anchor.linear_range, np.maximum(np.abs(anchor.eta), 1)).clip(max=residual)
        least = np.full(splits.count, np.inf)
        np.minimum.at(least, splits.split_of_entry, splits.at_entries(scales))
        excess = error / (BOUND_TOLERANCE * least[fits.which])
        solved = fits.solved & (excess <= 1)
        return replace(fits, solved=solved, displacements=np.where(solved, fits.D, 0)), excess


def _nearest_fit(narrow: NarrowFit, problem: Problem, leading: Ints | None) -> Fit | None:
    """The narrow fit's predictors, by least squares on the wider design.

    That design's own maximum would be much further from the splits' fits.
    """
    family = narrow.fit.family
    is_finite = narrow.fitted & (narrow.directions == 0) & (problem.weights > 0)
    problem = replace(problem, family=family)  # with theta fixed
    rows, eta = TrainingSet.select(problem, is_finite, leading), narrow.eta[is_finite]
    working_weights = rows.objective.derivatives(eta, observed=False)[1]
    regression = replace(rows.objective, y=eta, weights=working_weights)
    beta = regression.least_squares(gram(regression.Z, working_weights))
    if not np.isfinite(rows.objective.at(beta).value):
        return None
    fit = Fit(family, rows.basis, beta, Status.CONVERGED, has_rival=narrow.fit.has_rival)
    if not narrow.directions.any():
        return fit
    separated = fit_model(problem, narrow.fitted, leading)
    if separated.finite is None or separated.finite.finite is not None:
        return None
    is_alike = np.array_equal(separated.directions(problem.X), narrow.directions)
    return replace(separated, finite=fit, has_rival=fit.has_rival) if is_alike else None
