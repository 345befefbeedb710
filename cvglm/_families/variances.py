"""Variance functions, each with its deviance and the responses that it accepts.

Everything works row by row, on arrays that broadcast, and leaves the prior weights out. ``rest`` is
``1 - mu`` as the link computes it, with all its digits. Only the binomial reads it.

Reference: McCullagh and Nelder (1989), Generalized Linear Models, 2nd edition, chapters 2 and 9.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._families import links, special
from cvglm._families.links import INF


@dataclass(frozen=True)
class Variance:
    """The variance of a response as a function of its mean, up to the dispersion."""

    needs_rest: ClassVar[bool] = False

    @property
    def means(self) -> tuple[float, float]:
        """The open interval of valid means."""
        return (0.0, INF)

    @property
    def responses(self) -> str:
        """The accepted responses, in words."""
        return "zero or more"

    def accepts(self, y: Floats) -> Bools:
        return (y >= self.means[0]) & (y <= self.means[1])

    def canonical_gain(self, link: links.Link) -> float | None:
        """The link's slope over the variance, if ``link`` is canonical and so makes it constant."""
        return None

    def starting_means(self, y: Floats, weights: Floats) -> Floats:
        """Where R starts. It decides the answer only when the data are separated."""
        return y + 0.1

    def value(self, mu: Floats, rest: Floats) -> Floats:
        raise NotImplementedError

    def derivative(self, mu: Floats) -> Floats:
        raise NotImplementedError

    def deviance(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        """Twice the integral of ``(y - t) / variance(t)`` from ``mu`` to ``y``."""
        raise NotImplementedError

    def log_link_gain(self, mu: Floats, rest: Floats) -> Floats:
        """``mu / variance``, which stays finite at means whose variance overflows."""
        raise NotImplementedError

    def log_link_curvature(self, y: Floats, mu: Floats, gain: Floats) -> Floats:
        """The observed curvature under the log link, given ``log_link_gain``.

        Far above its response, a row's curvature may be tiny. The general formula would give it as
        the difference of two terms that are not.
        """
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
        # The successes and the failures are two Poisson counts whose linear terms cancel.
        deviance = special.half_poisson_deviance(y, mu)
        deviance += special.half_poisson_deviance(1 - y, rest)
        deviance *= 2
        return deviance

    def log_link_gain(self, mu: Floats, rest: Floats) -> Floats:
        return 1 / rest

    def log_link_curvature(self, y: Floats, mu: Floats, gain: Floats) -> Floats:
        return (1 - y) * mu * gain * gain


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
            return 2 * special.half_poisson_deviance(y, mu)
        ratio = y / mu
        log_ratio = np.log(ratio)
        if self.exponent == 2:
            return 2 * (ratio - 1 - log_ratio)
        # The textbook's three powers cancel where y is near mu, or the exponent is near 1 or 2.
        a, b = 1 - self.exponent, 2 - self.exponent
        first = np.where(y > 0, ratio * np.expm1(a * log_ratio) / a, 0.0)
        return 2 * mu**b * (first - np.expm1(b * log_ratio) / b)

    def log_link_gain(self, mu: Floats, rest: Floats) -> Floats:
        return mu ** (1 - self.exponent)

    def log_link_curvature(self, y: Floats, mu: Floats, gain: Floats) -> Floats:
        return gain * ((2 - self.exponent) * mu + (self.exponent - 1) * y)


@dataclass(frozen=True)
class NegativeBinomial(Variance):
    """``mu + alpha mu**2``, where ``alpha`` is one over R's theta and zero is the Poisson.

    A row's log density is that of the saturated model, in which ``mu = y``, less half its deviance.
    Neither part is large where the whole is small, so each is differentiated by itself.
    """

    alpha: float

    def value(self, mu: Floats, rest: Floats) -> Floats:
        return mu * (1 + self.alpha * mu)

    def derivative(self, mu: Floats) -> Floats:
        return 1 + 2 * self.alpha * mu

    def deviance(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        alpha = self.alpha
        if not alpha:
            return 2 * special.half_poisson_deviance(y, mu)
        # This is y log(y (1 + alpha mu) / (mu (1 + alpha y))) less theta times the logarithm of
        # (1 + alpha y) / (1 + alpha mu). Each ratio is turned to lie above 1, for log1p.
        low, high = np.minimum(y, mu), np.maximum(y, mu)
        gap = high - low
        of_count = y * np.log1p(gap / ((low + special.TINY) * (1 + alpha * high)))
        of_theta = np.log1p(alpha * gap / (1 + alpha * low)) / alpha
        return 2 * np.abs(of_count - of_theta)

    def log_link_gain(self, mu: Floats, rest: Floats) -> Floats:
        return 1 / (1 + self.alpha * mu)

    def log_link_curvature(self, y: Floats, mu: Floats, gain: Floats) -> Floats:
        return mu * gain * gain * (1 + self.alpha * y)

    def saturated_log_density(self, y: Floats) -> Floats:
        """The log density at ``mu = y``, less the Poisson's. It falls as ``alpha`` grows."""
        alpha = self.alpha
        errors = special.stirling_error(np.append(alpha / (1 + alpha * y), alpha))
        return errors[:-1] - errors[-1] - np.log1p(alpha * y) / 2

    def alpha_score_of_counts(self, y: Floats) -> Floats:
        """The derivative in ``alpha`` of ``saturated_log_density``."""
        shrinkage = 1 / (1 + self.alpha * y)
        slopes = special.stirling_error_slope(self.alpha * np.append(shrinkage, 1.0))
        return slopes[:-1] * shrinkage**2 - slopes[-1] - y * shrinkage / 2

    def alpha_score(self, y: Floats, mu: Floats) -> Floats:
        """The derivative in ``alpha`` of the rest of the log density: minus half the deviance."""
        inflation = 1 + self.alpha * mu
        residual = (y - mu) / inflation
        ratio = (1 + self.alpha * y) / inflation
        return residual**2 * special.log_shortfall(self.alpha * residual, ratio)
