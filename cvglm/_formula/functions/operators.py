"""Operators inside calls. Arithmetic is in floats, and a missing value stays missing."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cvglm._data.columns import Times, logical, plain_label
from cvglm._data.integers import LARGEST_EXACT
from cvglm._data.series import read_column
from cvglm._formula.functions.comparisons import compare, is_in
from cvglm._formula.functions.constants import colon
from cvglm._formula.functions.dates import as_timestamps, in_one_zone
from cvglm._formula.functions.values import (
    TIME_TYPES,
    aligned,
    as_numbers,
    as_truth,
    check_lengths,
    is_single,
)
from cvglm.exceptions import CVGLMError

Operator = Callable[[Any, Any], Any]


def _arithmetic(function: Operator, x: Any, y: Any) -> Any:
    if all(isinstance(side, (Times, *TIME_TYPES)) for side in (x, y)):
        return _time_arithmetic(function, x, y)
    result = function(*aligned(x, y))
    # A whole constant stays one, since Python's functions insist on it for counts.
    is_whole = isinstance(x, int) and isinstance(y, int) and abs(result) < LARGEST_EXACT
    return plain_label(float(result)) if is_whole and function is not operator.truediv else result


def _time_arithmetic(function: Operator, x: Any, y: Any) -> Any:
    left, right = as_timestamps(x), as_timestamps(y)
    check_lengths(len(left), len(right))
    try:
        result = function(*in_one_zone(left, right))
    except TypeError:
        raise CVGLMError("two dates can only be subtracted or compared") from None
    return result.iloc[0] if is_single(x) and is_single(y) else read_column(result)


def _power(x: Any, y: Any) -> Any:
    return x ** (float(y) if np.ndim(y) == 0 else y)  # numpy squares quickly only for a scalar


def _either(decisive: bool, x: Any, y: Any) -> Any:
    """``&`` and ``|``: a side that is ``decisive`` settles it, even where the other is missing."""
    x, y = aligned(as_truth(x), as_truth(y))
    undecided = np.where(np.isnan(x + y), np.nan, not decisive)
    return logical(np.where((x == decisive) | (y == decisive), decisive, undecided))


def _matrix_product(x: Any, y: Any) -> Any:
    x, y = as_numbers(x), as_numbers(y)
    if x.ndim != 2 or y.ndim == 0 or x.shape[1] != len(y):
        raise CVGLMError(
            "a matrix product needs columns on its left, and a constant for each on its right"
        )
    return x @ y


def _minus(x: Any) -> Any:
    return -x if type(x) is int else -as_numbers(x)


def _plus(x: Any) -> Any:
    return x if type(x) is int else as_numbers(x)


def _not(x: Any) -> Any:
    return logical(1 - as_truth(x))


RELATIONS: dict[str, Operator] = {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
UNARY: dict[str, Callable[[Any], Any]] = {"-": _minus, "+": _plus, "!": _not}
BINARY: dict[str, Operator] = {
    "+": partial(_arithmetic, operator.add),
    "-": partial(_arithmetic, operator.sub),
    "*": partial(_arithmetic, operator.mul),
    "/": partial(_arithmetic, operator.truediv),
    "^": partial(_arithmetic, _power),
    **dict.fromkeys(["%%", "%"], partial(_arithmetic, operator.mod)),
    **dict.fromkeys(["%/%", "//"], partial(_arithmetic, operator.floordiv)),
    **dict.fromkeys(["%*%", "@"], _matrix_product),
    **{name: partial(compare, function) for name, function in RELATIONS.items()},
    "&": partial(_either, False),
    "|": partial(_either, True),
    "%in%": is_in,
    ":": colon,
}
