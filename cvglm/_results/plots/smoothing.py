"""The mean response as a smooth function of the held-out prediction, with a confidence band.

The curve is a GLM on a restricted cubic spline of the prediction. Its link keeps the curve and the
band among the valid means. The band is pointwise, and takes the predictions as given. It rests on
the sandwich variance, so it allows for overdispersion and for entries of one cluster.
"""

from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._families import Family, links, resolve_family
from cvglm._formula.functions.restricted_splines import rcs
from cvglm._formula.functions.training import Training
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import gram, quadratic_forms
from cvglm._glm.problem import Problem
from cvglm._glm.single import Status

LEVEL = 0.95
_POINTS = 200
_SAMPLE_FOR_KNOTS = (20, 100, 1000)  # the effective sizes from which there are 3, 4 and 5 knots
_LEAST_KNOT_GAP = 0.08  # as a share of the range between the outer knots; closer ones only wiggle
_CERTAIN = 1e-10  # a probability nearer than this to 0 or 1 has no digits left on the logit scale


class Curve(NamedTuple):
    """Each array is (points,)."""

    predicted: Floats
    mean: Floats
    low: Floats
    high: Floats


def smoothing_family(family: Family, least_prediction: float) -> Family:
    """The model's variance, with a link under which any curve gives valid means."""
    if family.is_binomial:
        return resolve_family("binomial")
    if family.variance.means[0] == 0 and least_prediction > 0:
        return Family(family.name, family.variance, links.Log())
    return resolve_family("gaussian")


def to_link_scale(family: Family, means: Floats) -> Floats:
    return family.link.predictor(
        means.clip(_CERTAIN, 1 - _CERTAIN) if family.is_binomial else means
    )


def calibration_curve(
    family: Family, predicted: Floats, observed: Floats, weights: Floats, clusters: Ints
) -> Curve | None:
    """``predicted`` rises. There is no curve if it is constant, or separates the outcomes."""
    from scipy.special import stdtrit

    eta = to_link_scale(family, predicted)
    cluster_count = int(np.count_nonzero(np.bincount(clusters)))
    if eta[0] == eta[-1] or cluster_count < 3:
        return None
    x = (eta - eta[0]) / (eta[-1] - eta[0])
    size = _effective_size(family, observed, weights, cluster_count)
    _, information = family.derivatives(observed, eta, observed=False)
    knots = _knots(x, weights * np.sqrt(information), size)
    X = _columns(x, knots)
    zeros = np.zeros(len(x)), np.zeros(X.shape[1])
    problem = Problem(X, observed, weights / weights.mean(), *zeros, family, intercept=0)
    with np.errstate(all="ignore"):
        fit = fit_model(problem, np.ones(len(x), dtype=bool))
    if fit.status != Status.CONVERGED:
        return None
    beta = fit.coefficients(problem)
    covariance = _sandwich(problem, X @ beta, clusters)

    # Points that are even on either scale, so that the curve is smooth on a log axis too.
    even = to_link_scale(family, np.linspace(predicted[0], predicted[-1], _POINTS))
    grid = np.union1d(np.linspace(eta[0], eta[-1], _POINTS), even)
    at_grid = _columns((grid - eta[0]) / (eta[-1] - eta[0]), knots)
    se = np.sqrt(quadratic_forms(at_grid, covariance).clip(min=0))
    margin = se * stdtrit(max(cluster_count - X.shape[1], 1), (1 + LEVEL) / 2)
    centre = at_grid @ beta
    with np.errstate(over="ignore"):
        return Curve(*map(family.link.mean, (grid, centre, centre - margin, centre + margin)))


def _effective_size(family: Family, observed: Floats, weights: Floats, clusters: int) -> float:
    """About how many rows inform the curve. With a rare outcome it is those that have it."""
    if family.is_linear:
        return clusters
    share = np.average(observed > 0, weights=weights)
    if family.is_binomial:
        share = min(share, np.average(observed < 1, weights=weights))
    return float(clusters * share)


def _knots(x: Floats, weights: Floats, size: float) -> Floats:
    """At quantiles of ``x``.

    The weights lean toward the rows with more information, so that a rare outcome has its knots
    where it happens. With the information itself, and not its root, low counts would get none.
    """
    count = 2 + int(np.searchsorted(_SAMPLE_FOR_KNOTS, size, side="right"))
    running = weights.cumsum()
    first, *others = x[np.searchsorted(running, np.linspace(0.05, 0.95, count) * running[-1])]
    knots = [first]
    for knot in others:
        if knot - knots[-1] > _LEAST_KNOT_GAP * (others[-1] - first):
            knots.append(knot)
    return np.array(knots)


def _columns(x: Floats, knots: Floats) -> Floats:
    """(len(x), columns), with an intercept. Fewer than three knots give a straight line."""
    spline = x if len(knots) < 3 else rcs(Training(), x, knots)
    return np.asfortranarray(np.column_stack([np.ones(len(x)), spline]))


def _sandwich(problem: Problem, eta: Floats, clusters: Ints) -> Floats:
    """The coefficients' covariance. Leverage shrinks a residual, which is undone as in HC3."""
    X = problem.X
    score, curvature = problem.family.derivatives(problem.y, eta, observed=False)
    information = problem.weights * curvature
    inverse = np.linalg.pinv(gram(X, information), hermitian=True)
    # A cluster's leverage can pass 1, where it settles a coefficient by itself. Capping it keeps
    # the band finite.
    leverage = np.bincount(clusters, information * quadratic_forms(X, inverse)).clip(max=0.75)
    totals = np.array([np.bincount(clusters, problem.weights * score * own) for own in X.T])
    totals = totals / (1 - leverage)
    return inverse @ (totals @ totals.T) @ inverse
