"""How far a confidence interval reaches on each side of a cross-validated metric.

A sample that misses the rare large losses has both a low mean and a low standard error, so the
studentised mean is skewed and the usual interval ends too soon on that side. Each correction here
can only lengthen Student's interval. docs/intervals.md has the coverage that they give.
"""

from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._metrics.dependence import Dependence
from cvglm._metrics.uncertainty import Contributions

# Edgeworth's term for the pairs holds only while the plain variance dominates, so it is halved, and
# fades with this power of the plain variance's share. Both were chosen by simulation.
_WEIGHT_OF_PAIRS = 0.5
_FADING_OF_PAIRS = 3
_ROUNDING = 1e-12  # a share of the variance this small is the solvers' noise, which has no shape
_LEAST_SKEWNESS = 1e-6  # below this, Hall's formula is 0 / 0 to rounding and changes nothing


class Margins(NamedTuple):
    se: float  # with the covariance term
    below: float
    above: float


def margins(
    contributions: Contributions, dependence: Dependence, level: float, mean: float = np.inf
) -> Margins:
    """``mean`` is that of the contributions, if they are losses that start from zero."""
    from scipy.special import ndtri, stdtrit

    plain, deviations = contributions.spread(), contributions.deviations
    se = float(np.hypot(plain.se, np.sqrt(dependence.covariance)))
    if not se > 0:
        return Margins(se, se, se)
    probability, share = (1 + level) / 2, (plain.se / se) ** 2
    skewness, kurtosis = _shape_of_mean(deviations, plain.se) if share > _ROUNDING else (0.0, 0.0)
    # Heavy tails make the variance itself uncertain. This is Satterthwaite's rule for that.
    quantile = stdtrit(1 / (1 / plain.degrees_of_freedom + max(kurtosis, 0) / 2), probability)
    pairs = dependence.skew / se * share * (ndtri(probability) ** 2 + 1)
    pairs *= _WEIGHT_OF_PAIRS * share**_FADING_OF_PAIRS
    student = stdtrit(plain.degrees_of_freedom, probability)
    # A few units that happen to have no large loss show no skew either. But a loss cannot fall
    # below zero, so we allow for the skewness of a gamma variable with this mean and spread.
    as_gamma = _hall(student, 2 * plain.se / mean * share**1.5) if mean > 0 else student

    def reach(side: int, least: float) -> float:
        skewed = _hall(quantile, side * skewness * share**1.5) + max(side * pairs, 0)
        return float(se * max(skewed, least) + max(-side * dependence.bias, 0))

    return Margins(se, reach(-1, student), reach(1, max(student, as_gamma)))


def _shape_of_mean(deviations: Floats, se: float) -> tuple[float, float]:
    """The skewness and the excess kurtosis of the metric, from Fisher's k-statistics."""
    count, independent_se = len(deviations), float(np.linalg.norm(deviations))
    if count < 4 or not independent_se * se > 0:
        return 0.0, 0.0
    scaled = deviations / independent_se
    squares = scaled * scaled
    skewness = squares @ scaled * count * np.sqrt(count - 1) / (count - 2)
    excess = count * (squares @ squares) - 3
    kurtosis = ((count + 1) * excess + 6) * (count - 1) / ((count - 2) * (count - 3))
    # Units that overlap or follow each other in time are worth fewer independent ones.
    worth = float(np.clip(count**2 / (count - 1) * (independent_se / se) ** 2, 2, count))
    return float(skewness / np.sqrt(worth)), float(kurtosis / worth)


def _hall(quantile: float, skewness: float) -> float:
    """How many standard errors an interval reaches above a mean with this skewness.

    It inverts the cubic of Hall (1992), "On the removal of skewness by transformation", Journal of
    the Royal Statistical Society B 54.
    """
    if abs(skewness) < _LEAST_SKEWNESS:
        return quantile
    return float(3 / skewness * (1 - np.cbrt(1 - skewness * (quantile + skewness / 6))))
