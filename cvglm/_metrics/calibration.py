"""The calibration slope and intercept, from a GLM of the response on the held-out predictor.

The slope is the predictor's coefficient, and is 1 for calibrated predictions. The intercept is from
a fit with the predictor as an offset, and is 0 for them.

Reference: Cox (1958), "Two further applications of a model for binary regression", Biometrika 45.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem
from cvglm._glm.single import Status
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Cases, Predictions, Responses

# In linear ranges, for the row that moves most. Newton's method squares its error, so after a step
# this small the coefficients are good to about 1e-9.
_LAST_STEP = 1e-4
_MOST_STEPS = 8
_ROUNDING = 1e-12  # relative to the predictors: a spread or a shift this small is none


@dataclass(frozen=True)
class Calibration(Metric):
    """Both fits have the predictor as an offset, so that zero coefficients are a good start."""

    name: str
    has_slope: bool
    direction = None

    def _columns(self, cases: Cases, eta: Floats) -> Floats:
        """(1 or 2, n) at these predictors. The coefficient that is wanted comes last."""
        if not self.has_slope:
            return np.ones((1, len(eta)))
        return np.array([np.ones(len(eta)), eta - cases.predictors.mean()])

    def _coefficients(self, cases: Cases) -> Floats:
        """NaN if there is no finite maximum."""
        cases = cases.where(cases.fit_weights > 0)
        eta, undefined = cases.predictors, np.full(1 + self.has_slope, np.nan)
        if not len(eta) or not np.isfinite(size := np.abs(eta).max()):
            return undefined
        if self.has_slope and np.ptp(eta) <= _ROUNDING * size:
            return undefined
        columns, weights = self._columns(cases, eta), cases.fit_weights
        if (beta := _by_newton(cases, columns, weights)) is not None:
            # On its own training rows a fit is calibrated exactly, which should not print as 1e-16.
            return beta if self.has_slope or abs(beta[0]) > _ROUNDING * size else np.zeros(1)
        problem = Problem(columns.T, cases.y, weights, eta, np.zeros(len(columns)), cases.family, 0)
        fit = fit_model(problem, np.ones(len(eta), dtype=bool))
        is_found = fit.status in (Status.CONVERGED, Status.BOUNDARY) and not fit.basis.null.size
        return fit.coefficients(problem) if is_found else undefined

    def pooled(self, cases: Cases) -> float:
        return float(self._coefficients(cases)[-1] + self.has_slope)

    def weights(self, responses: Responses) -> None:
        """The weights are those of the fit, and each row's loss has its own in it."""

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        weights, beta = cases.fit_weights, self._coefficients(cases)
        is_counted = weights > 0
        if np.isnan(beta).any():
            return np.full(len(weights), np.nan)
        cases, moved, weights = (
            cases.where(is_counted),
            moved.where(is_counted),
            weights[is_counted],
        )
        columns = self._columns(cases, cases.predictors)
        fitted = cases.predictors + beta @ columns
        _, curvature = cases.family.derivatives(cases.y, fitted, observed=True)
        sensitivity = np.linalg.pinv((columns * (weights * curvature)) @ columns.T)[-1]
        columns = self._columns(cases, moved.predictors)
        scores = weights * cases.family.score(cases.y, moved.predictors + beta @ columns)
        influence = np.zeros(len(is_counted))
        influence[is_counted] = len(is_counted) * scores * (sensitivity @ columns)
        return beta[-1] + self.has_slope + influence

    def why_undefined(self, predictions: Predictions) -> str:
        return (
            "the GLM of the response on the held-out predictor has no finite maximum. The "
            "predictions are constant or not valid means, or they separate the responses."
        )


def _by_newton(cases: Cases, columns: Floats, weights: Floats) -> Floats | None:
    """Plain Newton steps, far quicker than the full solver. None if they need its care."""
    family, beta, eta = cases.family, np.zeros(len(columns)), cases.predictors
    weighted, (score, curvature) = columns * weights, cases.derivatives
    last_moves = _LAST_STEP * np.abs(family.linear_range(eta))
    for _ in range(_MOST_STEPS):
        if (step := _solve((weighted * curvature) @ columns.T, weighted @ score)) is None:
            return None
        moves = step @ columns
        beta, eta = beta + step, eta + moves
        if family.is_bounded and not family.is_valid(eta).all():
            return None
        if family.is_linear or (np.abs(moves) < last_moves).all():
            return beta
        if cases.is_logistic:  # one exponential gives both
            means = family.link.mean(eta)
            score, curvature = cases.y - means, means * (1 - means)
        else:
            score, curvature = family.derivatives(cases.y, eta, observed=True)
    return None


def _solve(hessian: Floats, gradient: Floats) -> Floats | None:
    """For one or two coefficients. None unless the Hessian is positive definite."""
    if len(gradient) == 1:
        return gradient / hessian[0] if hessian[0, 0] > 0 else None
    (a, b), (_, c) = hessian.tolist()
    if not (a > 0 and a * c > b * b):
        return None
    return np.array([[c, -b], [-b, a]]) @ gradient / (a * c - b * b)


CALIBRATION_INTERCEPT = Calibration("calibration_intercept", has_slope=False)
CALIBRATION_SLOPE = Calibration("calibration_slope", has_slope=True)
