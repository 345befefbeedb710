"""R's summaries. In a formula, each is taken over a fold's training rows.

Missing values never reach a summary, so ``na.rm`` is checked and has nothing to do.
"""

from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._data.columns import Factor
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.training import Training, between, sorted_quantiles
from cvglm._formula.functions.values import as_numbers, is_single, items, one_column
from cvglm.exceptions import CVGLMError

_DEFAULT_TYPE = 7
# Definitions 4 to 9 of Hyndman and Fan (1996), "Sample quantiles in statistical packages", put
# the k-th of n sorted values at the probability (k - a) / (n + 1 - a - b). These are (a, b).
_PLOTTING_POSITIONS = {4: (0, 1), 5: (0.5, 0.5), 6: (0, 0), 8: (1 / 3, 1 / 3), 9: (3 / 8, 3 / 8)}
# A position this near to a whole number is that number, and differs only by rounding.
_POSITION_ROUNDING = 4 * np.finfo(float).eps
# Arithmetic may leave a probability this far outside 0 to 1, and R allows it.
_PROBABILITY_ROUNDING = 100 * np.finfo(float).eps
_NORMAL_CONSISTENCY = 1.4826  # makes the median absolute deviation estimate a normal sd


def _quantiles(training: Training, x: Any, probabilities: Any, type_: Any = _DEFAULT_TYPE) -> Any:
    x, probabilities = as_numbers(x), np.asarray(probabilities, dtype=float)
    type_ = settings.count("type", type_, 1, 9)
    if type_ == _DEFAULT_TYPE and x.ndim == 1 and not np.isinf(x).any():
        return training.quantiles(x, probabilities)  # which lets folds share a design
    ordered = np.sort(training.present(x))
    if type_ == _DEFAULT_TYPE:
        return sorted_quantiles(ordered, probabilities)
    n = len(ordered)
    if type_ in _PLOTTING_POSITIONS:
        a, b = _PLOTTING_POSITIONS[type_]
        position = a + probabilities * (n + 1 - a - b)
        whole = np.round(position)
        position = np.where(np.abs(position - whole) < _POSITION_ROUNDING, whole, position)
        below, above, share = np.floor(position), np.ceil(position), position % 1
    else:  # steps: the next value up, the mean of two at a jump, or the nearest value
        position = n * probabilities
        below = np.round(position) if type_ == 3 else np.ceil(position)
        above, share = np.floor(position) + 1 if type_ == 2 else below, np.array(0.5)
    below, above = (np.clip(place, 1, n).astype(int) - 1 for place in (below, above))
    return between(ordered, below, above, share)


def _ends(training: Training, values: tuple[Any, ...], probabilities: list[float]) -> Floats:
    """The least or greatest values of each argument, together."""
    arrays = [as_numbers(value) for value in values if value is not None]
    if not arrays:
        raise CVGLMError("it needs at least one value")
    ends = np.concatenate(
        [_quantiles(training, a, probabilities) if a.ndim else [a] for a in arrays]
    )
    return ends if np.isnan(ends).all() else ends[~np.isnan(ends)]


def _finite_sample(training: Training, x: Any) -> Floats:
    """The training values, for a summary that one infinite value would make meaningless."""
    values = training.present(as_numbers(x))
    is_finite = np.isfinite(values)
    if not is_finite.all() and not training.is_first_pass:  # the row may yet be dropped
        raise CVGLMError("some of its values are infinite; drop those rows")
    return values[is_finite]


@builtin("min", is_summary=True)
def minimum(training: Training, *values: Any, na_rm: Any = True) -> Any:
    settings.flag("na.rm", na_rm)
    return _ends(training, values, [0]).min()


@builtin("max", is_summary=True)
def maximum(training: Training, *values: Any, na_rm: Any = True) -> Any:
    settings.flag("na.rm", na_rm)
    return _ends(training, values, [1]).max()


@builtin("range", is_summary=True)
def range_(training: Training, *values: Any, na_rm: Any = True, finite: Any = False) -> Any:
    settings.flag("na.rm", na_rm)
    if 0 < len(values) <= 3 and all(type(value) is int for value in values) and values[2:] != (0,):
        return range(*values)  # Python's, as in C(x, levels=range(1, 5))
    if settings.flag("finite", finite):
        values = tuple(np.where(np.isinf(a), np.nan, a) for a in map(as_numbers, values))
    ends = _ends(training, values, [0, 1])
    return np.array([ends.min(), ends.max()])


@builtin("quantile", is_summary=True)
def quantile(
    training: Training,
    x: Any,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: Any = True,
    names: Any = True,
    type_: Any = _DEFAULT_TYPE,
    digits: Any = 7,
) -> Any:
    """``names`` and ``digits`` only label R's result."""
    settings.flag("na.rm", na_rm)
    settings.flag("names", names)
    settings.number("digits", digits)
    probabilities = settings.vector("probs", probs)
    within = np.clip(probabilities, 0, 1)
    if not len(within) or np.any(np.abs(probabilities - within) > _PROBABILITY_ROUNDING):
        raise settings.refusal("probs", "between 0 and 1", probs)
    return _quantiles(training, x, within[0] if len(within) == 1 else within, type_)


@builtin("median", is_summary=True)
def median(training: Training, x: Any, na_rm: Any = True) -> Any:
    settings.flag("na.rm", na_rm)
    return _quantiles(training, x, 0.5)


@builtin("IQR", is_summary=True)
def iqr(training: Training, x: Any, na_rm: Any = True, type_: Any = _DEFAULT_TYPE) -> Any:
    settings.flag("na.rm", na_rm)
    return np.diff(_quantiles(training, x, [0.25, 0.75], type_))[0]


@builtin("mad", is_summary=True)
def mad(
    training: Training,
    x: Any,
    center: Any = None,
    constant: Any = _NORMAL_CONSISTENCY,
    na_rm: Any = True,
    low: Any = False,
    high: Any = False,
) -> Any:
    """``low`` and ``high`` take one of the two middle deviations, and not their mean."""
    settings.flag("na.rm", na_rm)
    low, high = settings.flag("low", low), settings.flag("high", high)
    if low and high:
        raise CVGLMError("low and high cannot both be TRUE")
    values = training.present(as_numbers(x))
    center = np.median(values) if center is None else settings.number("center", center)
    deviations = np.abs(values - center)
    method: Any = "lower" if low else "higher"
    middle = np.quantile(deviations, 0.5, method=method) if low or high else np.median(deviations)
    return settings.number("constant", constant) * middle


@builtin("mean", is_summary=True)
def mean(training: Training, x: Any, trim: Any = 0, na_rm: Any = True) -> Any:
    """``trim`` is the share of the values that is left out at each end."""
    settings.flag("na.rm", na_rm)
    trim = settings.number("trim", trim)
    if trim <= 0:
        return _accurate_mean(_finite_sample(training, x))
    ordered = np.sort(training.present(as_numbers(x)))
    dropped = min(int(len(ordered) * min(trim, 0.5)), (len(ordered) - 1) // 2)
    return _accurate_mean(ordered[dropped : len(ordered) - dropped])


def _accurate_mean(values: Floats) -> float:
    """Summed in extended precision, as in R, so that ``x > mean(x)`` settles a tie alike."""
    return float(values.mean(dtype=np.longdouble))


@builtin("sum", is_summary=True)
def sum_(training: Training, *values: Any, na_rm: Any = True) -> Any:
    settings.flag("na.rm", na_rm)
    return sum(_finite_sample(training, value).sum() for value in values if value is not None)


@builtin("length", is_summary=True)
def length(training: Training, x: Any) -> int:
    if is_single(x) or isinstance(x, list | tuple):
        return len(items(x))
    shape = x.codes.shape if isinstance(x, Factor) else as_numbers(x).shape
    return training.select(np.zeros(shape)).size  # as in R, a missing value counts


@builtin("sd", is_summary=True)
def sd(training: Training, x: Any, na_rm: Any = True) -> Any:
    return np.sqrt(var(training, x, na_rm=na_rm))


@builtin("var", rows=("x", "y"), is_summary=True)
def var(
    training: Training, x: Any, y: Any = None, na_rm: Any = True, use: Any = "complete.obs"
) -> Any:
    """With ``y``, the covariance. ``use`` is R's other way to say ``na.rm``."""
    settings.flag("na.rm", na_rm)
    settings.text("use", use)
    x = one_column(x)
    if y is None:
        sample = _finite_sample(training, x)
        return np.var(sample, ddof=1) if len(sample) > 1 else np.nan
    if len(x) != len(y := one_column(y)):
        raise CVGLMError("x and y must have the same length")
    pairs = training.select(np.column_stack([x, y]))
    return np.cov(pairs.T)[0, 1] if len(pairs) > 1 else np.nan
