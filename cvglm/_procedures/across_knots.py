"""The shortcut for splines whose knots move from split to split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Workers
from cvglm._formula import Coding, Expression
from cvglm._formula.functions.moving_knots import SplineColumns
from cvglm._formula.functions.training import KnotRule
from cvglm._glm.basis import disjoint_columns
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import gram, row_norms
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.constraints import Constraints
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE
from cvglm._glm.single import Fit, Status
from cvglm._glm.training import TrainingSet
from cvglm._procedures.copies import copies_of
from cvglm._procedures.knots import Miss, Spline, constraints_of, knot_rules, split_knots, widened
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.procedure import Batch, Fitted, Shortcut
from cvglm._splits.splits import Splits

_FEW_SPLITS = 20  # these are quicker to fit one by one, and their knots move far
# Truncated powers are worse conditioned than B-splines. Beyond this their rounding could show.
_WORST_CONDITION = 1e7
# A design's fit and anchor cost as much as this many of its cross-products.
_PASSES_PER_DESIGN = 4
_MOST_PRODUCTS = 2e6  # for one split's constraints; this also bounds their memory


def across_knots(
    whole: Fitted, splits: Splits, relearned: set[Expression], otherwise: Shortcut
) -> Shortcut:
    """``otherwise`` gets the splits that this cannot solve, which may be all of them."""
    model, finite = whole.model, whole.fit.finite or whole.fit
    # A penalty depends on the basis, and theta on more than one anchor.
    is_plain = not (model.ridge or model.family.estimates_theta)
    is_plain &= isinstance(whole.problem.X, np.ndarray) and finite.status == Status.CONVERGED
    has_many_folds = splits.is_partition and splits.count > _FEW_SPLITS
    if is_plain and has_many_folds and (rules := knot_rules(model.design, relearned)):
        directions = whole.fit.directions(whole.problem.X)
        return _AcrossKnots(
            model, whole.coding, whole.eta, directions, whole.leading is not None, rules, otherwise
        )
    return otherwise


@dataclass(frozen=True)
class _AcrossKnots(Shortcut):
    model: Model
    coding: Coding
    eta: Floats  # of the fit on all rows
    directions: Floats  # in which that fit separates each row, or zero
    has_cells: bool
    rules: dict[int, KnotRule]
    otherwise: Shortcut

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        return [wanted]

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        if not is_precise and (batch := self._together(splits, which, workers)):
            which = np.setdiff1d(which, batch.which, assume_unique=True)
            yield batch
            del batch
        for group in self.otherwise.tasks(splits, which, workers):
            yield from self.otherwise.solve(splits, group, workers, is_precise=is_precise)

    def _together(self, splits: Splits, which: Ints, workers: Workers) -> Batch | None:
        splines, which = self._splines(splits, which)
        if not splines or not self._is_worthwhile(splines, which):
            return None
        model = replace(self.model, design=widened(self.model.design, splines))
        problem, coding = model.problem()
        constraints, misses = constraints_of(model.design, coding, splines)
        leading = self._leading_columns(problem, coding)
        if (fit := self._nearest_fit(problem, leading)) is None:
            return None
        basis = (fit.finite or fit).basis
        tied = [term.column for terms in constraints for term in terms]
        if basis.null[tied].any() or basis.condition > _WORST_CONDITION:
            return None
        if (anchor := anchor_at(problem, fit, fit.predictor(problem), leading)) is None:
            return None
        coefficients = basis.transform @ np.column_stack([anchor.whitening, anchor.beta])
        anchor = replace(anchor, constraints=Constraints.on(constraints, coefficients, which[0]))
        fits = solve_splits(anchor, splits, which, workers)
        return Batch(
            _without_misses(fits, splits, anchor, coefficients, misses),
            splits,
            problem.y,
            problem.weights,
            fit.status,
            anchor=Equation(model, fit),
            rank=len(fits.Z) - len(constraints),
        )

    def _splines(self, splits: Splits, which: Ints) -> tuple[list[Spline], Ints]:
        """Columns for those of the splits that differ only in where their knots are."""
        knots = {place: split_knots(rule, splits) for place, rule in self.rules.items()}
        which = which[np.all([is_regular[which] for _, is_regular in knots.values()], axis=0)]
        if len(which) <= _FEW_SPLITS:
            return [], which
        splines = [
            Spline(place, SplineColumns.spanning(self.rules[place], own[:, which]), own)
            for place, (own, _) in knots.items()
        ]
        return splines, which

    def _is_worthwhile(self, splines: list[Spline], which: Ints) -> bool:
        """Whether the constraints cost less than a design for each set of knots would."""
        p = len(self.coding.parts)
        q = sum(
            len(copies_of(self.coding, own.place)) * own.columns.constraint_count for own in splines
        )
        sample = np.vstack(
            [spline.knots[:, which[:: len(which) // 1000 + 1]] for spline in splines]
        )
        designs = np.unique(sample, axis=1).shape[1] if len(sample) else 1
        per_split, per_design = q * q * (p + q), _PASSES_PER_DESIGN * self.model.n * (p * p + 100)
        return designs > 2 and per_split < min(_MOST_PRODUCTS, designs * per_design / len(which))

    def _leading_columns(self, problem: Problem, coding: Coding) -> Ints | None:
        """A cell is solved without the other cells' coordinates, so no constraint may use one."""
        if not self.has_cells:
            return None
        terms = map(coding.term_of, range(len(coding.parts)))
        free = np.flatnonzero([self.rules.keys().isdisjoint(term) for term in terms])
        return free[disjoint_columns(problem.X[:, free])] if len(free) else None

    def _nearest_fit(self, problem: Problem, leading: Ints | None) -> Fit | None:
        """The predictors of the fit on all rows, by least squares on the wider design.

        That design's own maximum would be much further from the splits' fits.
        """
        is_finite = (self.directions == 0) & (problem.weights > 0)
        rows = TrainingSet.select(problem, is_finite, leading)
        eta = self.eta[is_finite]
        working_weights = rows.objective.derivatives(eta, observed=False)[1]
        regression = replace(rows.objective, y=eta, weights=working_weights)
        beta = regression.least_squares(gram(regression.Z, working_weights))
        if not np.isfinite(rows.objective.at(beta).value):
            return None
        fit = Fit(problem.family, rows.basis, beta, Status.CONVERGED)
        if not self.directions.any():
            return fit
        separated = fit_model(problem, np.ones(self.model.n, dtype=bool), leading)
        if separated.finite is None or separated.finite.finite is not None:
            return None
        is_alike = np.array_equal(separated.directions(problem.X), self.directions)
        return replace(separated, finite=fit) if is_alike else None


def _without_misses(
    fits: SplitFits, splits: Splits, anchor: Anchor, coefficients: Floats, misses: list[Miss]
) -> SplitFits:
    """Gives up the splits whose knots moved so far that their columns' error could show."""
    error, lengths = np.zeros(len(fits.which)), row_norms(fits.D.T)
    for miss in misses:
        slopes, at_anchor = coefficients[miss.column, :-1], coefficients[miss.column, -1]
        error += miss.sizes[fits.which] * (abs(at_anchor) + np.linalg.norm(slopes) * lengths)
    # A linear model has no finite linear range, so the size of a residual is its only scale.
    residual = np.abs(anchor.score).sum() / np.abs(anchor.curvature).sum()
    scales = np.fmin(anchor.linear_range, np.maximum(np.abs(anchor.eta), 1)).clip(max=residual)
    least = np.full(splits.count, np.inf)
    np.minimum.at(least, splits.split_of_entry, scales)
    solved = fits.solved & (error <= BOUND_TOLERANCE * least[fits.which])
    return replace(fits, solved=solved, displacements=np.where(solved, fits.D, 0))
