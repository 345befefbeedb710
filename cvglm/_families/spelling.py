"""Families from text in R's spelling, such as ``Gamma(link=log)``."""

import re
from functools import lru_cache

import numpy as np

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
_HIGHEST_POWER = 50  # beyond this, the power of a mean of a million leaves floating point


def _squeezed(name: str) -> str:
    return re.sub(r"[._]", "", name.lower())


@lru_cache(maxsize=64)  # a family works out its ranges once, and its candidates then share them
def from_text(text: str) -> Family:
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
        name, variance = tweedie(exponent)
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
        return power_link(_number(exponent[1], text))
    if name.lower() not in links.BY_NAME:
        raise CVGLMError(
            f"Unknown link {show(name)} in {show(text)}. "
            f"The links are {listed([*links.BY_NAME, 'power(p)'], 20)}."
        )
    return links.BY_NAME[name.lower()]


def power_link(exponent: float) -> links.Link:
    if not abs(exponent) <= _HIGHEST_POWER:
        raise CVGLMError(
            f"A link's power must be from {-_HIGHEST_POWER} to {_HIGHEST_POWER}, not {exponent:g}."
        )
    return links.power(exponent)


def tweedie(exponent: float) -> tuple[str, Variance]:
    """The family's name and its variance."""
    if not 0 <= exponent < np.inf:
        raise CVGLMError(f"The Tweedie variance power must be zero or more, not {exponent:g}.")
    return f"tweedie({exponent:g})", variances.Power(exponent)
