"""Families as users give them: R's spelling as text, or statsmodels objects."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.wording import listed, show, suggestion
from cvglm._families import links, variances
from cvglm._families.family import Family
from cvglm._families.variances import Variance
from cvglm.exceptions import CVGLMError

# R's name -> the variance, the default link, and the arguments in R's order.
_R_FAMILIES: dict[str, tuple[Variance | None, str, tuple[str, ...]]] = {
    "gaussian": (variances.Power(0), "identity", ("link",)),
    "binomial": (variances.Binomial(), "logit", ("link",)),
    "quasibinomial": (variances.Binomial(), "logit", ("link",)),
    "poisson": (variances.Power(1), "log", ("link",)),
    "quasipoisson": (variances.Power(1), "log", ("link",)),
    "Gamma": (variances.Power(2), "inverse", ("link",)),
    "inverse.gaussian": (variances.Power(3), "1/mu^2", ("link",)),
    "negbin": (variances.NegativeBinomial(0), "log", ("link",)),
    "negative.binomial": (None, "log", ("theta", "link")),
    "tweedie": (None, "", ("var.power", "link.power", "link")),
    "quasi": (None, "identity", ("link", "variance")),
}
_QUASI_VARIANCES = {
    "constant": variances.Power(0),
    "mu(1-mu)": variances.Binomial(),
    "mu": variances.Power(1),
    "mu^2": variances.Power(2),
    "mu^3": variances.Power(3),
}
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
_HIGHEST_POWER = 50  # beyond this, the power of a mean of a million leaves floating point
# A family object can be changed after it is made, so what it computes counts, not its class.
_PROBE_MEANS = np.array([0.05, 0.3, 0.8, 3.0, 50.0, 1e4])
_PROBE_PREDICTORS = np.array([-1.7, -0.4, 0.3, 1.1])
_SAME_FUNCTION = 1e-10  # relative: two ways to write one formula differ only by rounding


def resolve_family(family: Any) -> Family:
    """Our family for R's text, or for a statsmodels family or its class."""
    if isinstance(family, Family):
        return family
    return _from_text(family) if isinstance(family, str) else _from_statsmodels(family)


def _squeezed(name: str) -> str:
    return re.sub(r"[._]", "", name.lower())


@lru_cache(maxsize=64)  # a family works out its ranges once, and its candidates then share them
def _from_text(text: str) -> Family:
    compact = re.sub(r"""[\s"']|\b(stats|MASS|statmod)::""", "", text)
    call = re.fullmatch(r"([\w.]+)(?:\((.*)\))?", compact)
    names = {_squeezed(name): name for name in _R_FAMILIES}
    if not call or _squeezed(call[1]) not in names:
        raise CVGLMError(
            f"Unknown family {show(text)}.{suggestion(compact.split('(')[0], _R_FAMILIES)} "
            f"The families are {listed(_R_FAMILIES, len(_R_FAMILIES))}."
        )
    name = names[_squeezed(call[1])]
    variance, link, parameters = _R_FAMILIES[name]
    given = _arguments(text, call[2] or "", parameters)
    if name == "negative.binomial":
        theta = _number(given.get("theta", "0"), text)
        if theta <= 0 or np.isinf(1 / theta):
            raise CVGLMError(
                f"The family {show(text)} needs a positive theta, as in 'negative.binomial(2)'. "
                "To estimate theta in each fold, use 'negbin'."
            )
        variance = variances.NegativeBinomial(1 / theta)
        name = f"{name}({given['theta']})"
    elif name == "tweedie":
        if "var.power" not in given:
            raise CVGLMError("Give the Tweedie's powers: 'tweedie(var.power=1.5, link.power=0)'.")
        exponent = _number(given["var.power"], text)
        name, variance = _tweedie(exponent)
        link = f"power({given.get('link.power', 1 - exponent)})"
    elif variance is None:
        variance = _QUASI_VARIANCES.get(given.get("variance", "constant"))
        if variance is None:
            raise CVGLMError(f"The variance in {show(text)} must be {listed(_QUASI_VARIANCES)}.")
    return Family(name, variance, _link(given.get("link", link), text), name == "negbin")


def _arguments(text: str, arguments: str, parameters: tuple[str, ...]) -> dict[str, str]:
    """The text of each argument, matched by name and then by position."""
    pairs = [part.rpartition("=") for part in arguments.split(",") if part]
    given = {key.replace("_", "."): value for key, _, value in pairs if key}
    free = [parameter for parameter in parameters if parameter not in given]
    given.update(zip(free, (value for key, _, value in pairs if not key), strict=False))
    if len(given) < len(pairs) or set(given) - set(parameters):
        raise CVGLMError(f"The family {show(text)} takes only {listed(parameters)}.")
    return given


def _number(number: str, text: str) -> float:
    """A finite number, written as a decimal or as a ratio such as ``1/3``."""
    numerator, slash, denominator = number.partition("/")
    try:
        value = float(numerator) / float(denominator if slash else 1)
    except (ValueError, ZeroDivisionError):
        value = np.nan
    if not np.isfinite(value):
        raise CVGLMError(f"{show(number)} in the family {show(text)} must be a finite number.")
    return value


def _link(name: str, text: str) -> links.Link:
    if exponent := re.fullmatch(r"power\((?:lambda=)?(.*)\)", name):
        return _power_link(_number(exponent[1], text))
    if name.lower() not in links.BY_NAME:
        raise CVGLMError(
            f"Unknown link {show(name)} in {show(text)}. "
            f"The links are {listed([*links.BY_NAME, 'power(p)'], 20)}."
        )
    return links.BY_NAME[name.lower()]


def _power_link(exponent: float) -> links.Link:
    if not abs(exponent) <= _HIGHEST_POWER:
        raise CVGLMError(
            f"A link's power must be from {-_HIGHEST_POWER} to {_HIGHEST_POWER}, not {exponent:g}."
        )
    return links.power(exponent)


def _tweedie(exponent: float) -> tuple[str, Variance]:
    if not 0 <= exponent < np.inf:
        raise CVGLMError(f"The Tweedie variance power must be zero or more, not {exponent:g}.")
    return f"tweedie({exponent:g})", variances.Power(exponent)


def _negative_binomial(alpha: float) -> tuple[str, Variance]:
    if not 0 < alpha < np.inf:
        raise CVGLMError(f"The negative binomial's alpha must be positive and finite, not {alpha}.")
    return f"negative.binomial({1 / alpha:g})", variances.NegativeBinomial(float(alpha))


def _from_statsmodels(family: Any) -> Family:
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
        named.append(_tweedie(float(family.var_power)))
    kinds = ("Gaussian", "Binomial", "Poisson", "Gamma", "InverseGaussian")
    for kind in sorted(kinds, key=lambda kind: not isinstance(family, getattr(families, kind))):
        plain = _from_text(kind)
        named.append((plain.name, plain.variance))
    # At a mean of e, a power's logarithm is its exponent, and mu + alpha mu**2 gives alpha.
    at_e = float(np.ravel(family.variance(np.array([np.e])))[0])
    if 1 < at_e < np.inf:
        named.append(_tweedie(round(float(np.log(at_e)), 12)))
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
        return _power_link(link.power)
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
