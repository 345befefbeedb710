"""R's functions that work row by row, and those that make constants."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cvglm._data.columns import Factor, Times, as_pandas, logical, missing, numbers, read_column
from cvglm._formula.functions.operators import aligned, sequence
from cvglm._formula.functions.registry import builtin


def _special(name: str) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        from scipy import special

        return getattr(special, name)(x)

    return apply


def _register_elementwise(name: str, function: Callable[[Any], Any]) -> None:
    builtin(name)(lambda x: function(numbers(x)))


_SAME_IN_NUMPY = "abs sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor trunc sign"
_IN_SCIPY = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri"}
for _name, _function in {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{name: _special(theirs) for name, theirs in _IN_SCIPY.items()},
    "ceiling": np.ceil,
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
}.items():
    _register_elementwise(_name, _function)


@builtin("I", "offset", "as.vector", is_affine=True)
def identity(x: Any) -> Any:
    return x


@builtin("log")
def log(x: Any, base: Any = None) -> Any:
    if base is not None and np.ndim(base) == 0 and base in (2, 10):  # exact at whole powers
        return (np.log2 if base == 2 else np.log10)(numbers(x))
    return np.log(numbers(x)) / (1 if base is None else np.log(numbers(base)))


@builtin("atan2")
def atan2(y: Any, x: Any) -> Any:
    return np.arctan2(*aligned(y, x))


@builtin("round")
def round_(x: Any, digits: int = 0) -> Any:
    x, scale = numbers(x), 10.0**digits
    if not digits:
        return np.round(x)
    # The nearer of the two candidates as doubles, where numpy rounds the scaled value.
    down = np.floor(x * scale)
    low, high = down / scale, np.ceil(x * scale) / scale
    return np.where((x - low < high - x) | ((x - low == high - x) & (down % 2 == 0)), low, high)


@builtin("pmin")
def pmin(*values: Any, na_rm: bool = False) -> Any:
    return reduce(np.fmin if na_rm else np.minimum, aligned(*values))


@builtin("pmax")
def pmax(*values: Any, na_rm: bool = False) -> Any:
    return reduce(np.fmax if na_rm else np.maximum, aligned(*values))


@builtin("ifelse")
def ifelse(test: Any, yes: Any, no: Any) -> Any:
    if any(
        isinstance(v, str) or (isinstance(v, Factor) and v.kind != "logical") for v in (yes, no)
    ):
        test = numbers(test)
        yes, no = (
            v.labels() if isinstance(v, Factor) else np.array(v, dtype=object) for v in (yes, no)
        )
        labels: Any = np.where(np.isnan(test), np.array(None), np.where(test != 0, yes, no))
        return labels.item() if labels.ndim == 0 else read_column(pd.Series(labels))
    is_logical = all(isinstance(v, bool | Factor) for v in (yes, no))
    test, yes, no = aligned(test, yes, no)
    chosen = np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))
    return logical(chosen) if is_logical else chosen


@builtin("is.na")
def is_na(x: Any) -> Any:
    return logical(missing(x))


@builtin("xor")
def xor(x: Any, y: Any) -> Any:
    x, y = (np.abs(np.sign(side)) for side in aligned(x, y))
    return logical(x - y)


@builtin("as.logical")
def as_logical(x: Any) -> Any:
    return logical(numbers(x))


@builtin("as.numeric", "as.double", makes_missing=True)
def as_numeric(x: Any) -> Any:
    """Text is parsed. A factor, or text with no number in it, gives its level numbers."""
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    parsed = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").to_numpy(dtype=float)
    if x.kind != "factor" and not np.isnan(parsed).all():
        return x.by_level(parsed, np.nan)
    return x.by_level(np.arange(1.0, len(x.levels) + 1), np.nan)


@builtin("as.integer", makes_missing=True)
def as_integer(x: Any) -> Any:
    return np.trunc(as_numeric(x))


@builtin("as.Date")
def as_date(x: Any, format: str = "ISO8601") -> Any:
    if isinstance(x, str):
        return pd.to_datetime(x, format=format)
    series = (
        x.series
        if isinstance(x, Times)
        else pd.to_datetime(as_pandas(x).astype(object), format=format)
    )
    return read_column(series.dt.tz_localize(None).dt.normalize())


@builtin("cbind")
def cbind(*values: Any) -> Any:
    arrays = [numbers(value) for value in values]
    length = max(len(array) for array in arrays if array.ndim)
    return np.column_stack([array if array.ndim else np.full(length, array) for array in arrays])


@builtin("c")
def combine(*values: Any) -> Any:
    items = [
        item
        for value in values
        if value is not None
        for item in np.array(value, dtype=object, ndmin=1)
    ]
    return items if any(isinstance(item, str) for item in items) else np.array(items, dtype=float)


@builtin("seq")
def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None) -> Any:
    start = 1 if from_ is None else from_
    if length_out is None:
        return sequence(1, start, by) if to is None else sequence(start, to, by)
    if from_ is not None and to is not None:
        return np.linspace(from_, to, len(sequence(1, length_out)))
    steps = sequence(0, length_out - 1) * (1 if by is None else by)
    return start + steps if to is None else to - steps[::-1]
