"""The shortcut for splines whose knots move from split to split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Ints
from cvglm._common.workers import Workers
from cvglm._formula import Coding, Expression
from cvglm._formula.functions.moving_knots import SplineColumns
from cvglm._formula.functions.training import KnotRule
from cvglm._glm.basis import disjoint_columns
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.spanning import NarrowFit, SpanningDesign
from cvglm._glm.single import Status
from cvglm._procedures.knots import (
    Spline,
    SplitKnots,
    constraint_cost,
    constraints_of,
    knot_rules,
    widened,
)
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.procedure import Batch, Fitted, Shortcut
from cvglm._splits.splits import Splits

_FEW_SPLITS = 20  # these are quicker to fit one by one, and their knots move far
# A design's fit and anchor cost as much as this many of its cross-products.
_PASSES_PER_DESIGN = 4
_MOST_PRODUCTS = 2e6  # for one split's constraints; this also bounds their memory


def across_knots(
    whole: Fitted, splits: Splits, relearned: set[Expression], otherwise: Shortcut
) -> Shortcut:
    """``otherwise`` gets the splits that this cannot solve, which may be all of them."""
    model, finite = whole.model, whole.fit.finite or whole.fit
    is_plain = not model.ridge and finite.status == Status.CONVERGED  # a penalty needs the basis
    has_many_folds = splits.is_partition and splits.count > _FEW_SPLITS
    if is_plain and has_many_folds and (rules := knot_rules(model.design, relearned)):
        narrow = NarrowFit(
            whole.fit, whole.eta, whole.fit.directions(whole.problem.X), whole.training
        )
        # Cells need an anchor that is at a maximum in each, which holds at only one theta.
        has_cells = whole.leading is not None and not model.family.estimates_theta
        return _AcrossKnots(model, whole.coding, narrow, has_cells, rules, otherwise)
    return otherwise


@dataclass(frozen=True)
class _AcrossKnots(Shortcut):
    model: Model
    coding: Coding
    narrow: NarrowFit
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
        yield from self.otherwise.solve_all(splits, which, workers, is_precise=is_precise)

    def _together(self, splits: Splits, which: Ints, workers: Workers) -> Batch | None:
        splines, which = self._splines(splits, which)
        if not splines or not self._is_worthwhile(splines, which):
            return None
        model = replace(self.model, design=widened(self.model.design, splines))
        problem, coding = model.problem()
        constraints, misses = constraints_of(model.design, coding, splines)
        leading = self._leading_columns(problem, coding)
        wide = SpanningDesign.near(self.narrow, problem, leading, constraints, misses)
        if wide is None or (fits := wide.solve(splits, which, workers)) is None:
            return None
        equation, rank = Equation(model, wide.fit), len(fits.Z) - len(constraints)
        y, weights, status = problem.y, problem.weights, wide.fit.status
        return Batch(fits, splits, y, weights, status, anchor=equation, rank=rank)

    def _splines(self, splits: Splits, which: Ints) -> tuple[list[Spline], Ints]:
        """Columns for those of the splits that differ only in where their knots are."""
        knots = {place: SplitKnots.of(rule, splits) for place, rule in self.rules.items()}
        for place, own in knots.items():
            is_usual = np.all(self.rules[place].boundary == own.boundaries.T, axis=1)
            which = which[(own.is_regular & is_usual)[which]]
        if len(which) <= _FEW_SPLITS:
            return [], which
        splines = [
            Spline(
                place, SplineColumns.spanning(self.rules[place], own.places[:, which]), own.places
            )
            for place, own in knots.items()
        ]
        return splines, which

    def _is_worthwhile(self, splines: list[Spline], which: Ints) -> bool:
        """Whether the constraints cost less than a design for each set of knots would."""
        p, per_split = len(self.coding.parts), constraint_cost(self.coding, splines)
        sample = np.vstack(
            [spline.knots[:, which[:: len(which) // 1000 + 1]] for spline in splines]
        )
        designs = np.unique(sample, axis=1).shape[1] if len(sample) else 1
        per_design = _PASSES_PER_DESIGN * self.model.n * (p * p + 100)
        return designs > 2 and per_split < min(_MOST_PRODUCTS, designs * per_design / len(which))

    def _leading_columns(self, problem: Problem, coding: Coding) -> Ints | None:
        """A cell is solved without the other cells' coordinates, so no constraint may use one."""
        if not self.has_cells:
            return None
        terms = map(coding.term_of, range(len(coding.parts)))
        free = np.flatnonzero([self.rules.keys().isdisjoint(term) for term in terms])
        return free[disjoint_columns(problem.X[:, free])] if len(free) else None
