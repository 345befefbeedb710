"""Link functions, accurate in both tails.

statsmodels' own links clip or overflow where separated and outlying rows live, and importing
them costs half a second, so the standard ones are written here.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cvglm._common.arrays import Floats

INF = float("inf")


@dataclass(frozen=True)
class Link:
    """The map between a mean ``mu`` and a linear predictor ``eta``."""

    means: ClassVar[tuple[float, float]] = (0.0, 1.0)  # the means it can produce
    # Beyond these predictors the mean, its complement or its square leaves floating point.
    span: ClassVar[tuple[float, float]] = (-INF, INF)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def predictor(self, mu: Floats) -> Floats:
        raise NotImplementedError

    def mean(self, eta: Floats) -> Floats:
        raise NotImplementedError

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        """The derivative of the mean in the predictor, R's ``mu.eta``."""
        raise NotImplementedError

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats | float:
        """The second derivative of the mean over its first."""
        raise NotImplementedError

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        """``1 - mu``, without cancellation."""
        return 1 - mu

    def linear_range(self, eta: Floats) -> Floats:
        """The distance in ``eta`` over which the mean stays close to a low polynomial."""
        return (np.abs(eta) / 2).clip(1.0, INF)


class _Symmetric(Link):
    """The quantile function of a distribution that is symmetric about zero."""

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        return self.mean(-eta)


class Logit(_Symmetric):
    span = (-200.0, 200.0)

    def predictor(self, mu: Floats) -> Floats:
        return np.log(mu / (1 - mu))

    def mean(self, eta: Floats) -> Floats:
        odds = np.negative(eta)
        np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu * self.complement(eta, mu)

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return 1 - 2 * mu


class Probit(_Symmetric):
    span = (-37.0, 37.0)

    def predictor(self, mu: Floats) -> Floats:
        from scipy.special import ndtri

        return ndtri(mu)

    def mean(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr(eta)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return np.exp(-0.5 * eta * eta) * (2 * np.pi) ** -0.5

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return -eta


class Cauchit(_Symmetric):
    span = (-1e50, 1e50)

    def predictor(self, mu: Floats) -> Floats:
        return np.sign(mu - 0.5) / np.tan(np.pi * np.minimum(mu, 1 - mu))

    def mean(self, eta: Floats) -> Floats:
        return np.arctan2(1.0, -eta) / np.pi

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return 1 / (np.pi * (1 + eta * eta))

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return -2 * eta / (1 + eta * eta)


class CLogLog(Link):
    """``log(-log(1 - mu))``."""

    span = (-200.0, 6.5)

    def predictor(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-mu))

    def mean(self, eta: Floats) -> Floats:
        return -np.expm1(-np.exp(eta))

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        return np.exp(-np.exp(eta))

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return np.exp(eta - np.exp(eta))

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return -np.expm1(eta)


class Log(Link):
    means = (0.0, INF)
    span = (-200.0, 300.0)

    def predictor(self, mu: Floats) -> Floats:
        return np.log(mu)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        return -np.expm1(eta)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> float:
        return 1.0

    def linear_range(self, eta: Floats) -> Floats:
        return np.ones_like(eta)


class LogLog(Link):
    """``-log(-log(mu))``."""

    span = (-6.5, 200.0)

    def predictor(self, mu: Floats) -> Floats:
        return -np.log(-np.log(mu))

    def mean(self, eta: Floats) -> Floats:
        return np.exp(-np.exp(-eta))

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        return -np.expm1(-np.exp(-eta))

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu * np.exp(-eta)

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return np.expm1(-eta)


class LogC(Log):
    """``log(1 - mu)``."""

    means = (-INF, 1.0)

    def predictor(self, mu: Floats) -> Floats:
        return np.log1p(-mu)

    def mean(self, eta: Floats) -> Floats:
        return -np.expm1(eta)

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        return np.exp(eta)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return -np.exp(eta)


class Identity(Link):
    means = (-INF, INF)

    def predictor(self, mu: Floats) -> Floats:
        return mu.copy()

    def mean(self, eta: Floats) -> Floats:
        return eta.copy()

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return np.ones_like(eta)

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> float:
        return 0.0

    def linear_range(self, eta: Floats) -> Floats:
        return np.full_like(eta, INF)


@dataclass(frozen=True)
class Power(Link):
    """``mu ** exponent``."""

    exponent: float
    means: ClassVar[tuple[float, float]] = (0.0, INF)

    @property
    def name(self) -> str:
        names = {0.5: "sqrt", -1.0: "inverse", -2.0: "1/mu^2"}
        return names.get(self.exponent, f"power({self.exponent:g})")

    def predictor(self, mu: Floats) -> Floats:
        return mu**self.exponent

    def mean(self, eta: Floats) -> Floats:
        return eta ** (1 / self.exponent)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu / (self.exponent * eta)

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return (1 / self.exponent - 1) / eta

    def linear_range(self, eta: Floats) -> Floats:
        return np.abs(eta) * min(1.0, abs(self.exponent))


class Inverse(Power):
    """The one power that also gives negative means."""

    means = (-INF, INF)


def power(exponent: float) -> Link:
    """The power link, where zero stands for the logarithm, as in R."""
    special = {0.0: Log(), 1.0: Identity(), -1.0: Inverse(-1.0)}
    return special.get(float(exponent), Power(float(exponent)))


@dataclass(frozen=True)
class NegativeBinomial(Link):
    """``log(mu / (mu + 1 / alpha))``."""

    alpha: float
    means: ClassVar[tuple[float, float]] = (0.0, INF)
    span: ClassVar[tuple[float, float]] = (-200.0, INF)

    def predictor(self, mu: Floats) -> Floats:
        return -np.log1p(1 / (self.alpha * mu))

    def mean(self, eta: Floats) -> Floats:
        return 1 / (self.alpha * np.expm1(-eta))

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu * (1 + self.alpha * mu)

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return 1 + 2 * self.alpha * mu


@dataclass(frozen=True)
class Custom(Link):
    """Any other statsmodels link, such as a ``CDFLink``, through its public methods."""

    source: Any

    @property
    def name(self) -> str:
        return type(self.source).__name__

    @property
    def means(self) -> tuple[float, float]:  # type: ignore[override]
        with np.errstate(all="ignore"):
            probes = self.mean(np.array([-30.0, -1.0, 0.1, 1.0, 30.0]))
        return (-INF if (probes < 0).any() else 0.0, INF if (probes > 1).any() else 1.0)

    def predictor(self, mu: Floats) -> Floats:
        return np.asarray(self.source(mu))

    def mean(self, eta: Floats) -> Floats:
        return np.array(self.source.inverse(eta), dtype=float)

    def complement(self, eta: Floats, mu: Floats) -> Floats:
        return self.source.dbn.sf(eta) if hasattr(self.source, "dbn") else 1 - mu

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return np.asarray(self.source.inverse_deriv(eta))

    def log_slope_derivative(self, eta: Floats, mu: Floats) -> Floats:
        step = 1e-5 * self.linear_range(eta)
        return np.log(self.slope(eta + step, mu) / self.slope(eta - step, mu)) / (2 * step)


BY_NAME: dict[str, Link] = {
    link.name: link
    for link in (
        *(Logit(), Probit(), Cauchit(), CLogLog(), LogLog(), LogC()),
        *map(power, (0, 1, 0.5, -1, -2)),
    )
}
