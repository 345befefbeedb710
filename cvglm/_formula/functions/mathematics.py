"""R's mathematical functions, which work row by row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cvglm._data.labels import SIGNIFICANT_DIGITS
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.values import aligned, as_numbers


def _special(name: str, x: Any) -> Any:
    from scipy import special  # slow to import, and most formulas do not need it

    return getattr(special, name)(x)


_SAME_IN_NUMPY = "abs sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor trunc sign"
_OF_ONE_ARGUMENT = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "ceiling": np.ceil,
    "gamma": partial(_special, "gamma"),
    "lgamma": partial(_special, "gammaln"),
}
_LARGEST_EXPONENT = 308  # of ten, in a float


def _apply(function: Callable[[Any], Any], x: Any) -> Any:
    return function(as_numbers(x))


for _name, _function in _OF_ONE_ARGUMENT.items():
    builtin(_name)(partial(_apply, _function))


@builtin("log", rows=("x", "base"))
def log(x: Any, base: Any = np.e) -> Any:
    x, base = aligned(x, base)
    # These three are exact at whole powers of the base, which a ratio of logarithms is not.
    for special_base, function in ((np.e, np.log), (2, np.log2), (10, np.log10)):
        if base.ndim == 0 and base == special_base:
            return function(x)
    return np.log(x) / np.log(base)


@builtin("atan2", rows=("y", "x"))
def atan2(y: Any, x: Any) -> Any:
    return np.arctan2(*aligned(y, x))


@builtin("round", rows=("x", "digits"))
def round_(x: Any, digits: Any = 0) -> Any:
    x, digits = aligned(x, digits)
    digits = np.floor(digits + 0.5)
    if digits.ndim == 0 and digits == 0:
        return np.round(x)
    # R takes the nearer of the two candidates as floats, where numpy rounds the scaled value.
    scale = 10.0 ** np.clip(digits, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    size = np.abs(x)
    down = np.floor(size * scale)
    low, high = down / scale, np.ceil(size * scale) / scale
    is_low = (size - low < high - size) | ((size - low == high - size) & (down % 2 == 0))
    has_no_more_digits = size * scale >= 10.0**SIGNIFICANT_DIGITS
    return np.where(has_no_more_digits, x, np.sign(x) * np.where(is_low, low, high))


def _standardised(q: Any, location: Any, scale: Any, lower_tail: Any) -> Any:
    """For a symmetric distribution, whose upper tail at z is its lower tail at -z."""
    q, location, scale = aligned(q, location, scale)
    z = np.where(scale < 0, np.nan, (q - location) / scale)
    z = np.where((scale == 0) & (q == location), np.inf, z)  # all of the mass is at this point
    return z if settings.flag("lower.tail", lower_tail) else -z


def _unstandardised(z: Any, location: Any, scale: Any, lower_tail: Any) -> Any:
    z, location, scale = aligned(z, location, scale)
    z = z if settings.flag("lower.tail", lower_tail) else -z
    return np.where(scale < 0, np.nan, location + scale * z)


@builtin("pnorm", rows=("q", "mean", "sd"))
def pnorm(q: Any, mean: Any = 0, sd: Any = 1, lower_tail: Any = True, log_p: Any = False) -> Any:
    name = "log_ndtr" if settings.flag("log.p", log_p) else "ndtr"
    return _special(name, _standardised(q, mean, sd, lower_tail))


@builtin("qnorm", rows=("p", "mean", "sd"))
def qnorm(p: Any, mean: Any = 0, sd: Any = 1, lower_tail: Any = True, log_p: Any = False) -> Any:
    name = "ndtri_exp" if settings.flag("log.p", log_p) else "ndtri"
    return _unstandardised(_special(name, as_numbers(p)), mean, sd, lower_tail)


@builtin("plogis", rows=("q", "location", "scale"))
def plogis(
    q: Any, location: Any = 0, scale: Any = 1, lower_tail: Any = True, log_p: Any = False
) -> Any:
    name = "log_expit" if settings.flag("log.p", log_p) else "expit"
    return _special(name, _standardised(q, location, scale, lower_tail))


@builtin("qlogis", rows=("p", "location", "scale"))
def qlogis(
    p: Any, location: Any = 0, scale: Any = 1, lower_tail: Any = True, log_p: Any = False
) -> Any:
    p = as_numbers(p)
    z = p - np.log(-np.expm1(p)) if settings.flag("log.p", log_p) else _special("logit", p)
    return _unstandardised(z, location, scale, lower_tail)
