"""Families from statsmodels' objects, and back. statsmodels is imported only when one is used."""

from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.wording import show
from cvglm._families import links, variances
from cvglm._families.family import Family
from cvglm._families.spelling import from_text, power_link, tweedie
from cvglm._families.variances import Variance
from cvglm.exceptions import CVGLMError

# statsmodels' class -> our link. Subclasses come before the classes that they extend.
_STATSMODELS_LINKS = {
    "Probit": "probit",
    "Cauchy": "cauchit",
    "CLogLog": "cloglog",
    "LogLog": "loglog",
    "Logit": "logit",
    "LogC": "logc",
    "Log": "log",
}
# A family object can be changed after it is made, so what it computes counts, not its class.
_PROBE_MEANS = np.array([0.05, 0.3, 0.8, 3.0, 50.0, 1e4])
_PROBE_PREDICTORS = np.array([-1.7, -0.4, 0.3, 1.1])
_SAME_FUNCTION = 1e-10  # relative: two ways to write one formula differ only by rounding


def _negative_binomial(alpha: float) -> tuple[str, Variance]:
    if not 0 < alpha < np.inf:
        raise CVGLMError(f"The negative binomial's alpha must be positive and finite, not {alpha}.")
    return f"negative.binomial({1 / alpha:g})", variances.NegativeBinomial(float(alpha))


def from_statsmodels(family: Any) -> Family:
    from statsmodels.genmod import families

    if isinstance(family, type) and issubclass(family, families.Family):
        family = family()
    if not isinstance(family, families.Family):
        raise CVGLMError(
            f"family must be a statsmodels family or text such as 'binomial', not {show(family)}."
        )
    link = _link_from_statsmodels(family.link)
    candidates = _variances_by_name(family)
    for name, variance in candidates:
        means = _PROBE_MEANS[variance.means[1] > _PROBE_MEANS]
        with np.errstate(over="ignore"):
            is_same = _agree(variance.value(means, 1 - means), family.variance(means))
        if is_same:
            # With another variance than its class's, a family has no likelihood.
            is_replaced = variance != candidates[0][1]
            return Family(f"quasi(variance of {name})" if is_replaced else name, variance, link)
    raise CVGLMError(
        f"The variance of this {type(family).__name__} family is not one that cvglm can fit. "
        "It must be a power of the mean, the binomial's or the negative binomial's."
    )


def _variances_by_name(family: Any) -> list[tuple[str, Variance]]:
    """The variance that a statsmodels family's class stands for, and then its likely stand-ins."""
    from statsmodels.genmod import families

    named: list[tuple[str, Variance]] = []
    if isinstance(family, families.NegativeBinomial):
        named.append(_negative_binomial(family.alpha))
    elif isinstance(family, families.Tweedie):
        named.append(tweedie(float(family.var_power)))
    kinds = ("Gaussian", "Binomial", "Poisson", "Gamma", "InverseGaussian")
    for kind in sorted(kinds, key=lambda kind: not isinstance(family, getattr(families, kind))):
        plain = from_text(kind)
        named.append((plain.name, plain.variance))
    # At a mean of e, a power's logarithm is its exponent, and mu + alpha mu**2 gives alpha.
    at_e = float(np.ravel(family.variance(np.array([np.e])))[0])
    if 1 < at_e < np.inf:
        named.append(tweedie(round(float(np.log(at_e)), 12)))
    if np.e < at_e < np.inf:
        named.append(_negative_binomial((at_e - np.e) / np.e**2))
    return named


def _agree(ours: Floats, theirs: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=_SAME_FUNCTION, atol=0))


def _link_from_statsmodels(link: Any) -> links.Link:
    from statsmodels.genmod.families import links as theirs

    if type(link).__module__ != theirs.__name__ or type(link) is theirs.CDFLink:
        return links.Custom(link)
    if isinstance(link, theirs.Power):
        return power_link(link.power)
    if isinstance(link, theirs.NegativeBinomial):
        return links.NegativeBinomial(float(link.alpha))
    for kind, name in _STATSMODELS_LINKS.items():
        if isinstance(link, getattr(theirs, kind)):
            ours = links.BY_NAME[name]  # unless it was given another distribution, by dbn=
            is_same = _agree(ours.mean(_PROBE_PREDICTORS), link.inverse(_PROBE_PREDICTORS))
            return ours if is_same else links.Custom(link)
    return links.Custom(link)


def as_statsmodels(family: Family) -> Any:
    """A new statsmodels family that equals ``family``."""
    from statsmodels.genmod import families

    link, variance = _link_as_statsmodels(family.link), family.variance
    if isinstance(variance, variances.NegativeBinomial) and variance.alpha:
        return families.NegativeBinomial(link, alpha=variance.alpha, check_link=False)
    if isinstance(variance, variances.Binomial):
        return families.Binomial(link, check_link=False)
    exponent = variance.exponent if isinstance(variance, variances.Power) else 1
    named = (families.Gaussian, families.Poisson, families.Gamma, families.InverseGaussian)
    if exponent in range(len(named)):
        return named[int(exponent)](link, check_link=False)
    return families.Tweedie(link, var_power=exponent, check_link=False)


def _link_as_statsmodels(link: links.Link) -> Any:
    from statsmodels.genmod.families import links as theirs

    if isinstance(link, links.Custom):
        return link.source
    if isinstance(link, links.NegativeBinomial):
        return theirs.NegativeBinomial(link.alpha)
    if isinstance(link, links.Power):
        named = {0.5: theirs.Sqrt, -1.0: theirs.InversePower, -2.0: theirs.InverseSquared}
        return named[link.exponent]() if link.exponent in named else theirs.Power(link.exponent)
    kinds = {name: kind for kind, name in _STATSMODELS_LINKS.items()}
    return getattr(theirs, kinds.get(link.name, "Identity"))()
