"""Applies a cost to held-out predictions, and to each fold's fit on all rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._costs import Cost, Kink
from ._families import Family
from ._partition import Partition
from ._runner import Runner
from ._solvers import totals
from ._solvers.batch import FoldFits
from ._solvers.taylor import RowFunction
from ._types import TILE, Bools, Floats, Ints, chunks

_TOLERANCE = 5e-8  # on the bound for the adjusted error, relative; the error itself is far smaller


@dataclass(frozen=True)
class Scorer:
    cost: Cost
    family: Family
    all_y: Floats
    all_weights: Floats
    scored: Bools

    def _of_scored(self, values: Floats) -> Floats:
        return values if self.scored.all() else values[self.scored]

    @cached_property
    def y(self) -> Floats:
        return self._of_scored(self.all_y)

    @cached_property
    def weights(self) -> Floats:
        return self._of_scored(self.all_weights)

    def overall(self, eta: Floats) -> float:
        return self.cost.mean(self.y, self._of_scored(eta), self.weights, self.family)

    def held_out_losses(self, eta: Floats, partition: Partition) -> Floats:
        """Each row's loss, or for a user's function its fold's cost. NaN where not scored."""
        if self.cost.function is None:
            losses = self.cost.losses(self.all_y, eta, self.all_weights, self.family)
            return np.where(self.scored, losses, np.nan)
        losses, mu = np.full(len(eta), np.nan), self.family.predict(eta)
        if partition.is_leave_one_out:
            pairs = zip(self.y[:, None], self._of_scored(mu)[:, None], strict=True)
            losses[self.scored] = [self.cost.call(*pair) for pair in pairs]
            return losses
        for fold in range(partition.count):
            rows = partition.rows(fold)
            rows = rows[self.scored[rows]]
            if len(rows):
                losses[rows] = self.cost.call(self.all_y[rows], mu[rows])
        return losses

    def overall_by_fold(self, fits: FoldFits, sizes: Ints, runner: Runner) -> Floats:
        """The cost on all rows of each solved fold's fit. ``sizes`` are their weights in the mean."""
        fits, n = fits.on_rows(self.scored), len(self.y)
        places = np.flatnonzero(fits.solved)
        if self.cost.function is not None:
            runner.announce(
                float(len(places)) * n,
                f"The bias adjustment calls your cost function on all {n:,} rows for each of "
                f"{len(places):,} folds. Pass adjust=False to skip it, or use a named cost.",
            )
            tasks = [places[block] for block in chunks(len(places), min(64, 64 * TILE // n))]
            answers = runner.map(_call_on_all_rows, (self, fits), tasks, "Adjusting for bias")
            return np.concatenate([np.empty(0), *answers])
        sums, bounds = np.zeros(len(places)), np.full(len(places), np.inf)
        is_exact = self.family.is_linear and (
            self.cost.is_squared_error or self.cost.name == "deviance"
        )
        if is_exact or totals.is_worth_expanding(fits):
            sums, bounds = self._expanded(fits, places)
        # Spend the error allowance on the folds with the smallest bounds, and do the rest directly.
        allowance = (
            _TOLERANCE * sizes.sum() * abs(np.median(sums[:: len(sums) // 100 + 1]))
            if len(sums)
            else 0
        )
        errors = bounds * sizes
        if not errors.sum() <= allowance:
            order = np.argsort(errors)
            loose = order[~(errors[order].cumsum() <= allowance) | np.isinf(errors[order])]
            sums[loose] = totals.direct_totals(fits, self._losses, places[loose], runner)
        return sums / n

    def _losses(self, rows: Ints | slice, eta: Floats) -> Floats:
        return self.cost.losses(self.y[rows], eta, self.weights[rows], self.family)

    def _expanded(self, fits: FoldFits, places: Ints) -> tuple[Floats, Floats]:
        kink, smooth = self.cost.kink, self._losses
        if kink is not None:
            smooth, gaps = self._branch(kink, fits.eta)
        bounds = np.zeros(len(fits.folds))
        if kink is not None and kink.slope is None:
            sums = np.full(len(fits.folds), self._losses(slice(None), fits.eta).sum())
        elif not self.family.is_linear:
            sums, bounds = totals.expanded_totals(fits, smooth)
        elif self.cost.name == "logloss":
            sums, bounds = bounds, bounds + np.inf
        else:
            sums = totals.quadratic_totals(
                fits, smooth, float(np.abs(self.y - fits.eta).mean()) or 1.0
            )
        sums = sums[places]
        if kink is not None:
            sums += totals.crossing_totals(
                fits, lambda r, eta: self._losses(r, eta) - smooth(r, eta), gaps, places
            )
        return sums, bounds[places]

    def _branch(self, kink: Kink, eta: Floats) -> tuple[RowFunction, Floats]:
        """The smooth piece of each row's loss at ``eta``, and how far it holds."""
        family, mu = self.family, self.family.predict(eta)
        losses, distance = self._losses(slice(None), eta), kink.distance(self.y, mu)
        slopes = None if kink.slope is None else kink.slope(self.y, mu)
        gaps = np.abs(family.unit(eta))  # a pole of the link may lie beyond
        for side in (-1, 1):
            gaps = np.fmin(gaps, np.abs(family.link.predictor(mu + side * distance) - eta))

        def branch(rows: Ints | slice, moved: Floats) -> Floats:
            if slopes is None:
                return losses[rows]
            return losses[rows] + slopes[rows] * (family.predict(moved) - mu[rows])

        return branch, gaps


def _call_on_all_rows(shared: tuple[Scorer, FoldFits], places: Ints) -> Floats:
    scorer, fits = shared
    predictors = fits.D[:, places].T @ fits.Z
    return np.array(
        [scorer.cost.call(scorer.y, fits.family.predict(eta + fits.eta)) for eta in predictors]
    )
