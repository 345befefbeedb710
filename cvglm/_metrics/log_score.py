"""Minus the log density of each held-out response, which puts different families on one scale.

Each split predicts a whole distribution, with the dispersion of its own training rows. A row's loss
is written as that of the saturated model, whose mean is the response itself, plus half its scaled
deviance. Neither part is large where the sum is small, so huge counts keep their digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Workers
from cvglm._families import special
from cvglm._families.variances import Binomial, Power
from cvglm._glm.dispersion import Distribution, distribution_of
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.interpolation import at_own_dispersions
from cvglm._metrics.costs import DEVIANCE
from cvglm._metrics.metric import Metric, are_same_weights, weighted_mean
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm._procedures.model import Model

_EXPONENTS = {Distribution.GAUSSIAN: 0, Distribution.GAMMA: 2, Distribution.INVERSE_GAUSSIAN: 3}
_WHOLE = 1e-3  # R's own test of whether a proportion times its trials is a whole number


def _saturated_poisson(counts: Floats) -> Floats:
    """Minus the log probability of a count under the Poisson with that mean."""
    positive = np.where(counts > 0, counts, 1.0)
    losses = np.log(2 * np.pi * positive) / 2 + special.stirling_error(1 / positive)
    return np.where(counts > 0, losses, 0)


def _saturated(distribution: Distribution, rows: Responses, dispersions: Floats) -> Floats:
    y = rows.y
    if distribution == Distribution.BINOMIAL:
        if rows.trials is None:
            return np.zeros(len(y))
        parts = (_saturated_poisson(np.round(rows.trials * share)) for share in (y, 1 - y))
        return np.sum(list(parts), axis=0) - _saturated_poisson(rows.trials)
    if distribution == Distribution.NEGATIVE_BINOMIAL:
        alpha, error = dispersions, special.stirling_error
        excess = np.log1p(alpha * y) / 2 + error(alpha) - error(alpha / (1 + alpha * y))
        return _saturated_poisson(y) + excess
    scale = dispersions / rows.weights  # a prior weight divides the variance
    losses = np.log(2 * np.pi * scale * y ** _EXPONENTS[distribution]) / 2
    return losses + special.stirling_error(scale) if distribution == Distribution.GAMMA else losses


def _half_scaled_deviance(distribution: Distribution, cases: Cases, dispersions: Floats) -> Floats:
    y, means = cases.y, cases.means
    if distribution == Distribution.BINOMIAL:
        deviance = Binomial().deviance(y, means, cases.one_less_means)
        return deviance / 2 if cases.trials is None else cases.trials * deviance / 2
    if distribution == Distribution.NEGATIVE_BINOMIAL:
        # The form in Loader (2000), which takes an alpha for each row and is the Poisson's at zero.
        alpha = dispersions
        ratio, residual = (1 + alpha * y) / (1 + alpha * means), (y - means) / (1 + alpha * means)
        of_theta = alpha * residual * residual * special.log_shortfall(alpha * residual, ratio)
        return special.half_poisson_deviance(y, means * ratio) + of_theta
    deviance = Power(_EXPONENTS[distribution]).deviance(y, means, means)
    return cases.weights * deviance / (2 * dispersions)


@dataclass(frozen=True)
class LogScore(Metric):
    name = "nll"
    needs_complements = True
    needs_dispersion = True

    def weights(self, responses: Responses) -> Floats | None:
        """A continuous response with no prior weight has an infinite variance, and is left out."""
        distribution, weights = distribution_of(responses.family), responses.score_weights
        if responses.weights.all() or distribution is None or not distribution.is_continuous:
            return weights
        return (responses.weights > 0) * (1.0 if weights is None else weights)

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        assert cases.distributions is not None and cases.dispersions is not None
        losses = np.empty(len(cases.y))
        for distribution in Distribution:
            if (is_own := cases.distributions == distribution).any():
                own, dispersions = moved.where(is_own), cases.dispersions[is_own]
                losses[is_own] = _saturated(distribution, own, dispersions)
                losses[is_own] += _half_scaled_deviance(distribution, own, dispersions)
        return losses

    def pooled(self, cases: Cases) -> float:
        return weighted_mean(self.losses(cases, cases), self.weights(cases))

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Floats, workers: Workers
    ) -> Floats:
        """The deviance's shortcuts serve, since its part is the only one that has the means."""
        places, distribution = np.flatnonzero(fits.solved), distribution_of(fits.family)
        assert fits.dispersions is not None and distribution is not None
        dispersions, n, weights = (
            fits.dispersions[places],
            len(responses.y),
            self.weights(responses),
        )
        if len(places) < 2 or not np.isfinite(dispersions).all():
            return self.of_each_fit(fits, responses, places)
        shares = np.ones(n) if weights is None else weights / weights.mean()
        if distribution.is_continuous:
            shares = shares * responses.weights
        elif distribution == Distribution.BINOMIAL and responses.trials is not None:
            shares = shares * responses.trials

        def saturated(dispersion: float, among: Ints) -> Floats:
            losses = _saturated(distribution, responses, np.full(n, dispersion))
            return np.full(len(among), weighted_mean(losses, weights))

        def half_deviance(alpha: float, among: Ints) -> Floats:
            family = fits.family
            if distribution == Distribution.NEGATIVE_BINOMIAL:
                family = family.with_alpha(alpha)
            solved = np.zeros_like(fits.solved)
            solved[places[among]] = True
            rows, own = Responses(responses.y, shares, family), replace(fits, solved=solved)
            return DEVIANCE.on_all_rows(own, rows, sizes[among], workers) / 2

        everyone = np.arange(len(places))
        if distribution.is_continuous:
            of_means = half_deviance(0, everyone) / dispersions
        else:
            of_means = at_own_dispersions(half_deviance, dispersions, everyone)
        return of_means + at_own_dispersions(saturated, dispersions, everyone)

    def objection(self, model: Model) -> str | None:
        family, distribution = model.family, distribution_of(model.family)
        if distribution is None:
            lack = "no likelihood" if family.name.startswith("quasi") else "none in closed form"
            return (
                f"'nll' needs a likelihood, and the {family.name} family has {lack}. Use "
                "'deviance' or 'mse', or a family such as 'negbin' for overdispersed counts."
            )
        responses, name = Responses.of_model(model), model.design.response_name
        if distribution == Distribution.NEGATIVE_BINOMIAL and not _is_whole(responses.y):
            return (
                f"'nll' needs whole counts under the {family.name} family, and {name} has others. "
                "For a rate, model the count with exposure=. Otherwise use 'deviance'."
            )
        trials = responses.trials
        if trials is not None and not (_is_whole(trials) and _is_whole(trials * responses.y)):
            return (
                f"'nll' needs whole numbers of successes and trials, which {name} does not give. "
                "Write cbind(successes, failures), or use 'logloss' or 'deviance'."
            )
        return None

    def objection_to_comparing(self, first: Model, second: Model) -> str | None:
        a, b = (distribution_of(model.family) for model in (first, second))
        if a is not None and b is not None and a.is_continuous != b.is_continuous:
            density, mass = (first, second) if a.is_continuous else (second, first)
            return (
                f"cannot be compared by 'nll': the {density.family.name} family gives a density, "
                f"and the {mass.family.name} family a probability. Use cost='mse' or 'mae'."
            )
        if not are_same_weights(*(Responses.of_model(model).trials for model in (first, second))):
            return "differ in their trials, so 'nll' would score different data. Use cost='mse'."
        return super().objection_to_comparing(first, second)

    def objection_to_picking(self, model: Model, rivals: Sequence[Model]) -> str | None:
        """Each split is scored by its own pick's distribution, so all must be on one scale."""
        for own in (model, *rivals):
            if (objection := self.objection(own)) is not None:
                return objection
            if (objection := self.objection_to_comparing(model, own)) is not None:
                return f"The candidates {objection}"
        return None

    def why_undefined(self, predictions: Predictions) -> str | None:
        cases = predictions.scored
        assert cases.dispersions is not None and cases.distributions is not None
        is_continuous = np.isin(cases.distributions, list(_EXPONENTS))
        if (cases.dispersions[is_continuous] > 0).all():
            return None
        return (
            "some split fits its training rows exactly, or has no more of them than coefficients, "
            "and so has no dispersion. Use fewer terms, more training rows or 'mse'."
        )


def _is_whole(values: Floats) -> bool:
    return bool(np.abs(values - np.round(values)).max() <= _WHOLE)


NLL = LogScore()
