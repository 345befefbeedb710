"""The negative binomial, with its dispersion estimated by maximum likelihood.

The work is in ``alpha = 1 / theta``, in which the likelihood is smooth down to the Poisson at zero.
The *profile* is the log likelihood at the best coefficients for each alpha. It can have several
maxima: a small alpha bends the fit towards an outlier, and a large one lets the outlier go.

So the profile is evaluated on a grid, outwards from a guess, until a bound rules out the rest. It
is ``S(alpha) - D(alpha) / 2``, where ``S`` is the saturated log likelihood and ``D`` the least
penalised deviance. A row's deviance is the integral of ``2 (y - t) / (t + alpha t**2)`` from its
mean to ``y``. Hence ``D`` falls as alpha grows, while ``alpha D`` rises; and ``S`` falls. One fit
therefore bounds the profile at all other alphas.

Reference for the model: Lawless (1987), "Negative binomial and mixed Poisson regression",
Canadian Journal of Statistics 15.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status
from cvglm._glm.solver import fit_coefficients
from cvglm._glm.tolerances import ALPHA_GRID_RATIO, ALPHA_TOLERANCE, FINE_GRID_SIZE, FLAT_PROFILE
from cvglm._glm.training import TrainingSet


def fit_with_theta(
    problem: Problem, training: Bools, leading: Ints | None, start: Fit | None = None
) -> Fit:
    """The highest maximum in the coefficients and alpha. The arguments are as in ``fit_model``."""
    rows = TrainingSet.select(problem, training, leading)
    if not rows.problem.y.any():  # counts that are all zero show no overdispersion
        return fit_coefficients(rows.with_alpha(0.0))
    first = fit_coefficients(rows.with_alpha(1.0), start)
    # Which rows are separated does not depend on alpha, and their likelihood is 1 at any alpha.
    if first.finite is not None:
        staying = first.directions(rows.problem.X) == 0
        finite = fit_with_theta(rows.problem, staying, leading)
        if finite.status == Status.FAILED:
            return finite
        assert isinstance(finite.family.variance, NegativeBinomial)
        fit = fit_coefficients(rows.with_alpha(finite.family.variance.alpha))
        return replace(fit, has_rival=finite.has_rival)
    try:
        return _Profile(rows, first).maximum()
    except _FitFailedError as failure:
        return failure.fit


def fit_at_alpha(
    problem: Problem, alpha: float, leading: Ints | None, start: Fit | None = None
) -> Fit:
    """Fit all rows with the dispersion fixed. The other arguments are as in ``fit_model``."""
    rows = TrainingSet.select(problem, np.ones(len(problem.y), dtype=bool), leading)
    return fit_coefficients(rows.with_alpha(alpha), start)


@dataclass
class _FitFailedError(Exception):
    """The profile is unknown at some alpha, so its maximum is unknown too."""

    fit: Fit


@dataclass(frozen=True)
class _ProfilePoint:
    fit: Fit
    deviance: float  # penalised
    log_likelihood: float  # less a constant
    slope: float  # in alpha


class _Profile:
    """The profile log likelihood, which remembers the points where it was evaluated."""

    def __init__(self, rows: TrainingSet, first: Fit) -> None:
        self._rows, self._first = rows, first
        self._counts, places = np.unique(rows.problem.y, return_inverse=True)
        self._frequencies = np.bincount(places, rows.problem.weights)
        # Below this alpha, every row's variance is within a factor of two of the Poisson's.
        self._small_alpha = 1 / max(float(self._counts[-1]), 1.0)
        self._points: dict[float, _ProfilePoint] = {}

    def maximum(self) -> Fit:
        self._explore()
        peaks = self._peaks()
        if flat := [peak for peak in peaks if peak > 0 and self._is_flat(peak)]:
            for peak in flat:
                for ratio in np.geomspace(1 / ALPHA_GRID_RATIO, ALPHA_GRID_RATIO, FINE_GRID_SIZE):
                    self._at(peak * float(ratio))
            peaks = self._peaks()
        highest = max(map(self._at, peaks), key=lambda point: point.log_likelihood)
        return replace(highest.fit, has_rival=len(peaks) > 1)

    def _peaks(self) -> list[float]:
        """The local maxima that the points so far reveal."""
        grid = sorted(self._points)
        # An end of the grid counts as a peak if the profile rises towards it, as at the Poisson.
        ends = ((grid[0], -1), (grid[-1], 1))
        peaks = [alpha for alpha, outwards in ends if outwards * self._at(alpha).slope >= 0]
        for low, high in pairwise(grid):
            if self._at(low).slope > 0 >= self._at(high).slope:
                peaks.append(self._peak_between(low, high))
        return peaks

    def _is_flat(self, peak: float) -> bool:
        """Whether the coefficients, by following alpha, take away most of this peak's curvature."""
        apart = np.sqrt(ALPHA_TOLERANCE) * peak  # nearer points have slopes that are only error
        others = (alpha for alpha in self._points if abs(alpha - peak) > apart)
        near = min(others, key=lambda alpha: abs(alpha - peak))
        eta = self._rows.objective.Z @ self._at(peak).fit.beta + self._rows.problem.offset
        return abs(self._at(near).slope) < FLAT_PROFILE * abs(self._score(near, eta))

    def _explore(self) -> None:
        """Evaluate the grid from the guess downwards and then upwards, as far as is needed."""
        small = self._small_alpha
        alpha = guess = self._guess()
        while not self._is_beaten_below(alpha) and alpha > 0:
            alpha = max((alpha + small) / ALPHA_GRID_RATIO - small, 0.0)
        alpha = (guess + small) * ALPHA_GRID_RATIO - small
        while not self._is_beaten_above(alpha):
            alpha = (alpha + small) * ALPHA_GRID_RATIO - small

    def _peak_between(self, low: float, high: float) -> float:
        """The root of the slope, which is positive at ``low`` and not at ``high``."""
        from scipy.optimize import brentq

        tolerance = ALPHA_TOLERANCE * (low + self._small_alpha)
        mean = self._frequencies @ self._counts / self._frequencies.sum()

        def straightened(alpha: float) -> float:
            # The information falls about as this factor grows, so the product is nearly linear.
            return self._at(alpha).slope * (1 + alpha * mean) ** 2

        def distance(alpha: float) -> float:
            # An exact zero spares Brent's method the fits with which it would close the bracket.
            estimate = straightened(alpha) / (straightened(low) - straightened(high)) * (high - low)
            return estimate if abs(estimate) > tolerance else 0.0

        return float(brentq(distance, low, high, xtol=tolerance))

    def _guess(self) -> float:
        """A moment estimate of alpha from the first fit, in which no mean has a large weight."""
        problem = self._rows.problem
        mu = self._first.family.predict(self._first.predictor(problem)).clip(0, self._counts[-1])
        weights = problem.weights / (1 + mu) ** 2
        excess = weights @ ((problem.y - mu) ** 2 - mu) / (weights @ mu**2)
        return max(float(excess), 0.0)

    def _is_beaten_below(self, alpha: float) -> bool:
        # Lower down the deviance is larger, and the saturated term is at most its value at zero.
        return -self._at(alpha).deviance / 2 < self._best()

    def _is_beaten_above(self, alpha: float) -> bool:
        # Bound each further cell of the grid, until the saturated term alone is too low.
        deviance, best, low = self._at(alpha).deviance, self._best(), alpha
        while (saturated := self._saturated(low)) >= best:
            low *= ALPHA_GRID_RATIO
            if saturated - deviance * alpha / low / 2 >= best:
                return False
        return True

    def _best(self) -> float:
        return max(point.log_likelihood for point in self._points.values())

    def _saturated(self, alpha: float) -> float:
        densities = NegativeBinomial(alpha).saturated_log_density(self._counts)
        return float(self._frequencies @ densities)

    def _at(self, alpha: float) -> _ProfilePoint:
        if alpha not in self._points:
            self._points[alpha] = self._evaluate(alpha)
        return self._points[alpha]

    def _evaluate(self, alpha: float) -> _ProfilePoint:
        nearest = min(self._points, key=lambda known: abs(known - alpha), default=None)
        rows = self._rows.with_alpha(alpha)
        fit = fit_coefficients(rows, self._first if nearest is None else self._points[nearest].fit)
        if fit.status == Status.FAILED or fit.finite is not None:
            raise _FitFailedError(replace(fit, status=Status.FAILED))
        point = rows.objective.at(fit.beta)
        log_likelihood = self._saturated(alpha) - point.value / 2
        # The coefficients are at their best, so the profile's slope is the score for alpha.
        return _ProfilePoint(fit, point.value, log_likelihood, self._score(alpha, point.eta))

    def _score(self, alpha: float, eta: Floats) -> float:
        """The log likelihood's derivative in alpha, with the predictors held at ``eta``."""
        problem = self._rows.problem
        family = problem.family.with_alpha(alpha)
        score = self._frequencies @ NegativeBinomial(alpha).alpha_score_of_counts(self._counts)
        for rows in chunks(len(eta)):
            score += problem.weights[rows] @ family.alpha_score(problem.y[rows], eta[rows])
        return float(score)
