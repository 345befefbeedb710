"""Metrics that are a mean of one loss for each row, with the shortcuts that this allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE, RowFunction
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm.exceptions import CVGLMError

# On the bound for the adjusted error, relative. The error itself is far smaller than its bound.
_ADJUSTMENT_TOLERANCE = 5e-8
# A prediction this near a cut-off is on it, as one half is for balanced classes. It is a few
# thousand roundings, so that a tie in exact arithmetic is never broken by chance.
TIE = 1e-12


@dataclass(frozen=True)
class Kink:
    """Where a loss is not smooth, and what it is on each side."""

    distance: Callable[[Cases], Floats]  # how far each mean is from a kink
    slope: Callable[[Cases], Floats] | None  # of the loss in the mean; None for a step


@dataclass(frozen=True)
class RowLoss(Metric):
    name: str
    loss: Callable[[Cases], Floats]
    kink: Kink | None = None
    is_root: bool = False
    is_weighted: bool = False
    is_squared_error: bool = False  # at least for the Gaussian family
    needs_proportions: bool = False
    needs_complements: bool = False
    is_by_row = True

    def _of_rows(self, cases: Cases) -> Floats:
        losses = self.loss(cases)
        # A row with no weight may have an infinite loss, which zero would not cancel.
        return (
            np.where(cases.weights > 0, cases.weights * losses, 0) if self.is_weighted else losses
        )

    def pooled(self, cases: Cases) -> float:
        return float(self._of_rows(cases).mean())

    def losses(self, predictions: Predictions) -> Floats:
        losses = self._of_rows(predictions.cases)
        losses[~predictions.is_scored] = np.nan
        return losses

    def is_higher_better(self, responses: Responses) -> bool:
        return False

    @property
    def has_cut_off(self) -> bool:
        return self.kink is not None and self.kink.slope is None

    def is_on_edge(self, cases: Cases) -> Bools:
        assert self.kink is not None
        distance = self.kink.distance(cases)  # from the far side of the ties
        is_plain_tie = np.abs(distance - TIE) < TIE / 10  # too near to be so by chance
        return (distance < 2 * BOUND_TOLERANCE) & ~is_plain_tie

    def check_response(self, y: Floats, response: str) -> None:
        if self.needs_proportions and (y.min() < 0 or y.max() > 1):
            raise CVGLMError(
                f"The cost {self.name!r} needs a response between 0 and 1, but {response} runs "
                f"from {y.min():g} to {y.max():g}. Use 'mse', 'mae' or 'deviance'."
            )

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Ints, workers: Workers
    ) -> Floats:
        places, n = np.flatnonzero(fits.solved), len(responses.y)
        if len(places) < 2:
            return self.of_each_fit(fits, responses, places)
        if fits.family.is_linear and self.is_squared_error:  # its expansion has no remainder
            weights = responses.weights if self.is_weighted else np.ones(n)
            errors = fits.eta - responses.y
            changes = 2 * fits.linear_sums(weights * errors) + fits.square_sums(weights)
            return (weights @ errors**2 + changes[fits.solved]) / n

        def losses(rows: Ints | slice, eta: Floats) -> Floats:
            needed = self.needs_complements
            return self._of_rows(
                responses.predicted_by(fits.family, eta, rows, with_complements=needed)
            )

        sums, bounds = np.zeros(len(places)), np.full(len(places), np.inf)
        if totals.is_worth_expanding(fits):
            sums, bounds = self._expanded(fits, responses, losses, places)
        loose = _beyond_allowance(sums, bounds, sizes)
        sums[loose] = totals.direct_totals(fits, losses, places[loose], workers)
        # A displacement only stands in for an infinite one, so such a fit is scored at its limit.
        at_limit = np.flatnonzero(np.isin(places, list(fits.limits))) if fits.limits else loose[:0]
        sums[at_limit] = n * self.of_each_fit(fits, responses, places[at_limit])
        return sums / n

    def _expanded(
        self, fits: SplitFits, responses: Responses, losses: RowFunction, places: Ints
    ) -> tuple[Floats, Floats]:
        """Sums over rows and their error bounds. A kinked loss is a smooth one, plus crossings."""
        kink, family = self.kink, fits.family
        if kink is None:
            sums, bounds = totals.expanded_totals(fits, losses)
            return sums[places], bounds[places]
        cases = responses.predicted_by(family, fits.eta, with_complements=False)
        means, at_anchor = cases.means, self._of_rows(cases)
        slopes = None if kink.slope is None else kink.slope(cases)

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
        for side in (
            -1,
            1,
        ):  # the linear range caps the gap, since a pole of the link may lie beyond
            gaps = np.fmin(gaps, np.abs(family.link.predictor(means + side * distance) - fits.eta))
        return sums[places] + totals.crossing_totals(fits, excess, gaps, places), bounds[places]

    def as_root(self, name: str) -> "RowLoss":
        return replace(self, name=name, is_root=True)


def _beyond_allowance(sums: Floats, bounds: Floats, sizes: Ints) -> Ints:
    """The splits to sum directly, after the allowed error is spent on the smallest bounds."""
    typical = abs(np.median(sums[:: len(sums) // 100 + 1]))
    allowance, errors = _ADJUSTMENT_TOLERANCE * sizes.sum() * typical, bounds * sizes
    if errors.sum() <= allowance:
        return np.empty(0, dtype=int)
    order = np.argsort(errors)
    return order[~(errors[order].cumsum() <= allowance) | np.isinf(errors[order])]
