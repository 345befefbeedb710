"""A link composed with a variance: everything that the solvers ask of a model."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._families import links, variances
from cvglm._families.links import INF

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Family:
    """Methods take the linear predictor ``eta``, work row by row, and leave weights out.

    A row's *score* is minus the derivative of half its deviance in ``eta``, and its *curvature* is
    the second derivative. The expected curvature is the working weight of Fisher scoring. The
    *gain* is the link's slope over the variance, which turns a residual into a score.
    """

    name: str = field(compare=False)
    variance: variances.Variance
    link: links.Link
    estimates_theta: bool = False

    def __str__(self) -> str:
        return f"{self.name}, {self.link.name} link"

    @cached_property
    def is_linear(self) -> bool:
        """Whether this is least squares, which one step solves."""
        return self.variance == variances.Power(0) and self.link == links.Identity()

    @property
    def is_binomial(self) -> bool:
        return isinstance(self.variance, variances.Binomial)

    @cached_property
    def means(self) -> tuple[float, float]:
        """The open interval of valid means."""
        (a, b), (c, d) = self.variance.means, self.link.means
        return max(a, c), min(b, d)

    @cached_property
    def _ends(self) -> Floats:
        """The predictors at the two ends of ``means``."""
        if self.means == (-INF, INF):
            return np.array(self.means)
        with np.errstate(all="ignore"):
            ends = self.link.predictor(np.array(self.means))
        if isinstance(self.link, links.Custom):  # statsmodels clips on the way in
            return np.where(np.equal(self.means, self.link.means), np.sign(ends) * INF, ends)
        return ends

    @cached_property
    def domain(self) -> tuple[float, float]:
        """The open interval of valid predictors."""
        return float(self._ends.min()), float(self._ends.max())

    @cached_property
    def is_bounded(self) -> bool:
        """Whether some finite predictors give invalid means, as under a log-binomial model."""
        return self.domain != (-INF, INF)

    @cached_property
    def _canonical_gain(self) -> float | None:
        return self.variance.canonical_gain(self.link)

    @cached_property
    def _has_log_link(self) -> bool:
        return self.link == links.Log()

    def with_alpha(self, alpha: float) -> "Family":
        """This negative binomial family, with its dispersion fixed."""
        return replace(self, variance=variances.NegativeBinomial(alpha), estimates_theta=False)

    def is_valid(self, eta: Floats) -> Bools:
        return (eta > self.domain[0]) & (eta < self.domain[1])

    def linear_range(self, eta: Floats) -> Floats:
        """The scale of each predictor: steps much shorter than this are nearly linear."""
        distance = self.link.linear_range(eta)
        if self.is_bounded:
            return np.minimum(distance, np.minimum(eta - self.domain[0], self.domain[1] - eta))
        return distance

    def escape_directions(self, y: Floats) -> Floats:
        """+1 or -1 where sending the predictor to that infinity fits the row perfectly, else 0."""
        directions = np.zeros_like(y)
        for mean, end, beyond in zip(
            self.means, self._ends, (np.less_equal, np.greater_equal), strict=True
        ):
            if np.isfinite(mean) and np.isinf(end):
                directions += np.sign(end) * beyond(y, mean)
        return directions

    def limit(self, directions: Floats, gap: float = EPSILON) -> Floats:
        """The finite predictor that stands for each infinite one: ``gap`` short of its mean."""
        nearly = np.array([self.means[0] + gap, min(self.means[1] - gap, 1 / gap)])
        ends = np.sort(self.link.predictor(np.maximum(nearly, -1 / gap)))
        return ends[(directions > 0).astype(int)]

    def predict(self, eta: Floats) -> Floats:
        """Means. As in R, a probability stops just short of 0 and 1, so log loss is finite."""
        mu = self.link.mean(eta)
        if self.link.means == (0.0, 1.0):
            return np.clip(mu, EPSILON, 1 - EPSILON, out=mu)
        if self.link.means[0] == 0:
            return np.maximum(mu, 1e-100, out=mu)
        return mu

    def predict_complement(self, eta: Floats, mu: Floats) -> Floats:
        """One minus ``mu = predict(eta)``, with all its digits."""
        rest = self.link.complement(eta, mu)
        return np.maximum(rest, EPSILON) if self.link.means[1] == 1 else rest

    def _parts(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The predictor held within the link's span, its mean, and the variance's ``rest``."""
        if self.link.span != (-INF, INF):
            eta = eta.clip(*self.link.span)
        mu = self.link.mean(eta)
        return eta, mu, self.link.complement(eta, mu) if self.variance.needs_rest else mu

    def _residual(self, y: Floats, mu: Floats, rest: Floats) -> Floats:
        return y * rest - (1 - y) * mu if self.variance.needs_rest else y - mu

    def _gain(self, eta: Floats, mu: Floats, rest: Floats) -> Floats:
        if self._has_log_link:
            return self.variance.log_link_gain(mu, rest)
        return self.link.slope(eta, mu) / self.variance.value(mu, rest)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        inside, mu, rest = self._parts(eta)
        deviance = self.variance.deviance(y, mu, rest)
        if inside is not eta and (inside != eta).any():
            # Beyond the span the deviance follows its tangent, and so agrees with the score. That
            # is exact in the linear tails of the logit, the Gamma and the negative binomial.
            deviance += np.abs(2 * self.score(y, inside) * np.nan_to_num(eta - inside))
        return deviance

    def score(self, y: Floats, eta: Floats) -> Floats:
        """Each row's score. This is the innermost loop, so it works in place."""
        gain = self._canonical_gain
        if gain is not None:
            residual = self.link.mean(eta)
            np.subtract(y, residual, out=residual)
            return residual if gain == 1 else gain * residual
        eta, mu, rest = self._parts(eta)
        score = self._gain(eta, mu, rest)
        score *= self._residual(y, mu, rest)
        return score

    def derivatives(self, y: Floats, eta: Floats, *, observed: bool) -> tuple[Floats, Floats]:
        """The score, and the observed or the expected curvature."""
        eta, mu, rest = self._parts(eta)
        residual = self._residual(y, mu, rest)
        if self._canonical_gain is not None:
            variance = self.variance.value(mu, rest)
            return self._canonical_gain * residual, self._canonical_gain**2 * variance
        if self._has_log_link:
            gain = self.variance.log_link_gain(mu, rest)
            curvature = self.variance.log_link_curvature(y, mu, gain) if observed else gain * mu
            return gain * residual, curvature
        slope = self.link.slope(eta, mu)
        gain = slope / self.variance.value(mu, rest)
        score, curvature = gain * residual, gain * slope
        if observed:
            of_link = self.link.log_slope_derivative(eta, mu)
            curvature -= score * (of_link - gain * self.variance.derivative(mu))
        return score, curvature

    def is_convex_for(self, y: Floats) -> bool:
        """Whether each row's deviance is convex in its predictor, so that a fit has one maximum.

        The curvature is linear in the response, so the two extreme responses speak for all.
        """
        if self._canonical_gain is not None:
            return True
        odds = np.logspace(-6, 6, 25)
        means = odds / (1 + odds) if self.means[1] == 1 else odds * (np.abs(y).max() or 1)
        eta, extremes = np.tile(self.link.predictor(means), 2), np.repeat([y.min(), y.max()], 25)
        observed, expected = (self.derivatives(extremes, eta, observed=o)[1] for o in (True, False))
        return not np.any(observed < -1e-6 * expected)  # a flat side may round below zero

    def alpha_score(self, y: Floats, eta: Floats) -> Floats:
        """The negative binomial's ``alpha_score``, even at predictors whose mean overflows."""
        assert isinstance(self.variance, variances.NegativeBinomial)
        inside, mu, _ = self._parts(eta)
        score = self.variance.alpha_score(y, mu)
        if inside is not eta and (inside != eta).any():  # the tangent's slope depends on alpha too
            shrinkage = mu / (1 + self.variance.alpha * mu)
            score -= self.score(y, inside) * shrinkage * (eta - inside)
        return score
