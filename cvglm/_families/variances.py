"""Variance functions, each with its deviance and the responses that it accepts.

``rest`` is ``1 - mu`` from the link. Only the binomial reads it.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._families import links
from cvglm._families.links import INF


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """``y log(y / mu)``, which is zero at ``y = 0``."""
    return y * np.log((y + 1e-150) / mu)


@dataclass(frozen=True)
class Variance:
    needs_rest: ClassVar[bool] = False

    @property
    def means(self) -> tuple[float, float]:
        return (0.0, INF)

    @property
    def responses(self) -> str:
        """The accepted responses, in words."""
        return "zero or more"

    def accepts(self, y: Floats) -> Bools:
        return (y >= self.means[0]) & (y <= self.means[1])

    def canonical_gain(self, link: links.Link) -> float | None:
        """``slope / variance``, for the link that makes it a constant."""
        return None

    def starting_means(self, y: Floats, weights: Floats) -> Floats:
        """Where R starts. It decides the answer only when the data are separated."""
        return y + 0.1

    def value(self, mu: Floats, rest: Floats) -> Floats:
        raise NotImplementedError

    def derivative(self, mu: Floats) -> Floats:
        raise NotImplementedError

    def deviance(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        raise NotImplementedError


class Binomial(Variance):
    needs_rest = True
    means = (0.0, 1.0)
    responses = "between 0 and 1"

    def canonical_gain(self, link: links.Link) -> float | None:
        return 1.0 if link == links.Logit() else None

    def starting_means(self, y: Floats, weights: Floats) -> Floats:
        return (weights * y + 0.5) / (weights + 1)

    def value(self, mu: Floats, rest: Floats) -> Floats:
        return mu * rest

    def derivative(self, mu: Floats) -> Floats:
        return 1 - 2 * mu

    def deviance(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        return 2 * (_y_log_ratio(y, mu) + _y_log_ratio(1 - y, rest))


@dataclass(frozen=True)
class Power(Variance):
    """``mu ** exponent``: Gaussian (0), Poisson (1), Gamma (2), inverse Gaussian (3), Tweedie."""

    exponent: float

    @property
    def means(self) -> tuple[float, float]:
        return (-INF if self.exponent == 0 else 0.0, INF)

    @property
    def responses(self) -> str:
        return "above zero" if self.exponent >= 2 else "zero or more"

    def accepts(self, y: Floats) -> Bools:
        return y > 0 if self.exponent >= 2 else super().accepts(y)

    def canonical_gain(self, link: links.Link) -> float | None:
        if link != links.power(1 - self.exponent):
            return None
        return 1.0 if self.exponent == 1 else 1 / (1 - self.exponent)

    def starting_means(self, y: Floats, weights: Floats) -> Floats:
        return y + 0.1 if 0 < self.exponent < 2 else y

    def value(self, mu: Floats, rest: Floats) -> Floats:
        return mu if self.exponent == 1 else mu**self.exponent

    def derivative(self, mu: Floats) -> Floats:
        return self.exponent * mu ** (self.exponent - 1) if self.exponent else np.zeros_like(mu)

    def deviance(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        if self.exponent == 0:
            return (y - mu) ** 2
        if self.exponent == 1:
            return 2 * (_y_log_ratio(y, mu) - (y - mu))
        if self.exponent == 2:
            return 2 * ((y - mu) / mu - np.log(y / mu))
        a, b = 1 - self.exponent, 2 - self.exponent
        return np.where(mu > 0, 2 * (y**b / (a * b) - y * mu**a / a + mu**b / b), np.nan)


@dataclass(frozen=True)
class NegativeBinomial(Variance):
    """``mu + alpha mu**2``, where ``alpha`` is one over R's theta and zero is the Poisson."""

    alpha: float

    def value(self, mu: Floats, rest: Floats) -> Floats:
        return mu * (1 + self.alpha * mu)

    def derivative(self, mu: Floats) -> Floats:
        return 1 + 2 * self.alpha * mu

    def deviance(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        alpha, excess = self.alpha, y - mu
        if alpha:
            excess = (y + 1 / alpha) * (np.log1p(alpha * y) - np.log1p(alpha * mu))
        return 2 * (_y_log_ratio(y, mu) - excess)

    def alpha_score(self, y: Floats, mu: Floats) -> Floats:
        """The part of each log likelihood's derivative in ``alpha`` that involves the mean."""
        return mu * (mu - y) / (1 + self.alpha * mu) - mu * mu * _log_shortfall(self.alpha * mu)

    def alpha_score_of_counts(self, y: Floats) -> Floats:
        """The rest of that derivative: the sum of ``k / (1 + alpha k)`` over ``k < y``."""
        alpha = self.alpha
        if alpha > 0.01:
            from scipy.special import digamma

            return (y - (digamma(y + 1 / alpha) - digamma(1 / alpha)) / alpha) / alpha
        # The digammas cancel near the Poisson limit, where their asymptotic series is exact.
        shrink = 1 / (1 + alpha * y)
        series = (1 - shrink**2) / 12 - alpha**2 * (1 - shrink**4) / 120
        return y * y * _log_shortfall(alpha * y) - y * shrink / 2 - series


def _log_shortfall(x: Floats) -> Floats:
    """``(x - log(1 + x)) / x**2``."""
    return np.where(x < 1e-4, 1 / 2 - x * (1 / 3 - x / 4), (x - np.log1p(x)) / (x * x))
