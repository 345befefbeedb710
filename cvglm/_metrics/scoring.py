"""Applies a cost to held-out predictions, and to each fold's fit on all rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.runner import Runner
from cvglm._families import Family
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.fits import FoldFits
from cvglm._metrics.costs import Cost
from cvglm._splits.partition import Partition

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
        """The cost on all rows of each solved fold's fit. ``sizes`` weigh them in the mean."""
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
        if self.family.is_linear and (self.cost.is_squared_error or self.cost.name == "deviance"):
            weights, errors = (
                self.weights if self.cost.is_weighted else np.ones(n),
                fits.eta - self.y,
            )
            changes = 2 * fits.linear_sums(weights * errors) + fits.square_sums(weights)
            return (weights @ errors**2 + changes[fits.solved]) / n
        sums, bounds = np.zeros(len(places)), np.full(len(places), np.inf)
        if totals.is_worth_expanding(fits):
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
        """Sums over rows and their error bounds. A kinked loss is a smooth one, plus crossings."""
        kink, family = self.cost.kink, self.family
        if kink is None:
            sums, bounds = totals.expanded_totals(fits, self._losses)
            return sums[places], bounds[places]
        mu, losses = family.predict(fits.eta), self._losses(slice(None), fits.eta)
        slopes = None if kink.slope is None else kink.slope(self.y, mu)

        def smooth(rows: Ints | slice, eta: Floats) -> Floats:
            if slopes is None:
                return losses[rows]
            return losses[rows] + slopes[rows] * (family.predict(eta) - mu[rows])

        def excess(rows: Ints | slice, eta: Floats) -> Floats:
            return self._losses(rows, eta) - smooth(rows, eta)

        sums, bounds = np.full(len(fits.folds), losses.sum()), np.zeros(len(fits.folds))
        if slopes is not None and family.is_linear:
            sums += fits.linear_sums(slopes)
        elif slopes is not None:
            sums, bounds = totals.expanded_totals(fits, smooth)
        gaps = np.abs(family.linear_range(fits.eta))  # a pole of the link may lie beyond
        for shift in np.outer([-1, 1], kink.distance(self.y, mu)):
            gaps = np.fmin(gaps, np.abs(family.link.predictor(mu + shift) - fits.eta))
        return sums[places] + totals.crossing_totals(fits, excess, gaps, places), bounds[places]


def _call_on_all_rows(shared: tuple[Scorer, FoldFits], places: Ints) -> Floats:
    scorer, fits = shared
    predictors = fits.D[:, places].T @ fits.Z
    return np.array(
        [scorer.cost.call(scorer.y, fits.family.predict(eta + fits.eta)) for eta in predictors]
    )
