"""The negative binomial with its dispersion estimated anew in each fold.

The work is in ``alpha = 1 / theta``, in which the likelihood is smooth down to the Poisson at zero.
"""

from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status, fit_fixed_family

_MOST_ALTERNATIONS = 200
_LARGEST_ALPHA = 1e8


def fit_with_theta(
    problem: Problem, training: Bools, leading: Ints | None, start: Fit | None = None
) -> Fit:
    """Alternate between the coefficients and alpha, which hardly depend on each other."""
    problem = problem.restricted(training & (problem.weights > 0))
    alpha = 0.0
    if start is not None and start.status == Status.CONVERGED:
        assert isinstance(start.family.variance, NegativeBinomial)
        alpha = start.family.variance.alpha
    for _ in range(_MOST_ALTERNATIONS):
        start = fit = fit_at_alpha(problem, alpha, leading, start)
        if fit.status == Status.FAILED:
            return fit
        mu = fit.family.predict(fit.predictor(problem))
        before, alpha = alpha, _best_alpha(problem.y, mu, problem.weights, alpha)
        if abs(alpha - before) <= 1e-9 * (alpha + 1 / mu.max()):
            return fit
    return replace(fit, status=Status.FAILED)


def fit_at_alpha(
    problem: Problem, alpha: float, leading: Ints | None, start: Fit | None = None
) -> Fit:
    fixed = replace(problem, family=problem.family.with_alpha(alpha))
    return fit_fixed_family(fixed, np.ones(len(problem.y), dtype=bool), leading, start)


def _best_alpha(y: Floats, mu: Floats, weights: Floats, guess: float) -> float:
    from scipy.optimize import brentq

    counts, place = np.unique(y, return_inverse=True)
    count_weights = np.bincount(place, weights)

    def score(alpha: float) -> float:
        variance = NegativeBinomial(alpha)
        of_counts = count_weights @ variance.alpha_score_of_counts(counts)
        return float(of_counts + weights @ variance.alpha_score(y, mu))

    low, high = 0.99 * guess, 1.01 * guess or 1.0
    if score(low) <= 0:
        low, high = 0.0, low
        if score(low) <= 0:
            return 0.0
    while score(high) > 0:
        low, high = high, 4 * high
        if high > _LARGEST_ALPHA:
            return _LARGEST_ALPHA
    return float(brentq(score, low, high, xtol=1e-12 / mu.max(), rtol=1e-12))
