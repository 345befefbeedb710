"""Families as users give them: R's spelling as text, or statsmodels objects."""

import re
from fractions import Fraction
from typing import Any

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


def resolve_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    return _from_text(family) if isinstance(family, str) else _from_statsmodels(family)


def _squeezed(name: str) -> str:
    return re.sub(r"[._]", "", name.lower())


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
        if "theta" not in given or _number(given["theta"], text) <= 0:
            raise CVGLMError(
                f"The family {show(text)} needs a positive theta, as in 'negative.binomial(2)'. "
                "To estimate theta in each fold, use 'negbin'."
            )
        variance = variances.NegativeBinomial(1 / _number(given["theta"], text))
        name = f"{name}({given['theta']})"
    elif name == "tweedie":
        if "var.power" not in given:
            raise CVGLMError("Give the Tweedie's powers: 'tweedie(var.power=1.5, link.power=0)'.")
        exponent = _number(given["var.power"], text)
        variance, name = _tweedie(exponent)
        link = f"power({given.get('link.power', 1 - exponent)})"
    elif variance is None:
        variance = _QUASI_VARIANCES.get(given.get("variance", "constant"))
        if variance is None:
            raise CVGLMError(f"The variance in {show(text)} must be {listed(_QUASI_VARIANCES)}.")
    return Family(name, variance, _link(given.get("link", link), text), name == "negbin")


def _arguments(text: str, arguments: str, parameters: tuple[str, ...]) -> dict[str, str]:
    pairs = [part.rpartition("=") for part in arguments.split(",") if part]
    given = {key.replace("_", "."): value for key, _, value in pairs if key}
    free = [parameter for parameter in parameters if parameter not in given]
    given.update(zip(free, (value for key, _, value in pairs if not key), strict=False))
    if len(given) < len(pairs) or set(given) - set(parameters):
        raise CVGLMError(f"The family {show(text)} takes only {listed(parameters)}.")
    return given


def _number(number: str, text: str) -> float:
    try:
        return float(Fraction(number))
    except (ValueError, ZeroDivisionError):
        raise CVGLMError(f"{show(number)} in the family {show(text)} must be a number.") from None


def _link(name: str, text: str) -> links.Link:
    if exponent := re.fullmatch(r"power\((?:lambda=)?(.*)\)", name):
        return links.power(_number(exponent[1], text))
    if name.lower() not in links.BY_NAME:
        raise CVGLMError(
            f"Unknown link {show(name)} in {show(text)}. "
            f"The links are {listed([*links.BY_NAME, 'power(p)'], 20)}."
        )
    return links.BY_NAME[name.lower()]


def _tweedie(exponent: float) -> tuple[Variance, str]:
    if exponent < 0:
        raise CVGLMError(f"The Tweedie variance power must be zero or more, not {exponent:g}.")
    return variances.Power(exponent), f"tweedie({exponent:g})"


def _from_statsmodels(family: Any) -> Family:
    from statsmodels.genmod import families

    if isinstance(family, type) and issubclass(family, families.Family):
        family = family()
    if not isinstance(family, families.Family):
        raise CVGLMError(
            f"family must be a statsmodels family or text such as 'binomial', not {show(family)}."
        )
    link = _link_from_statsmodels(family.link)
    if isinstance(family, families.NegativeBinomial):
        if not family.alpha > 0:
            raise CVGLMError(f"The negative binomial's alpha must be positive, not {family.alpha}.")
        name = f"negative.binomial({1 / family.alpha:g})"
        return Family(name, variances.NegativeBinomial(float(family.alpha)), link)
    if isinstance(family, families.Tweedie):
        variance, name = _tweedie(float(family.var_power))
        return Family(name, variance, link)
    for kind in ("Gaussian", "Binomial", "Poisson", "Gamma", "InverseGaussian"):
        if isinstance(family, getattr(families, kind)):
            plain = _from_text(kind)
            return Family(plain.name, plain.variance, link)
    raise CVGLMError(f"The family {type(family).__name__} is not one of statsmodels' own.")


def _link_from_statsmodels(link: Any) -> links.Link:
    from statsmodels.genmod.families import links as theirs

    if type(link).__module__ != theirs.__name__ or type(link) is theirs.CDFLink:
        return links.Custom(link)
    if isinstance(link, theirs.Power):
        return links.power(link.power)
    if isinstance(link, theirs.NegativeBinomial):
        return links.NegativeBinomial(float(link.alpha))
    for kind, name in _STATSMODELS_LINKS.items():
        if isinstance(link, getattr(theirs, kind)):
            return links.BY_NAME[name]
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
