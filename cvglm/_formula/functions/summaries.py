"""R's summaries. In a formula, each is taken over a fold's training rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cvglm._data.columns import numbers
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.training import Training


def _pooled(training: Training, values: tuple[Any, ...], probabilities: list[float]) -> Any:
    arrays = [numbers(value) for value in values]
    return np.concatenate([training.quantiles(a, probabilities) if a.ndim else [a] for a in arrays])


# Missing values never reach a summary, so na.rm is accepted and has nothing to do.


@builtin("min", is_summary=True)
def minimum(training: Training, *values: Any, na_rm: bool = True) -> Any:
    return _pooled(training, values, [0]).min()


@builtin("max", is_summary=True)
def maximum(training: Training, *values: Any, na_rm: bool = True) -> Any:
    return _pooled(training, values, [1]).max()


@builtin("range", is_summary=True)
def range_(training: Training, *values: Any, na_rm: bool = True) -> Any:
    if all(type(value) is int for value in values):
        return range(*values)  # Python's, as in C(x, levels=range(1, 5))
    ends = _pooled(training, values, [0, 1])
    return np.array([ends.min(), ends.max()])


@builtin("quantile", is_summary=True)
def quantile(
    training: Training,
    x: Any,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: bool = True,
    names: bool = True,
) -> Any:
    return training.quantiles(numbers(x), probs)


@builtin("median", is_summary=True)
def median(training: Training, x: Any, na_rm: bool = True) -> Any:
    return training.quantiles(numbers(x), 0.5)


@builtin("IQR", is_summary=True)
def iqr(training: Training, x: Any, na_rm: bool = True) -> Any:
    return np.diff(training.quantiles(numbers(x), [0.25, 0.75]))[0]


@builtin("mad", is_summary=True)
def mad(training: Training, x: Any, *, na_rm: bool = True) -> Any:
    values = training.select(numbers(x))
    return 1.4826 * np.median(np.abs(values - np.median(values)))


def _register_summary(name: str, function: Callable[[Any], Any]) -> None:
    def summary(training: Training, x: Any, *, na_rm: bool = True) -> Any:
        return function(training.select(numbers(x)))

    builtin(name, is_summary=True)(summary)


_register_summary("mean", np.mean)
_register_summary("sum", np.sum)
_register_summary("length", len)
_register_summary("var", partial(np.var, ddof=1))
_register_summary("sd", partial(np.std, ddof=1))
