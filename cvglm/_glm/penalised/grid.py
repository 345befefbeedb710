"""glmnet's default lambdas, and its rule for ending them early."""

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._families import Family, links
from cvglm._families.variances import Power
from cvglm._glm.penalised.net import ElasticNet, means_and_spreads
from cvglm._glm.penalised.single import fit_free_columns
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit

_COUNT = 100
_LEAST_RATIO = 1e-4
_LEAST_RATIO_IF_WIDE = 1e-2  # with more columns than rows, the fit is saturated by then
_LEAST_L1_RATIO = 1e-3  # no lambda zeroes a ridge, so its grid starts where this mix would
# The first lambda is raised by this share, so that rounding lets no column in.
_HEADROOM = 1e-9
_NEGLIGIBLE = 1e-12  # a slope below this share of the sum of its terms is rounding

# The defaults of glmnet.control().
_FEWEST = 5
_MOST_EXPLAINED = 0.999
_LEAST_GAIN = 1e-5


def default_lambdas(problem: Problem, net: ElasticNet) -> Floats:
    """Down from the least lambda that zeroes every penalised column. Empty if all lambdas do."""
    problem = problem.restricted(problem.weights > 0)
    (n, p), weights = problem.X.shape, problem.weights / problem.weights.sum()
    free, fit = fit_free_columns(problem, net, np.ones(n, dtype=bool))
    eta = fit.predictor(free)
    scores, curvatures = (
        weights * own for own in fit.family.derivatives(problem.y, eta, observed=False)
    )
    means, spreads = means_and_spreads(problem.X, weights)
    slopes = scores @ problem.X
    if problem.intercept is not None:  # the scores sum to zero but for the fit's tolerance
        slopes -= means * scores.sum()
    rounding = _NEGLIGIBLE * (curvatures @ (np.abs(eta) + (not fit.family.is_linear)))
    is_moved = ~net.is_free & (spreads > 0) & (np.abs(slopes) > rounding * spreads)
    if not is_moved.any():
        return np.empty(0)
    largest = np.max(np.abs(slopes[is_moved]) / net.sizes(spreads)[is_moved])
    ratio = _LEAST_RATIO_IF_WIDE if n < p - (problem.intercept is not None) else _LEAST_RATIO
    lambdas = largest / max(net.l1_ratio, _LEAST_L1_RATIO) * np.geomspace(1, ratio, _COUNT)
    lambdas[0] *= 1 + _HEADROOM
    return lambdas


def null_deviance(problem: Problem) -> float:
    """Of the intercept and the offset alone, over the total weight."""
    is_intercept = np.arange(problem.X.shape[1]) == problem.intercept
    everyone = np.ones(len(problem.y), dtype=bool)
    return deviance(*fit_free_columns(problem, ElasticNet(1.0, True, is_intercept), everyone))


def deviance(problem: Problem, fit: Fit) -> float:
    """Over the total weight."""
    deviances = problem.family.deviance(problem.y, fit.predictor(problem))
    return float(np.average(np.where(problem.weights > 0, deviances, 0), weights=problem.weights))


def is_saturated(family: Family, explained: list[float]) -> bool:
    """Whether the path ends here, given the share of the deviance that each fit so far explains."""
    if len(explained) < _FEWEST:
        return False
    last, gain = explained[-1], explained[-1] - explained[-2]
    if family.is_linear:
        return last > _MOST_EXPLAINED or gain < _LEAST_GAIN * last
    if family.variance == Power(1) and family.link == links.Log():
        return last > _MOST_EXPLAINED or last - explained[-_FEWEST] < 10 * _LEAST_GAIN * last
    return last > _MOST_EXPLAINED or gain < _LEAST_GAIN
