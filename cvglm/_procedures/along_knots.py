"""The shortcut for splines along rolling windows, whose knots move at nearly every origin.

Each stretch of windows gets one design that spans their splines, as in ``across_knots``. The knots
drift, so a stretch is as long as keeps that design accurate. That grows with the rows squared.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Ints
from cvglm._common.workers import Workers
from cvglm._formula import Expression
from cvglm._formula.functions.moving_knots import SplineColumns
from cvglm._formula.functions.training import Ends, KnotRule
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.rolling.plan import segments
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
from cvglm._procedures.procedure import Batch, Fitted, Shortcut
from cvglm._splits.splits import Splits
from cvglm._splits.windows import Windows

_FITS_PER_STRETCH = 4  # a stretch costs about as much as so many single fits
_FEWEST_WINDOWS = 2 * _FITS_PER_STRETCH
_FIRST_LENGTH = 32
_FEW_CHANGES = 0.05  # of the origins. If the knots move at fewer, a design for each set is quicker.
_MOST_PRODUCTS = 5e5  # for one window's constraints; beyond this its own fit costs no more
_SHARE_WITHIN_BOUND = 0.95  # the rest are tried again


def along_knots(
    whole: Fitted, windows: Windows, relearned: set[Expression], otherwise: Shortcut
) -> Shortcut:
    """``otherwise`` gets the windows that this cannot solve, which may be all of them."""
    model = whole.model
    if model.ridge or model.family.estimates_theta or windows.count < _FIRST_LENGTH:
        return otherwise
    if not (rules := knot_rules(model.design, relearned)):
        return otherwise
    knots = {place: SplitKnots.of(rule, windows) for place, rule in rules.items()}
    places = np.vstack([own.places for own in knots.values()])
    if np.diff(places).any(axis=0).mean() < _FEW_CHANGES:
        return otherwise
    splines = _splines(rules, knots, np.arange(windows.count))
    if constraint_cost(whole.coding, splines) > _MOST_PRODUCTS:
        return otherwise
    return _AlongKnots(model, relearned, rules, windows, knots, otherwise)


def _splines(rules: dict[int, KnotRule], knots: dict[int, SplitKnots], which: Ints) -> list[Spline]:
    """For windows that have the same boundaries."""
    splines = []
    for place, rule in rules.items():
        places, (low, high) = knots[place].places[:, which], knots[place].boundaries[:, which[0]]
        columns = SplineColumns.spanning(replace(rule, boundary=(low, high)), places)
        splines.append(Spline(place, columns, places))
    return splines


@dataclass(frozen=True)
class _AlongKnots(Shortcut):
    model: Model
    relearned: set[Expression]
    rules: dict[int, KnotRule]
    windows: Windows
    knots: dict[int, SplitKnots]  # of those windows
    otherwise: Shortcut

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        assert splits is self.windows  # rolling splits are never repeated
        return segments(self.windows, wanted)

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        solved = [which[:0]]
        for batch in () if is_precise else self._stretches(which):
            solved.append(batch.which)
            yield batch
        left = np.setdiff1d(which, np.concatenate(solved))
        yield from self.otherwise.solve_all(splits, left, workers, is_precise=is_precise)

    def _stretches(self, which: Ints) -> Iterator[Batch]:
        length, to_skip = float(_FIRST_LENGTH), _FEWEST_WINDOWS
        for run in self._runs(which):
            while len(run) >= _FEWEST_WINDOWS:
                stretch, run = np.split(run, [int(length)])
                batch, excess = self._solve_stretch(stretch)
                has_paid = batch is not None and len(batch.which) >= _FITS_PER_STRETCH
                if batch is not None:
                    yield batch
                    yield from self._retried(stretch, batch.which)
                # The knots wander as the root of the length, and the error is about their cube.
                length *= float(np.clip(excess ** (-2 / 3), 0.5, 1.5))
                length = max(min(length, len(which)), _FEWEST_WINDOWS)
                if has_paid or len(stretch) > _FEWEST_WINDOWS:
                    to_skip = _FEWEST_WINDOWS
                else:  # try again further on, where the windows may be longer
                    run, to_skip = run[to_skip:], 2 * to_skip

    def _retried(self, stretch: Ints, solved: Ints) -> Iterator[Batch]:
        """The windows whose knots were too far out, each half of them with a design of its own."""
        for half in np.array_split(stretch, 2) if len(solved) else ():
            left = np.setdiff1d(half, solved)
            if len(left) >= _FITS_PER_STRETCH and (batch := self._solve_stretch(left)[0]):
                yield batch
                yield from self._retried(left, batch.which)

    def _runs(self, which: Ints) -> list[Ints]:
        """Successive windows for which the rules hold, with the same natural boundaries."""
        which = which[np.all([own.is_regular[which] for own in self.knots.values()], axis=0)]
        has_changed = np.zeros(max(len(which) - 1, 0), dtype=bool)
        for place, own in self.knots.items():
            if self.rules[place].ends == Ends.NATURAL:
                has_changed |= np.diff(own.boundaries[:, which]).any(axis=0)
        return np.split(which, np.flatnonzero(has_changed) + 1)

    def _solve_stretch(self, which: Ints) -> tuple[Batch | None, float]:
        """Also gives the error of most windows' columns, as a multiple of what is allowed."""
        rows, local = self.windows.excerpt(which)
        model, fitted = self.model.on_rows(rows), local.training_mask(local.count // 2)
        if not model.weights[fitted].any():
            return None, np.inf
        own = model.problem(fitted, self.relearned)[0]
        fit = fit_model(own, fitted)
        if (fit.finite or fit).status != Status.CONVERGED:
            return None, np.inf
        narrow = NarrowFit(fit, fit.predictor(own), fit.directions(own.X), fitted)
        splines = _splines(self.rules, self.knots, which)
        design = widened(model.design, splines)
        problem, coding = replace(model, design=design).problem()
        wide = SpanningDesign.near(narrow, problem, None, *constraints_of(design, coding, splines))
        if wide is None or (found := wide.solve_stretch(local, fitted)) is None:
            return None, np.inf
        fits, excess = found
        rank = len(fits.Z) - len(wide.constraints)
        batch = Batch(fits, local, problem.y, problem.weights, fit.status, which, rank=rank)
        return batch, float(np.quantile(excess, _SHARE_WITHIN_BOUND, method="higher")) + 1e-300
