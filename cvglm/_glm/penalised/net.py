"""The elastic-net penalty, and how a set of training rows scales it.

Reference: Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear
models via coordinate descent", Journal of Statistical Software 33.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks

# The absolute-value penalty of a column that must stay at zero. Infinity times that zero is NaN.
EXCLUDED = 1e300
_LARGEST_RIDGE = 1e150  # as good as infinite, and its products stay finite


@dataclass(frozen=True)
class Strengths:
    """The penalty ``sum(l1 * |beta| + l2 * beta**2 / 2)``. Both are (p,), or (B, p)."""

    l1: Floats
    l2: Floats

    def __getitem__(self, part: int | Ints | slice) -> "Strengths":
        return Strengths(self.l1[part], self.l2[part])

    def times(self, factor: Floats | float) -> "Strengths":
        l1 = np.where(self.is_excluded, EXCLUDED, np.minimum(factor * self.l1, EXCLUDED))
        return Strengths(l1, np.minimum(factor * self.l2, _LARGEST_RIDGE))

    def value(self, beta: Floats) -> Floats:
        return np.sum(np.abs(beta) * (self.l1 + self.l2 * np.abs(beta) / 2), axis=-1)

    @property
    def is_excluded(self) -> Bools:
        return self.l1 >= EXCLUDED


@dataclass(frozen=True)
class ElasticNet:
    """All of a penalty but its lambda. It is added to half the deviance over the total weight."""

    l1_ratio: float
    standardize: bool
    is_free: Bools  # (p,): the intercept, and the columns that are kept out of the penalty

    def sizes(self, spreads: Floats, scales: Floats | float = 1.0) -> Floats:
        """What turns a coefficient into the one that is penalised, and 0 for a free one.

        The coefficients are of columns that were divided by ``scales``, and then have ``spreads``.
        """
        return np.where(self.is_free, 0.0, spreads if self.standardize else 1 / scales)

    def strengths(
        self, spreads: Floats, response_spreads: Floats | float, scales: Floats | float = 1.0
    ) -> Strengths:
        """At a lambda of 1. As in glmnet, a column that is constant in training is left out."""
        sizes = self.sizes(spreads, scales)
        l1 = np.where((spreads == 0) & ~self.is_free, EXCLUDED, self.l1_ratio * sizes)
        # A constant response is fitted by the free columns alone, so any scale will do for it.
        divisors = np.where(np.greater(response_spreads, 0), response_spreads, 1.0)
        l2 = (1 - self.l1_ratio) * sizes * (sizes / divisors)
        return Strengths(l1, np.broadcast_to(l2, l1.shape))


def means_and_spreads(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The columns' means and standard deviations, under ``weights`` that sum to 1.

    A column that is constant on the rows with weight has a spread of exactly zero.
    """
    origin = X[int(weights.argmax())]
    ranges = np.maximum(X.max(axis=0) - origin, origin - X.min(axis=0))
    ranges[ranges == 0] = 1  # dividing by them keeps huge and tiny columns' squares in range
    shift = sum(weights[rows] @ (X[rows] - origin) for rows in chunks(len(X)))
    squares = sum(
        weights[rows] @ np.square((X[rows] - origin - shift) / ranges) for rows in chunks(len(X))
    )
    return origin + shift, np.sqrt(squares) * ranges


def response_spread(residuals: Floats, weights: Floats, *, has_intercept: bool) -> float:
    """glmnet's scale for a Gaussian response less its offset, by which it divides the ridge."""
    (mean,), (spread,) = means_and_spreads(residuals[:, None], weights)
    return float(spread if has_intercept else np.hypot(mean, spread))
