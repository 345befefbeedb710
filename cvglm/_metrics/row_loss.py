"""Metrics that are a mean of one loss for each row, with the shortcuts that this allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.taylor import RowFunction
from cvglm._metrics.metric import Assessment, Metric, times_weights, weighted_mean
from cvglm._metrics.predictions import Cases, Predictions, Responses

# On the bound for the adjusted error, relative. The error itself is far smaller than its bound.
_ADJUSTMENT_TOLERANCE = 5e-8


@dataclass(frozen=True)
class Kink:
    """Where a loss is not smooth, and what it is on each side."""

    distance: Callable[[Cases], Floats]  # how far each mean is from a kink, at least
    slope: Callable[[Cases], Floats] | None  # of the loss in the mean; None for a step


@dataclass(frozen=True)
class RowLoss(Metric):
    name: str
    loss: Callable[[Cases], Floats]
    kink: Kink | None = None
    bounds: tuple[float, float] = (0.0, np.inf)
    is_root: bool = False
    is_on_deviance_scale: bool = False
    is_squared_error: bool = False  # at least for the Gaussian family
    needs_proportions: bool = False
    counts_trials: bool = False
    needs_complements: bool = False

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        losses = self.loss(moved)
        return times_weights(losses, cases.weights) if self._has_prior_weights(cases) else losses

    def _has_prior_weights(self, responses: Responses) -> bool:
        """As in R, a row's deviance includes its prior weight. Score weights replace that."""
        return self.is_on_deviance_scale and responses.score_weights is None

    def row_weights(self, responses: Responses) -> Floats | None:
        """What multiplies each row's ``loss``, for the metric to be their plain mean."""
        if (weights := self.weights(responses)) is not None:
            return weights / weights.mean()
        return responses.weights if self._has_prior_weights(responses) else None

    def pooled(self, cases: Cases) -> float:
        return weighted_mean(self.losses(cases, cases), self.weights(cases))

    def assess(self, predictions: Predictions) -> Assessment:
        cases = predictions.scored
        losses = self.losses(cases, cases)
        found = self.assessment(predictions, weighted_mean(losses, self.weights(cases)), losses)
        return replace(found, source=partial(self._at_entries, predictions))

    def _at_entries(self, predictions: Predictions) -> Floats:
        cases = predictions.scored
        with np.errstate(all="ignore"):
            return predictions.at_entries(self.losses(cases, cases))

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Floats, workers: Workers
    ) -> Floats:
        places, n = np.flatnonzero(fits.solved), len(responses.y)
        if len(places) < 2:
            return self.of_each_fit(fits, responses, places)
        weights = self.row_weights(responses)
        if fits.family.is_linear and self.is_squared_error:
            weights = np.ones(n) if weights is None else weights
            return totals.squared_error_totals(fits, responses.y, weights)[fits.solved] / n

        def losses(rows: Ints | slice, eta: Floats) -> Floats:
            needed = self.needs_complements
            own = self.loss(responses.predicted_by(fits.family, eta, rows, with_complements=needed))
            return own if weights is None else times_weights(own, weights[rows])

        sums, bounds = np.zeros(len(places)), np.full(len(places), np.inf)
        if totals.is_worth_expanding(fits):
            sums, bounds = self._expanded(fits, responses, losses, weights, places)
        loose = _beyond_allowance(sums, bounds, sizes)
        sums[loose] = totals.direct_totals(fits, losses, places[loose], workers)
        # A displacement only stands in for an infinite one, so such a fit is scored at its limit.
        at_limit = np.flatnonzero(np.isin(places, list(fits.limits))) if fits.limits else loose[:0]
        sums[at_limit] = n * self.of_each_fit(fits, responses, places[at_limit])
        return sums / n

    def _expanded(
        self,
        fits: SplitFits,
        responses: Responses,
        losses: RowFunction,
        weights: Floats | None,
        places: Ints,
    ) -> tuple[Floats, Floats]:
        """Sums over rows and their error bounds. A kinked loss is a smooth one, plus crossings."""
        kink, family = self.kink, fits.family
        if kink is None:
            sums, bounds = totals.expanded_totals(fits, losses)
            return sums[places], bounds[places]
        cases = responses.predicted_by(family, fits.eta, with_complements=False)
        means, at_anchor = cases.means, losses(slice(None), fits.eta)
        slopes = None if kink.slope is None else kink.slope(cases)
        if slopes is not None and weights is not None:
            slopes = slopes * weights

        def smooth(rows: Ints | slice, eta: Floats) -> Floats:
            """The loss as it would be if no row crossed its kink."""
            if slopes is None:
                return at_anchor[rows]
            return at_anchor[rows] + slopes[rows] * (family.predict(eta) - means[rows])

        def excess(rows: Ints | slice, eta: Floats) -> Floats:
            return losses(rows, eta) - smooth(rows, eta)

        sums, bounds = np.full(len(fits.which), at_anchor.sum()), np.zeros(len(fits.which))
        if slopes is not None and family.is_linear:
            sums += fits.linear_sums(slopes)
        elif slopes is not None:
            sums, bounds = totals.expanded_totals(fits, smooth)
        gaps, distance = np.abs(family.linear_range(fits.eta)), kink.distance(cases)
        # The linear range caps the gap, since a pole of the link may lie beyond it.
        for side in (-1, 1):
            gaps = np.fmin(gaps, np.abs(family.link.predictor(means + side * distance) - fits.eta))
        weights = np.ones(len(gaps)) if weights is None else weights
        crossings = totals.crossing_totals(fits, excess, gaps, places, responses.y, weights)
        return sums[places] + crossings, bounds[places]

    def as_root(self, name: str) -> "RowLoss":
        return replace(self, name=name, is_root=True)


def _beyond_allowance(sums: Floats, bounds: Floats, sizes: Floats) -> Ints:
    """The splits to sum directly, after the allowed error is spent on the smallest bounds."""
    typical = abs(np.median(sums[:: len(sums) // 100 + 1]))
    allowance = _ADJUSTMENT_TOLERANCE * sizes.sum() * typical
    errors = np.where(np.isinf(bounds), np.inf, bounds * sizes)  # a size may be zero
    if errors.sum() <= allowance:
        return np.empty(0, dtype=int)
    order = np.argsort(errors)
    return order[~(errors[order].cumsum() <= allowance) | np.isinf(errors[order])]
