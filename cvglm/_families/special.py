"""Small differences of logarithms and gamma functions, computed without the large terms.

A likelihood at counts near 1e9 is a sum of terms near 1e10 that leaves about 10. Writing it with
these remainders keeps its digits, as in Loader (2000), "Fast and accurate computation of binomial
probabilities".
"""

import numpy as np
from numpy.polynomial.polynomial import polyval

from cvglm._common.arrays import Floats

# Added to a response so that zero times its logarithm is zero. It changes no other response.
TINY = 1e-150

# Below this size, ``x - log(1 + x)`` loses more digits than seven terms of its series leave out.
_SMALL_EXCESS = 0.01
_EXCESS_SERIES = (-1.0) ** np.arange(7) / np.arange(2, 9)

# Stirling's series in 1 / x**2, which these terms make exact to 1e-15 where 1 / x is below 0.05.
_STIRLING_RANGE = 0.05
_STIRLING_SERIES = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188])
_STIRLING_SLOPE_SERIES = _STIRLING_SERIES * np.arange(1, 10, 2)


def half_poisson_deviance(y: Floats, mu: Floats) -> Floats:
    """``y log(y / mu) - (y - mu)``, or NaN at a negative mean.

    Both terms are taken from the same rounded ratio, so that its rounding cancels with them.
    """
    ratio = (y + TINY) / mu
    deviance = np.log(ratio)
    deviance *= y
    ratio -= 1
    ratio *= mu
    deviance -= ratio
    return deviance


def log_shortfall(excess: Floats, ratio: Floats) -> Floats:
    """``(x - log(1 + x)) / x**2``, from ``excess = x`` and ``ratio = 1 + x``, each accurate."""
    shortfall = (ratio - 1 - np.log(ratio)) / (ratio - 1) ** 2
    is_small = np.abs(excess) < _SMALL_EXCESS
    shortfall[is_small] = polyval(excess[is_small], _EXCESS_SERIES)
    return shortfall


def stirling_error(t: Floats) -> Floats:
    """``log Gamma(x)`` less Stirling's approximation, at ``x = 1 / t``. It is zero at ``t = 0``."""
    from scipy.special import gammaln

    error = t * polyval(t * t, _STIRLING_SERIES)
    x = 1 / t[t > _STIRLING_RANGE]
    error[t > _STIRLING_RANGE] = gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return error


def stirling_error_slope(t: Floats) -> Floats:
    """The derivative of ``stirling_error`` in ``t``."""
    from scipy.special import digamma

    slope = polyval(t * t, _STIRLING_SLOPE_SERIES)
    x = 1 / t[t > _STIRLING_RANGE]
    slope[t > _STIRLING_RANGE] = x * x * (np.log(x) - digamma(x)) - x / 2
    return slope
